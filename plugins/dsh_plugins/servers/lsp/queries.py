"""Questions for a language server, and its answers as text."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.lib.wording import capped
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_plugins.servers.lsp import wording
from dsh_plugins.servers.lsp.connection import LspConnection, path_of

MAX_RESULTS = 100


class Queries:
    def __init__(self, ctx: Context, server: LspConnection) -> None:
        self._ctx, self._server = ctx, server
        self._files, self._session = ctx[Files], ctx[Session]
        self.was_cut = False

    async def answer(self, operation: str, path: Path, line: int, column: int) -> str:
        source = text.decode(await self._files.read(path))
        lines, named = source.split("\n"), self._server.show(path, source)
        at, ask = position(lines, line, column), self._server.request
        match operation:
            case "diagnostics":
                found = await self._server.diagnostics(path)
                results = [wording.diagnostic(self._session, path, lines, each) for each in found]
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
                await self._server.know_the_project(path)
                asked = lsp.ReferenceParams(lsp.ReferenceContext(True), named, at)
                results = await self._places(await ask(lsp.TEXT_DOCUMENT_REFERENCES, asked))
        return self._listed(results) or "Nothing found."

    async def search(self, name: str, any_file: Path) -> str:
        self._server.show(any_file, text.decode(await self._files.read_saved(any_file)))
        await self._server.know_the_project(any_file)
        found = await self._server.request(lsp.WORKSPACE_SYMBOL, lsp.WorkspaceSymbolParams(name))
        # Servers also match scattered letters, which would bury what was asked for.
        wanted = name.rpartition(".")[2].lower()
        symbols = [symbol for symbol in found or () if wanted in symbol.name.lower()]
        symbols.sort(key=lambda symbol: len(symbol.name))
        places = await self._places([symbol.location for symbol in symbols])
        return self._listed(places)

    def _listed(self, results: list[str]) -> str:
        self.was_cut = len(results) > MAX_RESULTS
        return "\n".join(capped(results, MAX_RESULTS))

    async def _places(self, found: Any) -> list[str]:
        is_unreadable = await self._ctx.collect(Unreadable())
        sources: dict[Path, list[str]] = {}
        places: list[str] = []
        for location in [found] if isinstance(found, lsp.Location) else found or ():
            path, start = path_of(location.uri), location.range.start
            if is_unreadable(path):
                continue
            if path not in sources:
                sources[path] = await self._lines(path) if len(places) < MAX_RESULTS else []
            line = wording.line_at(sources[path], start).strip()[:200]
            places.append(f"{wording.place(self._session, path, sources[path], start)}: {line}")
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


def position(lines: list[str], line: int, column: int) -> lsp.Position:
    if line > len(lines):
        raise ToolError(f"The file ends at line {len(lines)}.")
    return lsp.Position(line - 1, PositionCodec().client_num_units(lines[line - 1][: column - 1]))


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
