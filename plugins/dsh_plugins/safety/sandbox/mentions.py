"""The paths that a command's line names, and those that its output speaks of."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dsh_acp.lib.shell import SimpleCommand, Word, read_only
from dsh_acp.lib.shell.invocation import unwrapped

MAX_LINES = 60
MAX_LINE_CHARACTERS = 1000
MAX_MATCHES = 200

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_QUOTED = re.compile(r"""['"\u2018`]([^'"\u2019`\n]+)['"\u2019`]""")
_ABSOLUTE = re.compile(
    r"""(?:(?<![^\s=(\[])|(?<=unix:/{2})|(?<=file:/{2}))/[^'"\u2019`:,;()\[\]]+"""
)
_RELATIVE = re.compile(r"""(?<!\S)([^\s'"\u2018`:/][^\s'"\u2018`:]*)(?=[:,]?(?:\s|$))""")


def in_command(command: SimpleCommand, workdir: Path) -> Iterator[Path]:
    """The paths that a command names, with `~`, variables and globs as outside the sandbox."""
    words = tuple(word.text for word in command.words)
    named = [redirection.file for redirection in command.redirections]
    if words and not read_only.opens_no_file(words):
        named += command.words
    for word in named:
        for folder in command.folders:
            yield from _paths_of(word, workdir / folder)


def changed_by(command: SimpleCommand, workdir: Path) -> Iterator[Path]:
    """The paths that a command's redirections write, or that `cp`, `mkdir` or `rm` would change."""
    changed = read_only.files_changed(unwrapped(tuple(word.text for word in command.words)))
    named = [redirection.file for redirection in command.redirections if redirection.writes]
    for word in (*named, *(word for word in command.words if word.text in changed)):
        for folder in command.folders:
            yield from _paths_of(word, workdir / folder)


def follows_links(command: SimpleCommand) -> bool:
    words = unwrapped(tuple(word.text for word in command.words))
    return bool(words) and read_only.follows_links(words)


def in_output(output: str, workdir: Path, symptom: str = "") -> list[Path]:
    """The real paths in an output's first and last lines, or in those that match `symptom`."""
    lines = [line for line in output.splitlines() if len(line) < MAX_LINE_CHARACTERS]
    if symptom:
        lines = list(filter(re.compile(symptom).search, lines))
    if len(lines) > MAX_LINES:
        lines = [*lines[: MAX_LINES // 2], *lines[-MAX_LINES // 2 :]]
    names = []
    for line in lines:
        said = re.sub(r"^\S+: (line \d+: )?(?=.*: )", "", line) if symptom else line
        names += _QUOTED.findall(said)
        names += map(_without_later_words, _ABSOLUTE.findall(said))
        for name in _RELATIVE.findall(_ABSOLUTE.sub("", _QUOTED.sub("", said))):
            if "/" in name or (symptom and (name.startswith(".") or f"{name}: " in line)):
                names.append(name.rstrip(","))
    usable = (name for name in dict.fromkeys(names) if "\0" not in name and "://" not in name)
    return list(dict.fromkeys(Path(os.path.realpath(workdir / name)) for name in usable))


def _paths_of(word: Word, folder: Path) -> Iterator[Path]:
    text = word.text
    if word.kind == "unknown":
        text = _VARIABLE.sub(lambda name: os.environ.get(name[1] or name[2], "\0"), text)
    if text.startswith("-"):
        text = text.partition("=")[2]
    if not text or "\0" in text or "\n" in text or len(text) > MAX_LINE_CHARACTERS:
        return
    if word.kind == "glob":
        matches = islice(glob.iglob(text, root_dir=folder), MAX_MATCHES)
        yield from (Path(os.path.normpath(folder / match)) for match in matches)
    else:
        yield Path(os.path.normpath(folder / text))


def _without_later_words(text: str) -> str:
    """A path may have spaces in it, so it ends where going on finds no more that exists."""
    words = text.split(" ")[:8]
    candidates = [" ".join(words[:count]).rstrip(".") for count in range(1, len(words) + 1)]
    return max(candidates, key=_existing_length)


def _existing_length(name: str) -> int:
    while name and not os.path.lexists(name):
        name = name.rpartition("/")[0]
    return len(name)
