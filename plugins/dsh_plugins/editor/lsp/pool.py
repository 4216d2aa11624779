"""A session's language servers. Each starts at first use, and no failure of one reaches an edit."""

from __future__ import annotations

import logging
from collections import Counter
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams import text
from dsh_acp.seams.checkup import Finding
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_acp.seams.trust import Trust
from dsh_plugins.editor.lsp.catalogue import Server, available

if TYPE_CHECKING:
    from dsh_plugins.editor.lsp.queries import Queries

ASK_SECONDS = 30
SLOW_SERVER_SECONDS = 1
MAX_STARTS = 3

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, ctx: Context, configured: dict[str, Server], wait_seconds: float) -> None:
        self._ctx, self._configured, self._wait_seconds = ctx, configured, wait_seconds
        self._running: dict[str, Queries] = {}
        self._starts: Counter[str] = Counter()
        self._slow: set[str] = set()

    @cached_property
    def servers(self) -> dict[str, Server]:
        return available(self._configured)

    def language_of(self, path: Path) -> str | None:
        for language, server in self.servers.items():
            if any(path.name.lower().endswith(end.lower()) for end in server.extensions):
                return language
        return None

    async def ask(self, operation: str, path: Path, line: int, character: int) -> str:
        if not (language := self.language_of(path)):
            raise ToolError(f"No language server handles {path.name}. Use `grep`.")
        source = text.decode(await self._ctx[Files].read(path))
        with anyio.move_on_after(ASK_SECONDS):
            queries = await self._started(language)
            return await queries.answer(operation, path, source, line, character)
        raise ToolError(f"The {language} language server gave no answer in {ASK_SECONDS} s.")

    async def new_errors(self, path: Path, old: str, new: str) -> str:
        language = self.language_of(path) or ""
        # One that kept an edit waiting gets little time, until it has answered again.
        patience = SLOW_SERVER_SECONDS if language in self._slow else self._wait_seconds
        self._slow.add(language)
        try:
            with anyio.move_on_after(min(patience, self._wait_seconds)):
                errors = await (await self._started(language)).new_errors(path, old, new)
                self._slow.discard(language)
                return errors
        except Exception as error:
            self._slow.discard(language)
            log.warning("no diagnostics for %s: %s", path, Failure.of(error))
        return ""

    def close_documents(self) -> None:
        """Send the servers back to the disk, where a command may have changed anything."""
        for queries in self._running.values():
            queries.connection.close_documents()

    async def findings(self) -> list[Finding]:
        if not self.servers:
            fix = "Put one on PATH, such as ty, gopls or clangd, or add an [lsp.*] table."
            return [Finding("language servers", "none, so edits are not checked", fix)]
        return [await self._finding(language) for language in self.servers]

    async def _finding(self, language: str) -> Finding:
        subject, program = f"{language} server", self.servers[language].command[0]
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

    def _may_start(self, language: str) -> bool:
        if not self.servers[language].runs_project_code:
            return True
        trust = self._ctx.get(Trust)
        return trust is not None and trust.trusts(self._ctx[Session].cwd)

    async def _started(self, language: str) -> Queries:
        if not self._may_start(language):
            raise ToolError(
                f"The {language} language server runs project code, so it starts only after the "
                "user has run `dsh-acp trust` in this workspace."
            )
        # pygls takes half a second to import, in which other sessions must go on.
        module = await anyio.to_thread.run_sync(import_module, f"{__package__}.queries")
        known = self._running.get(language)
        if not known or (known.connection.ended and self._starts[language] < MAX_STARTS):
            self._starts[language] += 1
            self._running[language] = module.Queries(self._ctx, language, self.servers[language])
        await self._running[language].connection.ready()
        return self._running[language]
