"""A server's rename, as one call of the editing service: one card, one dialog, all or nothing."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from lsprotocol import types as lsp
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib import text
from dsh_acp.seams.edits import Edit, Edits
from dsh_acp.seams.files import Files
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Intent, ToolError
from dsh_plugins.servers.lsp import wording
from dsh_plugins.servers.lsp.connection import LspConnection, path_of
from dsh_plugins.servers.lsp.queries import position

MAX_FILES = 200


async def rename(
    ctx: Context, server: LspConnection, path: Path, line: int, column: int, name: str
) -> Intent:
    if not (await ctx[Files].resolve(path)).is_relative_to(await _workspace(ctx)):
        raise ToolError("Only a symbol in the workspace can be renamed.")
    contents = {path: await ctx[Files].read(path)}
    try:
        old_name, edits = await _edits(ctx, server, contents, line, column, name)
    except ToolError as error:
        return ctx[Edits].failure([path], error)
    files = "1 file" if len(edits) == 1 else f"{len(edits)} files"
    intent = await ctx[Edits].intent(edits)
    return structs.replace(intent, title=f"Rename {old_name} to {name} in {files}")


async def _edits(
    ctx: Context,
    server: LspConnection,
    contents: dict[Path, bytes],
    line: int,
    column: int,
    name: str,
) -> tuple[str, list[Edit]]:
    [(path, data)] = contents.items()
    lines = text.decode(data).split("\n")
    at = position(lines, line, column)
    asked = lsp.RenameParams(server.show(path, text.decode(data)), at, name)
    await server.know_the_project(path)
    while True:
        changes = _by_path(await server.request(lsp.TEXT_DOCUMENT_RENAME, asked))
        if len(changes) > MAX_FILES:
            raise ToolError(f"That would change {len(changes)} files. The limit is {MAX_FILES}.")
        if changes.keys() <= contents.keys():
            break
        # The server went by the disk for these, and the editor may hold other text.
        for other in changes.keys() - contents.keys():
            contents[other] = await ctx[Files].read(other)
            server.show(other, text.decode(contents[other]))
    edits = [Edit(p, contents[p], _applied(contents[p], changes[p])) for p in sorted(changes)]
    edits = [edit for edit in edits if edit.new != edit.old]
    if not edits:
        raise ToolError(f"There is nothing to rename at line {line}, character {column}.")
    words = re.finditer(r"[\w$]+", lines[line - 1])
    return next((word[0] for word in words if word.end() >= column - 1), "it"), edits


async def _workspace(ctx: Context) -> Path:
    return await ctx[Files].resolve(ctx[Session].cwd)


def _by_path(answer: lsp.WorkspaceEdit | None) -> dict[Path, list[lsp.TextEdit]]:
    if answer is None:
        return {}
    if not answer.document_changes:
        return {path_of(uri): list(edits) for uri, edits in (answer.changes or {}).items()}
    changes: dict[Path, list[lsp.TextEdit]] = {}
    for change in answer.document_changes:
        if not isinstance(change, lsp.TextDocumentEdit):
            raise ToolError("This rename would move or create files. Do that with a command.")
        for edit in change.edits:
            if isinstance(edit, lsp.SnippetTextEdit):
                raise ToolError("The server answered with a snippet, which cannot be applied.")
            plain = lsp.TextEdit(edit.range, edit.new_text)
            changes.setdefault(path_of(change.text_document.uri), []).append(plain)
    return changes


def _applied(data: bytes, edits: Sequence[lsp.TextEdit]) -> bytes:
    document = text.Document(data)
    lines = document.text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def offset(at: lsp.Position) -> int:
        if at.line >= len(lines):
            return len(document.text)
        return starts[at.line] + wording.column_at(lines, at)

    spans = [(offset(e.range.start), offset(e.range.end), text.plain(e.new_text)) for e in edits]
    return document.changed(sorted(dict.fromkeys(spans), key=lambda span: span[:2]))
