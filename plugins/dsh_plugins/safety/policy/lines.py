"""What there is to ask about a shell line, and the terms on which the sandbox runs it.

A line of read-only commands runs unasked, where it can change and reveal nothing. Any other line is
judged command by command: each must be plainly read-only, or granted.
"""

from pathlib import Path

from msgspec import Struct, field, structs

from dsh_acp.lib import home, pnpm
from dsh_acp.lib.shell import parse
from dsh_acp.lib.shell.programs import CHANGES_PNPMS_STORE, leading
from dsh_acp.lib.wording import listed, shortened
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.markdown import code
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.tools import Command
from dsh_plugins.safety.policy import access, git, in_home
from dsh_plugins.safety.policy.access import Concern, Situation
from dsh_plugins.safety.policy.grants import Permit
from dsh_plugins.safety.policy.parts import Part

MAX_PART_CHARACTERS = 80
MAX_PARTS_NAMED = 6

_NO_SANDBOX = "Runs with no sandbox: it can reach all that you can."
_NETWORK = "Runs in the sandbox, but with this machine's network."
_DOWNLOADS = "It can also add to the packages that your other Cargo and Go projects use."


class Assessment(Struct):
    concerns: list[Concern] = field(default_factory=list)
    terms: Terms = Terms()


async def assess(command: Command, situation: Situation) -> Assessment:
    assert situation.confinement
    if situation.confinement.level == "none":
        return Assessment([Concern(situation.confinement.description, needs_user=True)])
    line = _Line(command, situation)
    concerns, shown = await in_home.reading(command, line.parts, situation)
    terms = Terms() if situation.mode in READ_ONLY_MODES else await line.as_read_only()
    if terms:
        return Assessment(concerns, structs.replace(terms, shown=shown))
    outside = await line.redirected_outside()
    about_writing, terms = await line.beyond_the_boundary(outside)
    concerns += [*about_writing, *await line.denied_but_readable()]
    if situation.mode == "ask" or command.reach != "sandbox":
        concerns += await line.ungranted(outside)
    if concerns:
        limits = {"sandbox": situation.confinement.description, "network": _NETWORK}
        concerns.append(Concern(limits.get(command.reach, _NO_SANDBOX), is_context=True))
        if terms.downloads:
            concerns.append(Concern(_DOWNLOADS, is_context=True))
    return Assessment(concerns, structs.replace(terms, shown=shown))


