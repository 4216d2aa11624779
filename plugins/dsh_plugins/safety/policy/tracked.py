"""Keeps git working where a rule forbids reading a file that it tracks.

Git takes a hidden file for changed, and can then neither diff, stash nor commit all. It could print
what its index holds anyway, so a line that runs git sees the files that equal their version there,
unless it also searches folders. Every line sees such a file if it is a template like
`.env.example`, for the sake of scripts that run git. A file with unstaged changes stays hidden.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from dsh_acp.lib import git
from dsh_acp.lib.shell import read_only
from dsh_acp.lib.shell.invocation import commands_in

_SHA1_DIGITS = 40
_TEMPLATE = re.compile(r".*[.-](example|sample|template|dist|defaults)(\.\w+)?", re.IGNORECASE)


class TrackedFiles:
    def __init__(self) -> None:
        # The first answer stands, or a command could lay a file open by adding it to the index.
        self._tracked_in: dict[Path, set[Path]] = {}

    def still_hidden(self, denied: Sequence[Path], line: str) -> tuple[Path, ...]:
        """This runs git, and so blocks."""
        if new := [path for path in denied if path not in self._tracked_in]:
            tracked = _index_entries(new)
            for path in new:
                self._tracked_in[path] = {file for file in tracked if file.is_relative_to(path)}
        tools = [call.likely_tool for _, call in commands_in(line) if call.likely_tool]
        runs_git = any(words[0] == "git" for words in tools)
        gets_all = runs_git and not any(map(read_only.searches_folders, tools))
        needed = [path for path in denied if gets_all or _TEMPLATE.fullmatch(path.name)]
        blobs = _index_entries([path for path in needed if self._tracked_in[path]])
        hidden = []
        for path in denied:
            files = self._tracked_in[path] & blobs.keys()
            hidden += _all_but(path, {file for file in files if _holds(file, blobs[file])})
        return tuple(hidden)


def _index_entries(paths: list[Path]) -> dict[Path, str]:
    """The id of the staged blob for each tracked file at or below these paths."""
    by_checkout: dict[Path, list[str]] = {}
    for path in paths:
        if top := git.checkout_of(path.parent):
            by_checkout.setdefault(top, []).append(str(path.relative_to(top)))
    blobs = {}
    for top, names in by_checkout.items():
        listing = git.run(top, "--literal-pathspecs", "ls-files", "--stage", "-z", "--", *names)
        for entry in os.fsdecode(listing.stdout).split("\0")[:-1]:
            details, _, name = entry.partition("\t")
            blobs[top / name] = details.split()[1]
    return blobs


def _holds(file: Path, blob: str) -> bool:
    """Whether the file has the blob's contents, apart from line endings.

    Git's own comparison will not do: it trusts `--assume-unchanged`, and runs filters that may
    encrypt the file or strip its secrets.
    """
    if file.is_symlink() or not file.is_file():
        return False
    try:
        saved = file.read_bytes()
    except OSError:
        return False
    algorithm = "sha1" if len(blob) == _SHA1_DIGITS else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == blob
        for data in (saved, saved.replace(b"\r\n", b"\n"))
    )


def _all_but(top: Path, shown: set[Path]) -> list[Path]:
    on_the_way = {folder for file in shown for folder in file.parents}
    paths, hidden = [top], []
    for path in paths:
        if path in on_the_way and path.is_dir() and not path.is_symlink():
            paths += sorted(path.iterdir())
        elif path not in shown:
            hidden.append(path)
    return hidden
