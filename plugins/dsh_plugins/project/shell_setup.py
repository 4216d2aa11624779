"""Shell lines that run before each command: the setting `shell_setup`, and `CLAUDE_ENV_FILE`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Context, Failure, Table
from dsh_acp.lib.programs import is_writable
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import FindSetup
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import ChildOpened

needs = (Session,)

MAX_BYTES = 50_000


class Settings(Table, frozen=True):
    shell_setup: str = ""
    """Such as `source .venv/bin/activate`."""


class _Inherit(Table, frozen=True):
    """Hooks that start a session do not run for its subagents."""

    file: Path


def apply(ctx: Context, settings: Settings) -> None:
    from_hooks = [ctx[Session].folder / FindSetup.HOOKS_FILE]
    ctx.on(ChildOpened)(lambda child: child.ctx.emit(_Inherit(from_hooks[0])))
    ctx.on(_Inherit)(lambda inherited: from_hooks.insert(0, inherited.file))

    @ctx.on(FindSetup)
    def lines(asked: FindSetup) -> list[str]:
        # What a command can change runs only in the sandbox.
        confined, trusted = [settings.shell_setup], []
        if (named := os.environ.get("CLAUDE_ENV_FILE")) and is_writable(named):
            confined.insert(0, f"source {shlex.quote(os.path.abspath(named))}")
        elif named:
            trusted.append(_text_of(Path(named)))
        trusted += map(_text_of, from_hooks)
        return list(filter(None, [*trusted, *(() if asked.is_unsandboxed else confined)]))


def _text_of(file: Path) -> str:
    """The text is handed over, since the sandbox or a target may not have the file."""
    with suppress(FileNotFoundError):
        if file.stat().st_size > MAX_BYTES:
            raise Failure(f"The CLAUDE_ENV_FILE {code(str(file))} is over 50 KB. Shorten it.")
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""
