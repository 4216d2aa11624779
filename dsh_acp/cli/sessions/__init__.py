"""List, read, search, fork, rerun, check and delete past sessions, and ask which wrote a line."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from dsh_acp.boot import boot
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.flags import add_limit_flags, count
from dsh_acp.kernel import Failure, Scope
from dsh_acp.lib.outcome import Spent
from dsh_acp.lib.snapshot_store import SnapshotStore, size_of
from dsh_acp.lib.wording import in_bytes
from dsh_acp.seams.archive import Archive, place_in, words_in
from dsh_acp.seams.changes import Origins
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import encode
from dsh_acp.seams.reruns import AttemptBegan, attempts
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.store import Store, StoreError, Summary
from dsh_acp.seams.transcript import verify
from dsh_acp.seams.web import WebPage
from dsh_acp.seams.worktrees import WorktreeEntered

_FORMATS = {".md": "markdown", ".markdown": "markdown"}

MORE = "There are more. Raise `--limit` to see them."


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(action: Callable[[Scope, Namespace], Awaitable[None]]) -> ArgumentParser:
        what = action.__doc__
        command = actions.add_parser(action.__name__.strip("_"), help=what, description=what)
        command.set_defaults(action=action)
        if action in (_list, _search):
            command.add_argument("--all", action="store_true", help="in every workspace")
        elif action is not _why:
            command.add_argument("id", metavar="ID")
        return command

    listing = add(_list)
    listing.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    listing.add_argument("--json", action="store_true", help="print one JSON array")
    show = add(_show)
    show.add_argument("--output", action="store_true", help="with each call's output")
    form = show.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--diff", action="store_true", help="print an attempt's patch, for git apply")
    search = add(_search)
    search.add_argument("words", nargs="+", metavar="TEXT")
    search.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
    add(_why).add_argument("place", metavar="PATH:LINE")
    add(_fork).add_argument("--turn", type=int, metavar="N", help="keep only turns 1 to N")
    _configure_rerun(add(_rerun))
    add(_verify)
    add(_replay).add_argument(
        "--mode", choices=("auto", "full-access"), default="auto", help="default: auto"
    )
    export = add(_export)
    export.add_argument(
        "--format",
        choices=("html", "markdown", "atif"),
        help="default: html, or markdown for a .md file",
    )
    export.add_argument("-o", "--output", type=Path, metavar="FILE")
    add(_delete)


def _configure_rerun(parser: ArgumentParser) -> None:
    several = partial(parser.add_argument, action="append", default=[])
    several("--model", help="a model to try; repeat it for more. Default: the original's")
    several("--preset", help="a preset to try with each model. Default: the original's")
    several("--check", metavar="COMMAND", help="judges each attempt. Default: the original's")
    parser.add_argument("--runs", type=count, default=1, metavar="N", help="attempts for each")
    add_limit_flags(parser, "an attempt")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


async def main(arguments: Namespace) -> int:
    async with boot("web" if arguments.action is _export else "sdk", arguments.patch) as scope:
        scope[Sessions].follow(Path.cwd())
        await arguments.action(scope, arguments)
    return 0


async def _list(scope: Scope, arguments: Namespace) -> None:
    """this folder's sessions, newest first"""
    from dsh_acp.cli.sessions.terminal import listed_as_json, model_and_cost

    _check_limit(arguments)
    cwd = None if arguments.all else Path.cwd()
    summaries, cursor = scope[Store].page(cwd, None)
    while cursor and len(summaries) < arguments.limit:
        more, cursor = scope[Store].page(cwd, cursor)
        summaries += more
    rows = []
    for summary in summaries[: arguments.limit]:
        model, spent = "", Spent(is_priced=False)
        with suppress(StoreError):  # a damaged log is listed too, so that it can be deleted
            model, spent = model_and_cost(scope[Store], summary.header)
        rows.append((summary, model, spent, size_of(scope[Store].folder(summary.header))))
    if arguments.json:
        print(encode([listed_as_json(*row) for row in rows]).decode())
    else:
        width = max((len(model) for _, model, _, _ in rows), default=0)
        for summary, model, spent, size in rows:
            columns = f"{in_bytes(size):>7}", f"{model or '-':{width}}", f"{spent.in_dollars():>8}"
            print(_line(summary, arguments.all, *columns))
    snapshots = SnapshotStore.of(scope[Home].data, str(Path.cwd())).folder
    if shared := size_of(snapshots.parent if arguments.all else snapshots):
        print(f"The snapshots that they share take {in_bytes(shared)}.", file=sys.stderr)
    if cursor or len(summaries) > arguments.limit:
        print(MORE, file=sys.stderr)
    elif not summaries:
        print(f"There is no session{_here(arguments)}", file=sys.stderr)


async def _show(scope: Scope, arguments: Namespace) -> None:
    """a session's conversation, with its model and cost"""
    from dsh_acp.cli.sessions.terminal import as_json, render

    if arguments.diff:
        _print_patch(scope[Store], arguments.id)
        return
    log = scope[Sessions].read(arguments.id)
    if arguments.json:
        print(encode(as_json(*log, with_output=arguments.output)).decode())
    else:
        print(harmless(render(*log, with_output=arguments.output)))


