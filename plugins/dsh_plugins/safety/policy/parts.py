"""One command of a line: the files that it names, and what it needs in order to run unasked."""

import glob
import os
import re
import shlex
from itertools import islice
from pathlib import Path

from dsh_acp.lib.shell import SimpleCommand, Word, read_only
from dsh_acp.lib.shell.invocation import Invocation, git_parts, is_harmless_variable
from dsh_acp.lib.shell.programs import DOWNLOAD, FILE_TOOL, TEXT_TOOL, Words, by_name, leading
from dsh_acp.seams.tools import Command
from dsh_plugins.safety.policy.access import Situation
from dsh_plugins.safety.policy.grants import Permit
from dsh_plugins.safety.policy.prefixes import (
    family_of,
    has_risky_flags,
    is_in_family,
    is_known,
    needs_exact_grant,
    prefixes,
)

MAX_GLOB_MATCHES = 2000

_DEVICES = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)")
_KNOWN_VARIABLE = re.compile(r"\$(?:(HOME|TMPDIR)|\{(HOME|TMPDIR)\})((?:/[\w.@+-]*)*)")
_ACTIVATION = re.compile(r"(source|\.) (\./)?([\w-]+/)*\.?v?env/bin/activate")
_PLAIN_COPY_FLAG = re.compile(r"-[afinprRuv]+|--(recursive|force|verbose|no-clobber)?")
_FLAG_BEFORE_DATA = re.compile(r"-[oF]|--?(out\w*|\w*profile|body-file|file|junit\w*)")


