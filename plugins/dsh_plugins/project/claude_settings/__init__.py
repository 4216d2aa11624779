"""The `permissions` and `env` of Claude Code's settings, and the tool rules of skills.

The files are read once in a turn. A session without any loads no more.
"""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.setup_places import SETTINGS, claude_home, project_files
from dsh_acp.seams.checkup import Checkup
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.rules import TurnRules
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup import FindSetupFiles
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust, TrustChanged

if TYPE_CHECKING:
    from dsh_plugins.project.claude_settings.applying import Applied

needs = (Session, Tools, Trust)


def apply(ctx: Context) -> None:
    known: list[Path] = []

    @cache
    def applied() -> "Applied":
        from dsh_plugins.project.claude_settings.applying import Applied

        return Applied(ctx)

    def refresh(_: object = None) -> None:
        nonlocal known
        found = project_files(ctx[Session].local_cwd, *SETTINGS)
        own = claude_home() / "settings.json"
        files: dict[Path, Path | None] = {own: None} if os.path.isfile(own) else {}
        files |= {file: folder for folder, file in found if file != own}
        if files or known:
            applied().read(files)
        known = list(files)

    refresh()  # an MCP server gets its `env` before the first turn
    ctx.on(TurnStarted)(refresh)
    ctx.on(TrustChanged)(refresh)
    ctx.on(TurnRules)(lambda rules: applied().add_for_turn(rules))

    @ctx.wrap(Assemble)
    async def offer_no_denied_tool(point: Assemble, next: Next[Prefix]) -> Prefix:
        if known:
            applied().tell_problems()
            point.filters += (applied().may_be_offered,)
        return await next()

    ctx.on(Checkup)(lambda _: applied().findings() if known else None)
    ctx.on(FindSetupFiles)(lambda _: applied().setup_files() if known else None)
