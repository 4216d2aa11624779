"""Questions for a language server, and its answers as text.

Our positions count characters from 1. The protocol's count UTF-16 units from 0.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from dsh_acp.kernel import Context
from dsh_acp.seams import text
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_plugins.editor.lsp.catalogue import Server
from dsh_plugins.editor.lsp.connection import Connection, path_of

MAX_RESULTS = 100
MAX_NEW_ERRORS = 10

_CODEC = PositionCodec()


class Queries:
    def __init__(self, ctx: Context, language: str, server: Server) -> None:
        self.connection = Connection(ctx, language, server)
        self._files, self._session = ctx[Files], ctx[Session]

    async def new_errors(self, path: Path, old: str, new: str) -> str:
        before = _errors(await self.connection.diagnostics(path, old)) if old else []
        after = _errors(await self.connection.diagnostics(path, new))
        old_lines, lines = old.split("\n"), new.split("\n")
        # An old error is known by its words, since it may have moved. Of several with the same
        # words, the old ones are those on a line that is as it was.
        known = Counter(map(_words, before))
        unchanged = {(_words(error), _line(old_lines, error.range.start)) for error in before}
        after.sort(key=lambda e: (_words(e), _line(lines, e.range.start)) not in unchanged)
        added = []
        for error in after:
            known[_words(error)] -= 1
            if known[_words(error)] < 0:
                added.append(self._diagnostic(path, lines, error))
        return _listing(added, MAX_NEW_ERRORS)

    async def answer(self, operation: str, path: Path, source: str, line: int, column: int) -> str:
        lines, named = source.split("\n"), self.connection.show(path, source)
        if line > len(lines):
            raise ToolError(f"The file ends at line {len(lines)}.")
        at = lsp.Position(line - 1, _CODEC.client_num_units(lines[line - 1][: column - 1]))
        ask = self.connection.request
        match operation:
            case "diagnostics":
                found = await self.connection.diagnostics(path, source)
                results = [self._diagnostic(path, lines, diagnostic) for diagnostic in found]
            case "symbols":
                found = await ask(
                    lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, lsp.DocumentSymbolParams(named)
                )
                results = list(_outline(found or ()))
            case "hover":
                hover = await ask(lsp.TEXT_DOCUMENT_HOVER, lsp.HoverParams(named, at))
                results = [_prose(hover.contents)] if hover else []
            case "definition":
                found = await ask(lsp.TEXT_DOCUMENT_DEFINITION, lsp.DefinitionParams(named, at))
                results = await self._places(found)
            case _:
                asked = lsp.ReferenceParams(lsp.ReferenceContext(True), named, at)
                results = await self._places(await ask(lsp.TEXT_DOCUMENT_REFERENCES, asked))
        return _listing(results, MAX_RESULTS) or "Nothing found."

    async def _places(self, found: Any) -> list[str]:
        sources: dict[Path, list[str]] = {}
        places: list[str] = []
        for location in [found] if isinstance(found, lsp.Location) else found or ():
            path, start = path_of(location.uri), location.range.start
            if path not in sources:
                sources[path] = await self._lines(path) if len(places) < MAX_RESULTS else []
            line = _line(sources[path], start).strip()[:200]
            places.append(f"{self._place(path, sources[path], start)}: {line}")
        return places

    async def _lines(self, path: Path) -> list[str]:
        # A file outside the workspace is only named, since reading it may need approval.
        real, workspace = await self._files.resolve_all([path, self._session.cwd])
        if not real.is_relative_to(workspace):
            return []
        try:
            return text.decode(await self._files.read(path)).split("\n")
        except OSError:
            return []

    def _place(self, path: Path, lines: list[str], at: lsp.Position) -> str:
        units = _line(lines, at).encode("utf-16-le")[: 2 * at.character]
        column = len(units.decode("utf-16-le", errors="ignore")) if units else at.character
        return f"{self._session.label(path)}:{at.line + 1}:{column + 1}"

    def _diagnostic(self, path: Path, lines: list[str], diagnostic: lsp.Diagnostic) -> str:
        severity = lsp.DiagnosticSeverity(diagnostic.severity or 1).name.lower()
        message = " ".join(diagnostic.message.split())[:500]
        return f"{self._place(path, lines, diagnostic.range.start)}: {severity}: {message}"


def _errors(diagnostics: list[lsp.Diagnostic]) -> list[lsp.Diagnostic]:
    return [d for d in diagnostics if d.severity in (None, lsp.DiagnosticSeverity.Error)]


def _words(diagnostic: lsp.Diagnostic) -> str:
    return re.sub(r"\bline \d+", "", diagnostic.message)


def _line(lines: list[str], at: lsp.Position) -> str:
    return lines[at.line] if at.line < len(lines) else ""


def _outline(symbols: Sequence[Any], indent: str = "") -> Iterator[str]:
    for symbol in symbols:
        nested = isinstance(symbol, lsp.DocumentSymbol)
        start = (symbol.selection_range if nested else symbol.location.range).start
        kind = lsp.SymbolKind(symbol.kind).name.lower()
        yield f"{indent}{kind} {symbol.name}, line {start.line + 1}"
        if nested:
            yield from _outline(symbol.children or (), f"{indent}  ")


def _prose(contents: Any) -> str:
    if isinstance(contents, list | tuple):
        return "\n\n".join(map(_prose, contents))
    return str(getattr(contents, "value", contents))


def _listing(results: list[str], limit: int) -> str:
    more = [f"(And {len(results) - limit} more.)"] * (len(results) > limit)
    return "\n".join(results[:limit] + more)