class Part:
    def __init__(self, simple: SimpleCommand, command: Command, situation: Situation) -> None:
        self.simple, self._command, self._situation = simple, command, situation
        self._places = situation.places
        self.given = tuple(_expanded(word) for word in simple.words)
        self.written: Words = tuple(word.text for word in self.given)
        self.invocation = Invocation(self.written)
        self.words = self.invocation.words
        """Without `timeout` and its like."""
        self.program = "".join(self.words[:1])
        self._handles_files = bool(leading(self.words, FILE_TOOL))
        tool = self.invocation.tool
        self._git_folders = git_parts(tool).folders if tool[:1] == ("git",) else ()

    def __str__(self) -> str:
        return " ".join(w.text if w.kind != "literal" else shlex.quote(w.text) for w in self.given)

    @property
    def looks_read_only(self) -> bool:
        if any(not is_harmless_variable(n, None) for n, _ in self.simple.variables):
            return False
        return self.only_sets_up or read_only.looks_read_only(self.words)

    @property
    def only_changes_temporary_files(self) -> bool:
        if not self._handles_files:
            return False
        changed = read_only.files_changed(self.words)
        paths = [path for name in changed for path in self.candidate_paths(name)]
        return bool(paths) and all(map(self._places.is_temporary, paths))

    @property
    def only_sets_up(self) -> bool:
        is_export = self.written == ("export",) and bool(self.simple.variables)
        return not self.words or is_export or bool(_ACTIVATION.fullmatch(" ".join(self.words)))

    @property
    def has_harmless_variables(self) -> bool:
        for name, value in self.simple.variables:
            is_passed_on = bool(self.words) or name in os.environ
            if is_passed_on and value.kind != "literal":
                return False
            if not is_harmless_variable(name, value.text if is_passed_on else None):
                return False
        return True

    def candidate_paths(self, name: str) -> list[Path]:
        """The path in each folder that the command may run in."""
        if _DEVICES.fullmatch(name):
            return []
        folders = [self._command.workdir / folder for folder in sorted(self.simple.folders)]
        if name not in self._git_folders:
            folders = [folder.joinpath(*self._git_folders) for folder in folders]
        return list(dict.fromkeys(self._places.meant(folder / name) for folder in folders))

    def redirected(self, *, writes: bool) -> list[Word]:
        files = [_expanded(r.file) for r in self.simple.redirections if r.writes == writes]
        if writes and self.program == "tee":
            files += [word for word in self._arguments if not word.text.startswith("-")]
        return files

    def files_edited(self) -> list[Path]:
        paths = [
            path
            for name in read_only.files_edited(self.words)
            for path in self.candidate_paths(name)
        ]
        return [*paths, *(self.glob_matches() or ())] if paths else []

    async def files_read(self, *, is_read_only: bool) -> list[list[Path]]:
        """The candidate paths of each file that its words and redirections name."""
        kinds = ["file", "other"]
        # Only in the read-only sandbox does it do no harm to take a folder for a pattern.
        if not is_read_only and self.words and read_only.searches_folders(self.words):
            kinds.append("folder")
        named = [read_only.Named(word.text, True) for word in self.redirected(writes=False)]
        if self.looks_read_only or self._handles_files or self.program == "sed":
            named += read_only.files_named(self.words)
        else:
            named += [read_only.Named(name, True) for name in self._git_folders]
        files = []
        for name in named:
            candidates = self.candidate_paths(name.text) if 0 < len(name.text) < 1024 else []
            if not name.is_certain:
                candidates = [path for path in candidates if await self._kind(path) in kinds]
            files.append(candidates)
        return [candidates for candidates in files if candidates]

    def paths_named(self) -> list[list[Path]]:
        """The candidate paths of each word that could be a path that it reads, or runs in."""
        names = [".", *(word.text for word in self.redirected(writes=False))]
        if self.words and not read_only.opens_no_file(self.words):
            changed = read_only.files_changed(self.words)
            words = (word.text for word in self.given if word.kind == "literal")
            names += [w.partition("=")[2] if w[:1] == "-" else w for w in words if w not in changed]
        usable = (name for name in dict.fromkeys(names) if 0 < len(name) < 1024)
        outside = (name for name in usable if "/" in name or name in (".", ".."))
        matches = ([path] for path in self.glob_matches() or ())
        return list(filter(None, [*map(self.candidate_paths, outside), *matches]))

    def glob_matches(self) -> list[Path] | None:
        """The files that this command's globs match now, or None if that cannot be relied on."""
        found: list[Path] = []
        for word in self._arguments:
            if word.kind == "glob":
                if re.search(r"\[|(^|/)\.[^/]*[*?]", word.text):  # where bash and Python differ
                    return None
                for pattern in self.candidate_paths(word.text):
                    escaped = str(pattern).replace("[", "[[]")
                    found += map(Path, islice(glob.iglob(escaped), MAX_GLOB_MATCHES + 1))
        looks_like_a_flag = any(path.name.startswith("-") for path in found)
        return None if len(found) > MAX_GLOB_MATCHES or looks_like_a_flag else found

    async def is_plain(self) -> bool:
        """Whether this command is read-only by its words alone, even without a sandbox."""
        if self.only_sets_up or read_only.opens_no_file(self.words):
            return all(word.kind == "literal" for word in self.given[:1])
        if self.program == "tee":
            return all(word.text == "-a" or word.text[:1] != "-" for word in self._arguments)
        if self.program == "diff":  # in a folder it follows links
            for word in self._arguments:
                for path in self.candidate_paths(word.text):
                    if await self._kind(path) == "folder":
                        return False
        return self._has_known_words and read_only.is_plain(self.words)

    def is_allowed_by_rule(self) -> bool:
        return any(pattern.covers_command(self.invocation) for pattern in self._situation.allowed)

    def only_downloads(self) -> bool:
        return bool(leading(self.words, DOWNLOAD)) and not needs_exact_grant(self.words)

    async def overwrites_a_file(self) -> bool:
        """Whether this command replaces a file, which a grant of `cp` or `mv` must not cover."""
        tool = self.invocation.tool
        names = [word for word in tool[1:] if not word.startswith("-")]
        program = os.path.basename(tool[0])
        if program == "git":
            rest = git_parts(tool).words
            is_checkout = rest[:1] == ("checkout",) and "-b" not in rest
            replaced = [
                path for name in rest[1:] if is_checkout for path in self.candidate_paths(name)
            ]
        elif program in ("cp", "mv") and names:
            flags = (word for word in tool[1:] if word.startswith("-"))
            if self.given[-1].kind != "literal" or not all(map(_PLAIN_COPY_FLAG.fullmatch, flags)):
                return True  # such as `-t`, with which the destination is another word
            sources = [*names[:-1], *map(str, self.glob_matches() or ())]
            replaced = []
            for path in self.candidate_paths(names[-1]):
                inside = [path / os.path.basename(source.rstrip("/")) for source in sources]
                replaced += inside if await self._kind(path) == "folder" else [path]
        else:
            return False
        return any([await self._kind(p) for p in replaced if not self._places.is_temporary(p)])

    def edits_in_place(self) -> bool:
        is_in_place = self.program == "sed" and not read_only.looks_read_only(self.words)
        return is_in_place and self._has_known_words and read_only.has_plain_sed_script(self.words)

    async def exact(self) -> Permit | None:
        """The grant for exactly these words, or None if they do not tell the whole effect."""
        is_literal = all(word.kind == "literal" for word in self.given)
        if not is_literal or self.simple.is_fed or len(self.simple.folders) > 1:
            return None
        [folder] = self.simple.folders
        place = await self._places.from_workspace(self._command.workdir / folder)
        return Permit("exact", self.words, self._command.reach, place)

    def prefixes(self) -> list[Permit]:
        """The grants of first words that together cover it. None, if it needs an exact one."""
        tool = self.invocation.tool
        if leading(tool, TEXT_TOOL):
            return []  # where it is not plain, it is as good as an interpreter
        if tool[0] == "git" and read_only.looks_read_only(tool):
            return []
        if self.simple.is_fed and not is_known(tool):
            return []
        is_strict = has_risky_flags(tool) or leading(by_name(tool), FILE_TOOL)
        if is_strict and not self._has_known_words:
            return []
        if has_risky_flags(tool) and any(word.kind != "literal" for word in self.given):
            return []
        found = prefixes(tool)
        expanded = {word.text for word in self.given if word.kind != "literal"}
        first = self.written[: len(self.written) - len(tool) + 1]
        if expanded & {*first, *(word for prefix in found for word in prefix)}:
            return []
        return [Permit("prefix", prefix) for prefix in found]

    def missing_prefixes(self) -> list[Permit]:
        """What to grant so that all of its `prefixes` are covered."""
        held = list(self._situation.held)
        missing = (p for p in self.prefixes() if not any(_covers(each, p.words) for each in held))
        families = ((family_of(permit.words), permit) for permit in missing)
        return [Permit("family", (name,)) if name else permit for name, permit in families]

    def is_covered_by(self, permit: Permit) -> bool:
        """Whether a grant of first words covers the command."""
        if permit.kind not in ("prefix", "family") or not self.words:
            return False
        wanted = [prefix.words for prefix in self.prefixes()]
        if not wanted and self._has_known_words and read_only.is_plain(self.words):
            wanted = [self.words]
        return bool(wanted) and all(_covers(permit, words) for words in wanted)

    def may_run_temporary_file(self) -> bool:
        """Anything can be written in the temp folder unasked, so no grant covers running it."""
        if self._handles_files:
            return False
        for before, word in zip(("", *self.words), self.words, strict=False):
            flag, _, attached = word.partition("=")
            name = attached if attached and word.startswith("-") else word
            is_data = _FLAG_BEFORE_DATA.fullmatch(flag if name is attached else before)
            if not is_data and any(map(self._places.is_temporary, self.candidate_paths(name))):
                return True
        return False

    @property
    def _arguments(self) -> tuple[Word, ...]:
        return self.given[len(self.given) - len(self.words) + 1 :]

    @property
    def _has_known_words(self) -> bool:
        is_unknown = any(word.kind == "unknown" for word in self.given)
        # The files that a glob finds would be taken for the script.
        takes_a_script = self.program.endswith(("sed", "awk", "jq"))
        first = [word for word in self._arguments if not word.text.startswith("-")][:1]
        if takes_a_script and any(word.kind == "glob" for word in first):
            return False
        return not is_unknown and self.glob_matches() is not None

    async def _kind(self, path: Path) -> str | None:
        return await self._places.kind(await self._places.resolve(path))


def _covers(permit: Permit, first_words: Words) -> bool:
    if permit.kind == "family":
        return is_in_family(first_words, permit.words[0])
    return permit.kind == "prefix" and first_words[: len(permit.words)] == permit.words


def _expanded(word: Word) -> Word:
    """A word with `$HOME` or `$TMPDIR` as the path that it stands for."""
    known = _KNOWN_VARIABLE.fullmatch(word.text) if word.kind == "unknown" else None
    if known is None:
        return word
    return Word(f"{Path.home() if 'HOME' in known.groups() else '/tmp'}{known[3]}")
