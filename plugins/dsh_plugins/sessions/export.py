"""`/export`: this session as a Markdown file."""

import os
import shlex
from pathlib import Path

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session

needs = (Commands, Session)


def apply(ctx: Context) -> None:
    session = ctx[Session]

    @ctx[Commands].add(ctx, hint="a new file")
    async def export(name: str) -> str:
        """Write this thread to a Markdown file"""
        from dsh_acp.lib.session_markdown import render

        if name := name.strip("`'\""):
            path = session.local_cwd / os.path.expanduser(name)
        else:  # beside the log, so that it is not committed by accident
            path = session.file(f"export-{len(session.records)}.md")
        if path.suffix.lower() in (".html", ".htm"):
            line = shlex.join(["dsh-acp", "sessions", "export", session.id, "-o", str(path)])
            raise Failure(f"`/export` writes Markdown. For a web page, run {code(line)}.")
        _create(path, render(session.header, session.records))
        return f"Wrote {code(str(path))}. It holds all that the thread read, so share it with care."


def _create(path: Path, text: str) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode(errors="replace"))
    except FileExistsError:
        raise Failure(f"{code(str(path))} exists already. Give another name.") from None
    except OSError as error:
        raise Failure(f"Cannot write {code(str(path))}: {error.strerror}.") from None