class _Line:
    def __init__(self, command: Command, situation: Situation) -> None:
        self._command, self._situation, self._places = command, situation, situation.places
        line = parse(command.line)
        self._is_sure = line.is_sure
        self.parts = [Part(simple, command, situation) for simple in line.commands]

    async def as_read_only(self) -> Terms | None:
        """The terms on which it runs unasked, if it seems only to read."""
        command, situation = self._command, self._situation
        if not command.is_fresh or command.reach != "sandbox" or command.writable:
            return None
        for part in self.parts:
            writes_no_more = part.program == "tee" or part.only_changes_temporary_files
            if not (part.looks_read_only or writes_no_more):
                return None
            for file in part.redirected(writes=True):
                if not all(map(self._places.is_temporary, part.candidate_paths(file.text))):
                    return None
        if situation.mode == "auto":  # where a wrong guess would only be a nuisance
            return Terms(only_reads=True) if await self._is_all_plain() else None
        visible = access.granted_folders(situation)
        for candidates in [[command.workdir], *await self._files_read(), *self._paths_assigned()]:
            open_ones = [path for path in candidates if not await access.reading(path, situation)]
            if not open_ones:
                return None
            visible += [await self._places.resolve(path) for path in open_ones]
        if any(part.program == "git" for part in self.parts):
            # Where it sees only a part of its repository, git takes the other files for deleted.
            top = await self._places.checkout_of(command.workdir)
            if top and await access.reading(top, situation):
                if not await self._is_all_plain() or await self._reading_concerns():
                    return None
                visible.append(top)
        return Terms(only_reads=True, visible=tuple(visible))

    async def beyond_the_boundary(self, outside: list[Path]) -> tuple[list[Concern], Terms]:
        """The protected files and outside paths that it is to change."""
        if self._command.reach not in ("sandbox", "network"):
            return [], Terms()
        concerns, terms = await git.openings(self.parts, self._command.workdir, self._places)
        wanted = [*self._command.writable, *outside]
        edited = [path for part in self.parts for path in part.files_edited()]
        for path in (*self._files_written(), *edited):
            if await self._places.is_protected(path, await self._places.resolve(path)):
                wanted.append(path)
        granted = access.granted_folders(self._situation, "writable")
        approved = list(granted) if self._command.is_fresh else []
        for path in dict.fromkeys((*wanted, *await self._pnpm_store())):
            concern = await access.writing(path, self._situation)
            real = await self._places.resolve(path)
            if concern and concern.needs_user:
                permit = await self._permit_to_write(real)
                if permit and any(map(real.is_relative_to, granted)):
                    continue
                concerns.append(
                    Concern(f"It asks to write. {concern.reason}", permit, needs_user=True)
                )
            if (concern and concern.needs_user) or not await self._places.is_writable(real):
                approved.append(real)
        approved += terms.approved
        downloads = await self._may_download()
        return concerns, structs.replace(terms, approved=tuple(approved), downloads=downloads)

    async def redirected_outside(self) -> list[Path]:
        """The outside files that the sandbox must open, as the user or a rule allows the write."""
        if self._command.reach not in ("sandbox", "network"):
            return []
        found = []
        for path in self._files_written():
            if not await self._places.is_writable(await self._places.resolve(path)):
                is_allowed = await access.writing(path, self._situation) is None
                if is_allowed or self._situation.mode == "ask":
                    found.append(path)
        return found if found and await self._can_be_split() else []

    async def denied_but_readable(self) -> list[Concern]:
        """Landlock cannot hide a file in a folder that the command may write."""
        is_confined = self._command.reach in ("sandbox", "network")
        real = [await self._places.resolve(path) for path in self._situation.hidden if is_confined]
        tops = [*await self._places.writable(), *self._command.writable]
        tops += access.granted_folders(self._situation, "writable")
        names = [code(str(path)) for path in real if any(map(path.is_relative_to, tops))]
        if not names:
            return []
        reason = f"A rule forbids reading {listed(names, MAX_PARTS_NAMED)}, which this sandbox"
        return [Concern(f"{reason} cannot hide from the command.", needs_user=True)]

    async def ungranted(self, outside: list[Path]) -> list[Concern]:
        """A concern for each part that the user has not allowed."""
        whole = await self._whole_line()
        if whole and whole in self._situation.held:
            return []
        if not await self._can_be_split():
            return [Concern(permit=whole)]
        concerns = await self._reading_concerns()
        for path in self._files_written():
            if path not in outside:  # `beyond_the_boundary` asks about those
                concerns += filter(None, [await access.writing(path, self._situation)])
        named = []
        for part in self.parts:
            permits = await self._missing_permits(part, whole)
            concerns += [Concern(permit=permit) for permit in permits]
            if permits:
                named.append(str(part))
        if whole and any(concern.permit == whole for concern in concerns):
            concerns = [Concern(c.reason, whole, c.needs_user) for c in concerns]
        if named and len(self.parts) > 1:
            names = [code(shortened(name, MAX_PART_CHARACTERS)) for name in named]
            reason = f"Not yet allowed: {listed(names, MAX_PARTS_NAMED)}."
            concerns.insert(0, Concern(reason, is_context=True))
        return concerns

    async def _permit_to_write(self, real: Path) -> Permit | None:
        """The grant to offer for writing a path. None if it runs code later, or is too wide."""
        places = self._places
        if await places.is_protected(real, real) or await places.is_secret(real):
            return None
        holds_the_workspace = any(top.is_relative_to(real) for top in await places.writable())
        if holds_the_workspace or home.is_too_wide(real) or home.runs_later(real):
            return None
        return Permit("writable", (str(real),))

    async def _pnpm_store(self) -> list[Path]:
        """The pnpm store that this line must write to.

        Without mounts, no private one can stand in.
        """
        assert self._situation.confinement
        installs = any(leading(part.words, CHANGES_PNPMS_STORE) for part in self.parts)
        if not installs or self._situation.confinement.has_mounts:
            return []
        workdir = await self._places.resolve(self._command.workdir)
        return list(filter(None, [pnpm.store(home.project_around(workdir))]))

    async def _may_download(self) -> bool:
        """Whether this line may write to the download folders that all projects share.

        It may if it only fetches packages, or if it is Cargo or Go with the network, which asks.
        """
        tools = {part.invocation.likely_tool[:1] for part in self.parts}
        if self._command.reach == "network" and tools & {("cargo",), ("go",)}:
            return True
        others = [part for part in self.parts if not part.only_downloads()]
        is_tame = len(others) < len(self.parts) and self._has_sure_words()
        return is_tame and all([await part.is_plain() for part in others])

    async def _missing_permits(self, part: Part, whole: Permit | None) -> list[Permit | None]:
        """The grants that a command still needs.

        None stands for a need that no grant could meet.
        """
        held, exact = self._situation.held, await part.exact()
        if self._command.reach != "sandbox":
            # Git runs what a repository's config names, so outside the sandbox it is not read-only.
            is_filter = part.program != "git" and await part.is_plain()
            if is_filter and not await self._is_all_plain():
                return []
        elif await part.is_plain() or part.is_allowed_by_rule():
            return []
        elif part.edits_in_place() and not await self._reads_outside(part):
            return [] if Permit("edits") in held else [Permit("edits")]
        if part.may_run_temporary_file() and not part.looks_read_only:
            return [None]
        if exact and exact in held:
            return []
        if self._command.reach == "sandbox" and not await part.overwrites_a_file():
            if any(map(part.is_covered_by, held)):
                return []
            if part.prefixes():
                return [*part.missing_prefixes()]
        return [exact or whole]

    async def _whole_line(self) -> Permit | None:
        if any(p.may_run_temporary_file() and not p.looks_read_only for p in self.parts):
            return None
        place = await self._places.from_workspace(self._command.workdir)
        return Permit("line", (self._command.line.strip(),), self._command.reach, place)

    async def _can_be_split(self) -> bool:
        """Whether each part's words tell what it does."""
        folders = {self._command.workdir}
        for part in self.parts:
            if self._command.reach != "sandbox" and (part.simple.variables or part.only_sets_up):
                return False
            if not await part.is_plain():
                folders.update(part.candidate_paths("."))
        for folder in folders:
            if not await self._places.in_workspace(await self._places.resolve(folder)):
                return False
        return self._has_sure_words() and bool(self.parts)

    async def _is_all_plain(self) -> bool:
        return self._has_sure_words() and all([await part.is_plain() for part in self.parts])

    def _has_sure_words(self) -> bool:
        for part in self.parts:
            files = (*part.redirected(writes=True), *part.redirected(writes=False))
            if not part.has_harmless_variables or any(file.kind != "literal" for file in files):
                return False
        return self._is_sure

    async def _reading_concerns(self) -> list[Concern]:
        concerns = []
        for part in self.parts:
            if not any(map(part.is_covered_by, self._situation.held)) or not await part.is_plain():
                concerns += await self._reads_outside(part)
        return concerns

    async def _reads_outside(self, part: Part) -> list[Concern]:
        paths = [
            path for candidates in await part.files_read(is_read_only=False) for path in candidates
        ]
        paths += part.glob_matches() or ()
        concerns = [await access.reading(path, self._situation) for path in dict.fromkeys(paths)]
        return list(dict.fromkeys(filter(None, concerns)))[:MAX_PARTS_NAMED]

    async def _files_read(self) -> list[list[Path]]:
        return [file for part in self.parts for file in await part.files_read(is_read_only=True)]

    def _paths_assigned(self) -> list[list[Path]]:
        values = ((part, v.text) for part in self.parts for _, v in part.simple.variables)
        paths = (
            part.candidate_paths(text) for part, text in values if text.startswith(("/", "../"))
        )
        return list(filter(None, paths))

    def _files_written(self) -> list[Path]:
        files = ((part, file) for part in self.parts for file in part.redirected(writes=True))
        return [path for part, file in files for path in part.candidate_paths(file.text)]
