"""Writes the list of files and the patch, and names what is not surely the session's own."""

import shlex
from collections.abc import Collection

from anyio.to_thread import run_sync

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import own_work
from dsh_acp.lib.change_log import removed_from_git
from dsh_acp.lib.naming import named
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import Changes, GitChanged
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.session import Session

MAX_NAMED = 20


async def report(ctx: Context, text: str) -> str:
    recorded, session = ctx[Changes], ctx[Session]
    typed = f" {text} ".replace(" --stat ", " ").strip()
    nets = await run_sync(recorded.since, 0)
    paths = await _chosen(ctx, typed, nets) if typed else None
    work = await recorded.work(0, paths)
    parts = [await run_sync(own_work.file_list, work, recorded.content)]
    if "--stat" not in text.split():
        parts.append(await run_sync(own_work.patch, work, recorded.content))
    shared = [(each.path, hunk.line) for each in work for hunk in each.hunks if hunk.shared]
    wholes = (each.change for each in work if each.lines is None)
    shared += [(change.path, 0) for change in wholes if change.mixed or change.contested]
    if shared:
        parts.append(f"You or another program changed these too: {own_work.places(shared)}.")
    doubts = (nets[path] for path in (nets if paths is None else paths))
    if uncertain := [net.path for net in doubts if net.uncertain and net.is_to_a_file]:
        parts.append(f"Changed while a command ran, perhaps not by it: {named(uncertain)}.")
    if not typed and (removed := removed_from_git(session.all(GitChanged))):
        parts.append(f"Removed from git while a command ran: {listed(removed, MAX_NAMED)}.")
    nothing = f"This session has changed no file{f' at {code(typed)}' if typed else ''}."
    return "\n\n".join(filter(None, parts)) or nothing


async def _chosen(ctx: Context, typed: str, changed: Collection[str]) -> list[str]:
    """The changed paths that the user means: by one path, which may hold spaces, or by several."""

    async def at(word: str) -> list[str]:
        place = await own_work.recorded_name(ctx[Session], ctx[Files], word)
        return [path for path in changed if own_work.is_within(path, place)]

    if found := await at(typed):
        return found
    try:
        words = [word for word in shlex.split(typed) if word != "--"]
    except ValueError:  # an apostrophe
        words = typed.split()
    for word in words:
        if not (more := await at(word)):
            if word.startswith("-"):
                raise Failure("Write `/diff`, with `--stat` or with files and folders.")
            raise Failure(f"This session has changed no file at {code(word)}.")
        found += more
    return list(dict.fromkeys(found))
