"""Learns the secrets of a workspace that is on another machine.

Nothing there tells of changes, so it is searched at a turn's first call, and a source is read again
whenever a call names one.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Context, Next
from dsh_acp.lib import caches
from dsh_acp.lib.folder_index import may_hold_secrets
from dsh_acp.lib.toolchains import CONFIG_FILES
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.processes import Launch
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Preparing
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Execute, Result
from dsh_plugins.safety.redaction.sources import MAX_BYTES, Sources

_SKIPPED = " -o ".join(f"-name {name}" for name in sorted({".git", *caches.NAMES}))
_FIND = f"""
for name in {shlex.join(CONFIG_FILES)}; do
  if [ -f "$HOME/$name" ]; then printf '%s\\0' "$HOME/$name"; fi
done
find "$PWD/" \\( {_SKIPPED} \\) -prune -o ! -type d \\( -name '.*' -o -iname '*.env' \\) -print0
"""


def learn_on_targets(ctx: Context, sources: Sources) -> None:
    session, found = ctx[Session], set[Path]()
    has_searched = False

    async def read(target: Target, paths: set[Path]) -> None:
        for path in sorted(paths):
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                sources.learn(str(path), (await target.files.read_saved(path))[:MAX_BYTES])

    async def search(target: Target) -> None:
        done = await target.processes.run(Launch(("sh", "-c", _FIND), session.cwd, "unsandboxed"))
        names = os.fsdecode(done.stdout).split("\0")[:-1]
        is_config = tuple(f"/{name}" for name in CONFIG_FILES)
        found.clear()
        found.update(
            Path(n) for n in names if may_hold_secrets(Path(n).name) or n.endswith(is_config)
        )
        await read(target, found)

    @ctx.on(TurnStarted)
    def search_again(_: TurnStarted) -> None:
        nonlocal has_searched
        has_searched = False

    @ctx.wrap(Preparing)
    async def before_changes_are_told(_: Preparing, next: Next[None]) -> None:
        if found and (target := ctx.scope.get(Target)):
            with suppress(OSError):  # the turn's first call reports a target that is out of reach
                await read(target, found)
        await next()

    @ctx.wrap(Execute, after="redaction")
    async def before_a_call(point: Execute, next: Next[Result]) -> Result:
        nonlocal has_searched
        intent, target = point.intent, ctx.scope.get(Target)
        if target is None or not (intent.command or intent.reads or intent.writes):
            return await next()
        if not has_searched:
            await search(target)
            has_searched = True
        await read(target, {path for path in intent.reads if may_hold_secrets(path.name)})
        result = await next()
        if intent.command and "env" in intent.command.line.lower():
            await search(target)
        return result
