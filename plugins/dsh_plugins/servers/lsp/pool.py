"""A session's language servers. Each starts at first use, and no failure of one fails an edit."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.ledger import Ledger
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Footnote
from dsh_acp.seams.search import Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Intent, Result, ToolError
from dsh_acp.seams.trust import Trust
from dsh_plugins.servers.lsp import finding
from dsh_plugins.servers.lsp.catalogue import KNOWN, Server
from dsh_plugins.servers.lsp.revision import Revision

if TYPE_CHECKING:
    from dsh_plugins.servers.lsp.connection import LspConnection

ASK_SECONDS = 30
SLOW_SERVER_SECONDS = 1
MAX_STARTS = 3

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, ctx: Context, configured: dict[str, Server], wait_seconds: float) -> None:
        self._ctx, self._configured, self._wait_seconds = ctx, configured, wait_seconds
        self._session = ctx[Session]
        self._found: dict[str, Server] | None = None
        self._running: dict[str, LspConnection] = {}
        self._starts: Counter[str] = Counter()
        self._slow: set[str] = set()
        self._gaps: set[str] = set()
        self._explained: set[str] = set()
        # A server cancels its answers when another file is opened, so it serves one call at a time.
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    @property
    def servers(self) -> dict[str, Server]:
        if self._found is None:
            project = None if self._ctx.get(Target) else self._session.cwd
            self._found = finding.available(self._configured, project, self._is_trusted())
        return self._found

    def look_again(self) -> None:
        """The user may have installed a server, trusted the workspace or edited files."""
        self._found = None
        self.back_to_disk()

    def language_of(self, path: Path) -> str | None:
        for language, server in self.servers.items():
            if any(path.name.lower().endswith(end.lower()) for end in server.extensions):
                return language
        return None

    def back_to_disk(self, changed: Iterable[Path] = ()) -> None:
        for connection in self._running.values():
            connection.back_to_disk(changed)

    async def ask(self, operation: str, path: Path, line: int, character: int) -> Result | str:
        async with self._asking(self._language_for(path)) as connection:
            from dsh_plugins.servers.lsp.queries import Queries

            queries = Queries(self._ctx, connection)
            text = await queries.answer(operation, path, line, character)
            return Result.incomplete(text) if queries.was_cut else text

    async def rename(self, path: Path, line: int, character: int, name: str) -> Intent:
        async with self._asking(self._language_for(path)) as connection:
            from dsh_plugins.servers.lsp.renaming import rename

            return await rename(self._ctx, connection, path, line, character, name)

    async def search(self, name: str) -> Result | str:
        answers, was_cut = [], False
        for language, server in self.servers.items():
            # Some servers know of no project until one of its files is open.
            pattern = ",".join(f"*{extension}" for extension in server.extensions)
            files = await self._ctx[Search].glob(pattern, self._session.cwd, 1)
            if not files:
                continue
            try:
                async with self._asking(language) as connection:
                    from dsh_plugins.servers.lsp.queries import Queries

                    queries = Queries(self._ctx, connection)
                    answers.append(await queries.search(name, files[0]))
                    was_cut |= queries.was_cut
            except ToolError as error:
                answers.append(f"(No {language} file was searched. {error})")
        text = "\n".join(filter(None, answers)) or "Nothing found."
        return Result.incomplete(text) if was_cut else text

    async def check(self, revisions: Sequence[Revision]) -> tuple[str, list[str]]:
        """The errors that came in, and a sentence for whatever could not be checked."""
        by_language: defaultdict[str, list[Revision]] = defaultdict(list)
        for revision in revisions:
            by_language[self.language_of(revision.path) or ""].append(revision)
        errors, gaps = [], []
        for language, group in by_language.items():
            if self._may_start(language):
                found, gap = await self._check(language, group)
                errors.append(found)
                gaps.append(gap)
        return "\n".join(filter(None, errors)), list(filter(None, gaps))

    def note_gaps(self, paths: Iterable[Path]) -> None:
        self._gaps |= {self._gap(path) for path in paths} - {""}

    def explain_gaps(self) -> None:
        """Tell the user, once for a workspace, why a language's files go unchecked."""
        if self._session.is_subagent:
            return
        for text in sorted(self._gaps - self._explained):
            self._explained.add(text)
            told = Ledger(self._ctx[Home].data / "told", self._session.local_cwd)
            with suppress(Failure):  # then they are told again
                if {"text": text} in (entries := told.read()):
                    continue
                told.write([*entries, {"text": text}])
            self._session.append(Footnote(text))

    async def findings(self) -> list[Finding]:
        if not self.servers:
            fix = "Install one, such as ty, gopls or clangd, or add an [lsp.*] table."
            return [Finding("language servers", "none, so edits are not checked", fix)]
        return [await self._finding(language) for language in self.servers]

    async def _check(self, language: str, revisions: list[Revision]) -> tuple[str, str]:
        from dsh_plugins.servers.lsp.checking import Check

        check = Check(self._ctx, self.servers[language].extensions, revisions)
        # One that kept an edit waiting gets little time, until it has answered again.
        seconds = SLOW_SERVER_SECONDS if language in self._slow else self._wait_seconds
        seconds = min(seconds, self._wait_seconds)
        reason = f"{self._program(language)} gave no answer in {seconds:g} s."
        self._slow.add(language)
        try:
            with anyio.move_on_after(seconds):
                async with self._turns[language]:
                    await check.run(await self._started(language))
                reason = "A call checks only so many files."
        except Exception as error:
            reason = str(Failure.of(error))
            log.warning("no %s diagnostics: %s", language, reason)
            self._slow.discard(language)
        if check.was_answered:
            self._slow.discard(language)
        return check.errors(), check.gap(reason)

    def _gap(self, path: Path) -> str:
        if language := self.language_of(path):
            if self._may_start(language):
                return ""
            title = KNOWN[language].title if language in KNOWN else language
            return (
                f"{title} files are not checked for errors here, because "
                f"`{self._program(language)}` would run this project's code. `/trust` allows that."
            )
        for name, known in KNOWN.items():
            is_sought = finding.is_on() and name not in self._configured
            if is_sought and path.suffix.lower() in known.extensions:
                return (
                    f"{known.title} files are not checked for errors here, because no language "
                    f"server was found. Install {known.suggestion}."
                )
        return ""

    async def _finding(self, language: str) -> Finding:
        subject, program = f"{language} server", self._program(language)
        if not self._may_start(language):
            return Finding(subject, f"{program} runs project code", "Run `dsh-acp trust` here.")
        fix = f"Reinstall it, or give [lsp.{language}] another `command`."
        try:
            with anyio.move_on_after(self._wait_seconds):
                await self._started(language)
                return Finding(subject, program)
        except Failure as failure:
            return Finding(subject, str(failure), fix)
        return Finding(subject, f"{program} does not answer", fix)

    def _language_for(self, path: Path) -> str:
        if not (language := self.language_of(path)):
            raise ToolError(f"No language server handles {path.name}. Use `grep`.")
        return language

    def _program(self, language: str) -> str:
        return os.path.basename(self.servers[language].command[0])

    def _is_trusted(self) -> bool:
        trust = self._ctx.get(Trust)
        return trust is not None and trust.trusts(self._session.local_cwd)

    def _may_start(self, language: str) -> bool:
        return not self.servers[language].runs_project_code or self._is_trusted()

    @asynccontextmanager
    async def _asking(self, language: str) -> AsyncIterator[LspConnection]:
        async with self._turns[language]:
            with anyio.move_on_after(ASK_SECONDS):
                yield await self._started(language)
                return
        program = self._program(language)
        raise ToolError(f"{program} gave no answer in {ASK_SECONDS} s, so nothing is known.")

    async def _started(self, language: str) -> LspConnection:
        if not self._may_start(language):
            raise ToolError(
                f"The {language} language server runs project code, so it starts only after the "
                "user has sent `/trust` or run `dsh-acp trust` in this workspace."
            )
        # pygls takes half a second to import, in which other sessions must go on.
        kind = await anyio.to_thread.run_sync(_connection_class)
        from dsh_plugins.servers.lsp.setting import setting_for

        setting = setting_for(self._ctx, language, self.servers[language], self._is_trusted())
        known = self._running.get(language)
        if known and known.setting != setting:
            known.stop()
            known, self._starts[language] = None, 0
        if not known or (known.ended and self._starts[language] < MAX_STARTS):
            self._starts[language] += 1
            self._running[language] = kind(self._ctx, language, setting)
        await self._running[language].ready()
        return self._running[language]


def _connection_class() -> type[LspConnection]:
    from dsh_plugins.servers.lsp.connection import LspConnection

    return LspConnection
