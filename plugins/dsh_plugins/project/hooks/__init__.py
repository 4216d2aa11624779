"""Hooks in Claude Code's format: the user's own programs, run at points of a turn.

The settings are read once in a turn. A session without any pays for nothing else.
"""

import os
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.setup_files import claude_plugins
from dsh_acp.lib.setup_places import HOOKS, claude_home, project_files
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening
from dsh_acp.seams.setup import FindSetupFiles, SetupFile
from dsh_acp.seams.subagents import Delegate
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import PreExecute, Tools, Verdict
from dsh_acp.seams.trust import Trust

if TYPE_CHECKING:
    from dsh_plugins.project.hooks.runner import Runner
    from dsh_plugins.project.hooks.settings import Loaded

needs = (Commands, Home, Opening, Options, Processes, Prompt, Session, Tools, Trust)
wants = (Delegate, Target)


def apply(ctx: Context) -> None:
    runner: Runner | None = None

    def read() -> "Loaded | None":
        cwd = ctx[Session].local_cwd
        own = [claude_home() / "settings.json", ctx[Home].config / "hooks.json"]
        own, shared = list(filter(os.path.isfile, own)), project_files(cwd, *HOOKS)
        trusted, plugins = ctx[Trust].trusted_files(cwd) if shared else [], claude_plugins(ctx)
        if not (own or shared or plugins or runner):
            return None
        from dsh_plugins.project.hooks.settings import load

        folders = {file: os.path.relpath(folder, cwd) for folder, file in shared if file not in own}
        return load(own, folders, trusted, plugins)

    @ctx.on(TurnStarted)
    def refresh(_: TurnStarted) -> None:
        nonlocal runner
        loaded = read()
        if loaded and runner:
            runner.loaded = loaded
        elif loaded and (loaded.hooks or loaded.problems):
            runner = _attach(ctx, loaded)

    @ctx[Commands].add(ctx)
    async def hooks(_: str) -> str:
        """List the hooks"""
        loaded = read()
        said = loaded.describe() if loaded else ""
        return said or "There are no hooks. Those of a workspace need /trust."

    @ctx.on(FindSetupFiles)
    def found(_: FindSetupFiles) -> list[SetupFile]:
        loaded = read()
        return loaded.files if loaded else []

    @ctx.wrap(PreExecute)
    async def ask_while_unreadable(_: PreExecute, next: Next[Verdict]) -> Verdict:
        verdict = await next()
        if runner and runner.loaded.unreadable and verdict.decision != "deny":
            reason = f"{runner.loaded.unreadable[0]} cannot be read, and may hold a hook for this."
            return Verdict("ask", reason, needs_user=True)
        return verdict

    @ctx.on(Checkup)
    def check(_: Checkup) -> list[Finding]:
        loaded = read()
        problems = loaded.problems if loaded else []
        return [Finding("hooks", problem, "Fix or remove that.") for problem in problems]


def _attach(ctx: Context, loaded: "Loaded") -> "Runner":
    from dsh_plugins.project.hooks.runner import Runner
    from dsh_plugins.project.hooks.session_points import SessionPoints
    from dsh_plugins.project.hooks.tool_points import ToolPoints
    from dsh_plugins.project.hooks.turn_points import TurnPoints

    runner = Runner(ctx, loaded)
    for points in (TurnPoints, ToolPoints, SessionPoints):
        points(ctx, runner)
    return runner
