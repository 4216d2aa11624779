"""What a hook's `if` is matched against, and whether the hook's `allow` then counts."""

from os.path import normpath, realpath
from pathlib import Path
from urllib.parse import urlsplit

from dsh_acp.lib.patterns import Pattern, Subject
from dsh_acp.lib.shell import parse, read_only
from dsh_acp.lib.shell.invocation import Invocation, git_parts, is_harmless_variable
from dsh_acp.seams.data import Json
from dsh_acp.seams.session import Session


def subject_of(names: tuple[str, ...], arguments: Json, session: Session) -> Subject:
    """What a hook's `if` is matched with.

    It comes from the arguments, as there is no intent yet.
    """
    path = session.path(str(arguments.get("file_path") or arguments.get("path") or "."))
    paths = [path, Path(realpath(path))]
    host = urlsplit(str(arguments.get("url"))).hostname if "WebFetch" in names else None
    line = str(arguments.get("command", "")) if "Bash" in names else ""
    roots = {session.cwd, Path(realpath(session.cwd))}
    return Subject(names, arguments, line, paths, paths, [host] if host else [], roots=roots)


def may_allow(condition: Pattern | None, call: Subject) -> bool:
    """Whether a hook's `if` covers all of a call, so that the hook may approve it.

    With `Bash(ls *)`, a hook runs for `ls && rm a`, but cannot approve the `rm`.
    """
    if condition is None or condition.kind != "commands":
        return condition is None or condition.covers(call)
    line = parse(call.line)
    for command in line.commands:
        invocation = Invocation(tuple(word.text for word in command.words))
        if not all(is_harmless_variable(name, value.text) for name, value in command.variables):
            return False
        if any(each.file.text != "/dev/null" for each in command.redirections):
            return False
        names = git_parts(invocation.tool).folders
        if not condition.covers_command(invocation):
            is_literal = all(word.kind == "literal" for word in command.words)
            if not (is_literal and invocation.words and read_only.is_plain(invocation.words)):
                return False
            names += tuple(name.text for name in read_only.files_named(invocation.words))
        if not all(_is_inside(name, call) for name in names):
            return False
    return line.is_sure


def _is_inside(name: str, call: Subject) -> bool:
    return any(Path(normpath(root / name)).is_relative_to(root) for root in call.roots)