def _print_patch(store: Store, id: str) -> None:
    finished = {each.id: each.patch for each in attempts(store, id) if each.score}
    if id not in finished:
        raise Failure(
            f"Session {id} is not a finished attempt of a rerun. Open it, and see `/diff`."
        )
    if sys.stdout.isatty():
        print(harmless(finished[id].decode(errors="replace")), end="")
    else:
        sys.stdout.buffer.write(finished[id])


async def _search(scope: Scope, arguments: Namespace) -> None:
    """the latest sessions that have all these words in one message"""
    _check_limit(arguments)
    text, cwd = " ".join(arguments.words), None if arguments.all else Path.cwd()
    hits = await scope[Archive].search(text, cwd, arguments.limit + 1)
    for hit in hits[: arguments.limit]:
        print(_line(hit.session, arguments.all))
        print(f"    {_marked(harmless(hit.excerpt), words_in(text))}")
    if len(hits) > arguments.limit:
        print(MORE, file=sys.stderr)
    elif not hits:
        print(f"Nothing was found{_here(arguments)}", file=sys.stderr)


async def _why(scope: Scope, arguments: Namespace) -> None:
    """the prompt, the call and the model's words that made a line"""
    name, line = place_in(arguments.place)
    path, cwd = Path(name).resolve(), Path.cwd()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Failure(f"Cannot read {name}: {error.strerror}.") from None
    # The workspace may be above the current folder, or below it.
    folders = (folder for folder in path.parents if scope[Store].page(folder, None)[0])
    workspace = next(folders, cwd)
    inside = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    print(harmless(await scope[Origins].why(workspace, inside, data, line)))


async def _fork(scope: Scope, arguments: Namespace) -> None:
    """copy a session, and print the copy's id"""
    print(await scope[Sessions].fork(arguments.id, arguments.turn))


async def _rerun(scope: Scope, arguments: Namespace) -> None:
    """give a session's prompts to other models or presets, in copies, and compare the results"""
    from dsh_acp.cli.sessions.rerun import rerun

    await rerun(scope, arguments)


async def _verify(scope: Scope, arguments: Namespace) -> None:
    """rebuild every request from the log, and compare it with the hash of what was sent"""
    requests = verify(scope[Sessions].read(arguments.id)[1])
    print(f"Requests that match the log: {requests} of {requests}.")


async def _replay(scope: Scope, arguments: Namespace) -> None:
    """run the recorded replies against real tools in a scratch copy, and compare the results"""
    from dsh_acp.cli.sessions.replay import replay

    await replay(scope, arguments)


async def _export(scope: Scope, arguments: Namespace) -> None:
    """write a whole session as one HTML Trajectory, as Markdown, or for Harbor"""
    id, file = arguments.id, arguments.output
    format = arguments.format or _FORMATS.get(file.suffix.lower() if file else "")
    if format == "atif":
        from dsh_acp.cli.sessions import atif

        document = atif.render(scope[Sessions], id)
    elif format == "markdown":
        from dsh_acp.lib.session_markdown import render

        document = render(*scope[Sessions].read(id))
    elif file is None and sys.stdout.isatty():
        raise Failure("HTML is for a browser. Add `-o FILE.html`, or `--format markdown`.")
    else:
        document = scope[WebPage].export(id)
    if file is None:
        print(harmless(document) if sys.stdout.isatty() else document, end="")
        return
    try:
        _write_privately(file, document)
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from None


async def _delete(scope: Scope, arguments: Namespace) -> None:
    """delete a session and its subagents, and with a folder's last session its snapshots"""
    copy = None
    with suppress(StoreError):  # a damaged log can be deleted too
        header = scope[Store].summary(arguments.id).header
        if not header.forked_from and scope[Store].select(header, AttemptBegan.type):
            copy = scope[Store].select(header, WorktreeEntered.type)[0]["data"]["name"]
    scope[Sessions].delete(arguments.id)
    if copy:
        from dsh_acp.cli.sessions.attempt import remove_copy

        await remove_copy(scope, Path(header.cwd), copy)
    print(f"Deleted {arguments.id}.")


def _check_limit(arguments: Namespace) -> None:
    if arguments.limit < 1:
        raise Failure("`--limit` must be at least 1.")


def _marked(excerpt: str, words: list[str]) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return excerpt
    return re.sub("|".join(map(re.escape, words)), "\x1b[7m\\g<0>\x1b[0m", excerpt, flags=re.I)


def _write_privately(file: Path, document: str) -> None:
    """An export holds what the log does, so it gets the log's mode."""
    with open(file, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as stream:
        if file.is_file():  # one that was there keeps its mode otherwise
            os.fchmod(stream.fileno(), 0o600)
        stream.write(document)


def _line(summary: Summary, with_workspace: bool, *more: str) -> str:
    when = datetime.fromtimestamp(summary.updated / 1000).strftime("%Y-%m-%d %H:%M")
    workspace = [summary.header.cwd] if with_workspace else []
    columns = [summary.header.id, when, *more, *workspace, summary.title]
    return harmless("  ".join(columns).replace("\n", " "))


def _here(arguments: Namespace) -> str:
    return "." if arguments.all else " in this folder. `--all` looks in every workspace."
