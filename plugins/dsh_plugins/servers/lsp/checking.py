"""The errors that a call brought into the files that it changed, and into those that import them.

The server is shown the new texts. Only if it then finds errors is it shown the old ones, to tell
which of those errors were there before.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.text import decode
from dsh_acp.lib.wording import capped, listed
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.files import Files
from dsh_acp.seams.search import Search
from dsh_acp.seams.session import Session
from dsh_plugins.servers.lsp import wording
from dsh_plugins.servers.lsp.catalogue import KNOWN
from dsh_plugins.servers.lsp.revision import Revision

if TYPE_CHECKING:
    from lsprotocol.types import Diagnostic

    from dsh_plugins.servers.lsp.connection import LspConnection

MAX_CHANGED = 20
MAX_IMPORTERS = 20
MAX_IMPORT_LINES = 500
MAX_NEW_ERRORS = 10
MAX_NAMED = 3
ERROR = 1

# Such a file is imported by the name of its folder, as is every file of a Go package.
_STANDS_FOR_ITS_FOLDER = re.compile(r"(__init__|index|mod)\.\w+|.*\.go")


class Check:
    """What is found stays here, even if time runs out on the way."""

    def __init__(
        self, ctx: Context, extensions: Sequence[str], revisions: Sequence[Revision]
    ) -> None:
        self._ctx, self._session, self._extensions = ctx, ctx[Session], extensions
        self._all, self._revisions = revisions, revisions[:MAX_CHANGED]
        self._unchecked = [revision.path for revision in revisions if revision.new is not None]
        self._errors: list[str] = []
        self.was_answered = False

    async def run(self, server: LspConnection) -> None:
        server.tell_of_changes(self._all)
        await self._examine(server, [r for r in self._revisions if r.new is not None])
        importers = await self._importers()
        self._unchecked += importers
        unchanged = []
        for path in importers[:MAX_IMPORTERS]:
            with suppress(OSError):
                text = decode(await self._ctx[Files].read_saved(path))
                unchanged.append(Revision(path, text, text))
        await self._examine(server, unchanged)

    def errors(self) -> str:
        return "\n".join(capped(self._errors, MAX_NEW_ERRORS))

    def gap(self, reason: str) -> str:
        if not self._unchecked:
            return ""
        names = listed(list(map(self._session.label, self._unchecked)), MAX_NAMED)
        verb = "was" if len(self._unchecked) == 1 else "were"
        return f"{names} {verb} not checked for errors. {reason}"

    async def _examine(self, server: LspConnection, files: Sequence[Revision]) -> None:
        self._show_new(server, files)
        faulty = []
        for file in files:
            errors = _errors(await server.diagnostics(file.path))
            self.was_answered = True
            if errors and file.old is not None:
                faulty.append((file, errors))
            else:
                self._note(file, [], errors)
        if not faulty:
            return
        try:
            for revision in self._revisions:
                if revision.new is not None:
                    server.show(revision.path, revision.old or "")
            for file, errors in faulty:
                self._note(file, _errors(await server.diagnostics(file.path)), errors)
        finally:
            self._show_new(server, ())

    def _show_new(self, server: LspConnection, others: Sequence[Revision]) -> None:
        for revision in (*self._revisions, *others):
            if revision.new is not None:
                server.show(revision.path, revision.new)

    def _note(self, file: Revision, before: list[Diagnostic], after: list[Diagnostic]) -> None:
        # A deleted file cannot be shown again, so an error that names it counts as new.
        gone = {_module(revision.path) for revision in self._all if revision.new is None}
        before = [
            error for error in before if gone.isdisjoint(re.findall(r"[\w-]+", error.message))
        ]
        old_lines, lines = (file.old or "").split("\n"), (file.new or "").split("\n")
        # An old error is known by its words, since it may have moved. Of several with the same
        # words, the old ones are those on a line that is as it was.
        known = Counter(map(_words, before))
        as_it_was = {(_words(e), wording.line_at(old_lines, e.range.start)) for e in before}
        after.sort(
            key=lambda e: (_words(e), wording.line_at(lines, e.range.start)) not in as_it_was
        )
        for error in after:
            known[_words(error)] -= 1
            if known[_words(error)] < 0:
                self._errors.append(wording.diagnostic(self._session, file.path, lines, error))
        self._unchecked.remove(file.path)

    async def _importers(self) -> list[Path]:
        """The files with a line that looks like an import of a changed one, the nearest first."""
        changed = [revision.path for revision in self._revisions if revision.old is not None]
        if not changed:
            return []
        names = "|".join(sorted({re.sub(r"[^\w-]", ".", _module(path)) for path in changed}))
        statement = rf"^\s*(from|import|(pub\S* )?(use|mod)|package)\s[^=]*\b({names})\b"
        quoted = rf"""["'</]({names})(\.\w+)?["'>]\)?;?\s*$"""
        pattern = f"{statement}|{quoted}"
        if all(path.suffix.lower() in KNOWN["c"].extensions for path in changed):
            # An include names the whole file, so the users of a.h do not depend on a.c.
            files = "|".join(sorted({re.sub(r"[^\w-]", ".", path.name) for path in changed}))
            pattern = rf"""^\W*#\s*include\s*["<](.*/)?({files})[">]"""
        include = ",".join(f"*{extension}" for extension in self._extensions)
        try:
            matches = await self._ctx[Search].grep(
                pattern, self._session.cwd, include, MAX_IMPORT_LINES
            )
        except Failure as failure:
            raise Failure(f"The files that import it could not be found: {failure}") from None
        is_unreadable = await self._ctx.collect(Unreadable())
        paths = {match.path for match in matches} - {revision.path for revision in self._all}
        folder = changed[0].parent
        readable = (path for path in paths if not is_unreadable(path))
        return sorted(readable, key=lambda path: (not path.is_relative_to(folder), path))


def _module(path: Path) -> str:
    if _STANDS_FOR_ITS_FOLDER.fullmatch(path.name):
        return path.parent.name
    return path.stem.removesuffix(".d")


def _errors(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return [each for each in diagnostics if each.severity in (None, ERROR)]


def _words(diagnostic: Diagnostic) -> str:
    return re.sub(r"\bline \d+", "", diagnostic.message)
