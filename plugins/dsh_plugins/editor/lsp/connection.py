"""One running language server, and the documents that it has open."""

import asyncio
import itertools
import math
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import unquote

import anyio
from anyio.abc import ByteReceiveStream, Process
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.lsp.client import LanguageClient
from pygls.protocol import LanguageServerProtocol

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_plugins.editor.lsp.catalogue import LANGUAGE_IDS, Server

# Some servers publish nothing when nothing has changed, and some publish in parts.
UNCHANGED_SECONDS = 2.5
SETTLED_SECONDS = 0.15

CAPABILITIES = lsp.ClientCapabilities(
    text_document=lsp.TextDocumentClientCapabilities(
        publish_diagnostics=lsp.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=lsp.DiagnosticClientCapabilities(),
        document_symbol=lsp.DocumentSymbolClientCapabilities(
            hierarchical_document_symbol_support=True
        ),
    )
)


class LenientProtocol(LanguageServerProtocol):
    def get_result_type(self, method: str) -> Any:  # type: ignore[override]
        # lsprotocol refuses some real servers' capabilities, such as ty's, and we read only one.
        return None if method == lsp.INITIALIZE else super().get_result_type(method)


class Document:
    def __init__(self) -> None:
        self.text: str | None = None
        self.version = 0
        self.published: list[lsp.Diagnostic] | None = None
        self.fresh = anyio.Event()


class Connection:
    def __init__(self, ctx: Context, language: str, server: Server) -> None:
        self.ended = ""
        """Why the server is no longer running."""
        self._ctx, self._language, self._server = ctx, language, server
        self._documents: dict[str, Document] = {}
        self._versions = itertools.count(1)
        self._waiting: set[anyio.CancelScope] = set()
        self._ready, self._pulls, self._last_words = anyio.Event(), False, b""
        self._outbox, self._unsent = anyio.create_memory_object_stream[bytes](math.inf)
        self._client = LanguageClient("dsh-acp", "1", LenientProtocol)
        self._client.protocol.set_writer(self)
        self._listen()
        ctx.spawn(self._run)

    async def ready(self) -> None:
        await self._ready.wait()
        if self.ended:
            raise ToolError(self.ended)

    async def request(self, method: str, params: object) -> Any:
        with anyio.CancelScope() as waiting:
            self._waiting.add(waiting)
            try:
                if not self.ended:
                    # pygls cannot take the answer to a request that was cancelled.
                    asked = self._client.protocol.send_request_async(method, params)
                    return await asyncio.shield(asked)
            except JsonRpcException as error:
                raise ToolError(f"{self._server.command[0]} says: {error}") from None
            finally:
                self._waiting.remove(waiting)
        raise ToolError(self.ended)

    def show(self, path: Path, text: str) -> lsp.TextDocumentIdentifier:
        """Have the server take this for the file's text."""
        uri = path.as_uri()
        document = self._documents.setdefault(_key(uri), Document())
        if document.text != text:
            document.version, document.fresh = next(self._versions), anyio.Event()
            if document.text is None:
                language = LANGUAGE_IDS.get(path.suffix.lower(), self._language)
                item = lsp.TextDocumentItem(uri, language, document.version, text)
                self._client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
            else:
                named = lsp.VersionedTextDocumentIdentifier(version=document.version, uri=uri)
                change = lsp.TextDocumentContentChangeWholeDocument(text)
                self._client.text_document_did_change(
                    lsp.DidChangeTextDocumentParams(named, [change])
                )
            document.text = text
        return lsp.TextDocumentIdentifier(uri)

    async def diagnostics(self, path: Path, text: str) -> list[lsp.Diagnostic]:
        named = self.show(path, text)
        if self._pulls:
            asked = lsp.DocumentDiagnosticParams(named)
            return list((await self.request(lsp.TEXT_DOCUMENT_DIAGNOSTIC, asked)).items)
        document = self._documents[_key(named.uri)]
        if not document.fresh.is_set() and not self.ended:
            with anyio.move_on_after(None if document.published is None else UNCHANGED_SECONDS):
                await document.fresh.wait()
            await anyio.sleep(SETTLED_SECONDS)
            document.fresh.set()
        await self.ready()
        return document.published or []

    def close_documents(self) -> None:
        while self._documents:
            uri, document = self._documents.popitem()
            document.fresh.set()
            named = lsp.TextDocumentIdentifier(uri)
            self._client.text_document_did_close(lsp.DidCloseTextDocumentParams(named))

    def write(self, data: bytes) -> None:
        """How pygls sends."""
        if not self.ended:
            self._outbox.send_nowait(data)

    def close(self) -> None:
        self._outbox.close()
        self._unsent.close()

    def _listen(self) -> None:
        def published(params: lsp.PublishDiagnosticsParams) -> None:
            document = self._documents.get(_key(params.uri))
            if document and params.version in (None, document.version):
                document.published = list(params.diagnostics)
                document.fresh.set()

        def configuration(params: lsp.ConfigurationParams) -> list[None]:
            return [None] * len(params.items)

        self._client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(published)
        self._client.feature(lsp.WORKSPACE_CONFIGURATION)(configuration)
        for chatter in (lsp.WINDOW_LOG_MESSAGE, lsp.WINDOW_SHOW_MESSAGE, lsp.PROGRESS):
            self._client.feature(chatter)(lambda _: None)

    async def _run(self) -> None:
        launch, reason = Launch(self._server.command, self._ctx[Session].cwd, stdin=True), ""
        try:
            async with self._ctx[Processes].spawn(launch) as process:
                await self._converse(process)
        except Exception as error:
            reason = str(Failure.of(error))
        finally:
            said = self._last_words.decode(errors="replace").strip().rpartition("\n")[2]
            self.ended = f"{self._server.command[0]} has stopped. {said or reason}".strip()
            self.close()
            self._ready.set()
            for waiting in self._waiting:
                waiting.cancel()
            for document in self._documents.values():
                document.fresh.set()

    async def _converse(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        reader = asyncio.StreamReader()

        async def send() -> None:
            with suppress(anyio.BrokenResourceError, ConnectionError):
                async for data in self._unsent:
                    assert process.stdin
                    await process.stdin.send(data)

        async def receive(stdout: ByteReceiveStream) -> None:
            async for data in stdout:
                reader.feed_data(data)
            reader.feed_eof()

        async def overhear(stderr: ByteReceiveStream) -> None:
            async for data in stderr:
                self._last_words = (self._last_words + data)[-500:]

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(send)
            tasks.start_soon(receive, process.stdout)
            tasks.start_soon(overhear, process.stderr)
            tasks.start_soon(self._initialize)
            await run_async(Event(), reader, self._client.protocol)
            tasks.cancel_scope.cancel()

    async def _initialize(self) -> None:
        root = self._ctx[Session].cwd
        folders = [lsp.WorkspaceFolder(root.as_uri(), root.name)]
        asked = lsp.InitializeParams(
            CAPABILITIES, root_uri=root.as_uri(), workspace_folders=folders
        )
        answer = await self.request(lsp.INITIALIZE, asked)
        self._pulls = bool(getattr(answer.capabilities, "diagnosticProvider", None))
        self._client.initialized(lsp.InitializedParams())
        self._ready.set()


def path_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://")))


def _key(uri: str) -> str:
    """Servers differ in which characters of a URI they escape."""
    return path_of(uri).as_uri() if uri.startswith("file:///") else uri
