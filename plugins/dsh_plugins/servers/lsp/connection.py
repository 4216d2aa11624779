"""One running language server, and the documents that it has open.

A server that can be asked for diagnostics is asked. Of any other, only what it publishes after the
latest change counts, and silence is no answer.
"""

import asyncio
import itertools
import math
import os
from collections.abc import Iterable, Sequence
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
from dsh_acp.lib.streams import Tail
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import ToolError
from dsh_plugins.servers.lsp.catalogue import LANGUAGE_IDS
from dsh_plugins.servers.lsp.revision import Revision
from dsh_plugins.servers.lsp.setting import Setting

# Some servers publish in parts.
SETTLED_SECONDS = 0.15
RETRY_SECONDS = 0.05
LOADING_SECONDS = 10
OVERTAKEN = (
    lsp.LSPErrorCodes.RequestCancelled,
    lsp.LSPErrorCodes.ContentModified,
    lsp.LSPErrorCodes.ServerCancelled,
)
CHATTER = (
    lsp.WINDOW_LOG_MESSAGE,
    lsp.WINDOW_SHOW_MESSAGE,
    lsp.PROGRESS,
    lsp.CLIENT_UNREGISTER_CAPABILITY,
    lsp.WORKSPACE_DIAGNOSTIC_REFRESH,
)
# Servers that wrap tsserver publish nothing for a file that stays clean, but they pass this on.
TSSERVER_REQUEST = "typescript.tsserverRequest"
# It says nothing when it is sent a text that it has, so a file is opened anew to be checked again.
SILENT_IF_UNCHANGED = "clangd"
# It finds no errors until it has loaded the project, and says when that is.
TELLS_WHEN_LOADED = "rust-analyzer"

CAPABILITIES = lsp.ClientCapabilities(
    text_document=lsp.TextDocumentClientCapabilities(
        publish_diagnostics=lsp.PublishDiagnosticsClientCapabilities(version_support=True),
        diagnostic=lsp.DiagnosticClientCapabilities(dynamic_registration=True),
        rename=lsp.RenameClientCapabilities(),
        document_symbol=lsp.DocumentSymbolClientCapabilities(
            hierarchical_document_symbol_support=True
        ),
    ),
    workspace=lsp.WorkspaceClientCapabilities(
        configuration=True,
        did_change_watched_files=lsp.DidChangeWatchedFilesClientCapabilities(True),
        workspace_edit=lsp.WorkspaceEditClientCapabilities(document_changes=True),
    ),
    experimental={"serverStatusNotification": True},
)


class LenientProtocol(LanguageServerProtocol):
    def get_result_type(self, method: str) -> Any:  # type: ignore[override]
        # lsprotocol refuses some real servers' capabilities, such as ty's, and we read only two.
        return None if method == lsp.INITIALIZE else super().get_result_type(method)


class Document:
    def __init__(self, text: str, version: int) -> None:
        self.text, self.version = text, version
        self.published: list[lsp.Diagnostic] = []
        self.answered = anyio.Event()
        """Set when the server has published for this version."""


class LspConnection:
    def __init__(self, ctx: Context, language: str, setting: Setting) -> None:
        self.setting = setting
        self.ended = ""
        """Why the server is no longer running."""
        self._ctx, self._language = ctx, language
        self._program = os.path.basename(setting.launch.argv[0])
        self._documents: dict[str, Document] = {}
        self._versions = itertools.count(1)
        self._last_change = 0
        self._waiting: set[anyio.CancelScope] = set()
        self._lifetime, self._ready = anyio.CancelScope(), anyio.Event()
        self._pulls = self._wraps_tsserver = False
        self._name = ""
        """What the server calls itself."""
        self._loaded = anyio.Event()
        self._stderr = Tail()
        self._outbox, self._unsent = anyio.create_memory_object_stream[bytes](math.inf)
        self._client = LanguageClient("dsh-acp", "1", LenientProtocol)
        self._client.protocol.set_writer(self)
        self._listen()
        ctx.spawn(self._run)

    async def ready(self) -> None:
        await self._ready.wait()
        if self.ended:
            raise ToolError(self.ended)

    def stop(self) -> None:
        self._lifetime.cancel()

    async def request(self, method: str, params: object) -> Any:
        with anyio.CancelScope() as waiting:
            self._waiting.add(waiting)
            try:
                while not self.ended:
                    try:
                        # pygls cannot take the answer to a request that was cancelled.
                        asked = self._client.protocol.send_request_async(method, params)
                        return await asyncio.shield(asked)
                    except JsonRpcException as error:
                        if error.code not in OVERTAKEN:
                            raise ToolError(f"{self._program} says: {error}") from None
                    await anyio.sleep(RETRY_SECONDS)
            finally:
                self._waiting.remove(waiting)
        raise ToolError(self.ended)

    def show(self, path: Path, text: str) -> lsp.TextDocumentIdentifier:
        """Have the server take this for the file's text."""
        uri = path.as_uri()
        if uri not in self._documents:
            self._open(path, text)
        elif self._documents[uri].text != text:
            self._last_change = self._send_again(uri, text).version
        return lsp.TextDocumentIdentifier(uri)

    async def diagnostics(self, path: Path) -> list[lsp.Diagnostic]:
        """The diagnostics of a file that has been shown.

        This waits as long as the server is silent.
        """
        uri = path.as_uri()
        if self._wraps_tsserver:
            return await self._from_tsserver(path)
        if self._name == TELLS_WHEN_LOADED:
            await self._loaded.wait()
        if not self._pulls:
            document = self._documents[uri]
            if document.version < self._last_change:  # what it imports may have changed
                if self._name == SILENT_IF_UNCHANGED:
                    self._close(uri)
                    document = self._open(path, document.text)
                else:
                    document = self._send_again(uri, document.text)
            if not document.answered.is_set() and not self.ended:
                await document.answered.wait()
                is_settled = self._pulls or self._name == SILENT_IF_UNCHANGED
                await anyio.sleep(0 if is_settled else SETTLED_SECONDS)
            await self.ready()
            if not self._pulls:  # a server may say only now that it wants to be asked
                return document.published
        asked = lsp.DocumentDiagnosticParams(lsp.TextDocumentIdentifier(uri))
        return list((await self.request(lsp.TEXT_DOCUMENT_DIAGNOSTIC, asked)).items)

    async def know_the_project(self, shown: Path) -> None:
        """A server that has only just started answers for the open files alone."""
        with anyio.move_on_after(LOADING_SECONDS), suppress(ToolError):
            await self.diagnostics(shown)

    def tell_of_changes(self, revisions: Sequence[Revision]) -> None:
        """Tell the server of changed files. Servers leave it to their client to watch the disk."""
        events = []
        for revision in revisions:
            kind = lsp.FileChangeType.Changed
            if revision.new is None:
                kind = lsp.FileChangeType.Deleted
                self._close(revision.path.as_uri())
            elif revision.old is None:
                kind = lsp.FileChangeType.Created
            events.append(lsp.FileEvent(revision.path.as_uri(), kind))
        self._announce(events)

    def back_to_disk(self, changed: Iterable[Path]) -> None:
        uris = {*self._documents, *(path.as_uri() for path in changed)}
        for uri in uris:
            self._close(uri)
        self._announce([lsp.FileEvent(uri, lsp.FileChangeType.Changed) for uri in uris])

    def _announce(self, events: list[lsp.FileEvent]) -> None:
        if events and self._ready.is_set():
            self._last_change = next(self._versions)
            self._client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams(events))

    def _open(self, path: Path, text: str) -> Document:
        uri = path.as_uri()
        document = self._documents[uri] = Document(text, next(self._versions))
        language = LANGUAGE_IDS.get(path.suffix.lower(), self._language)
        item = lsp.TextDocumentItem(uri, language, document.version, text)
        self._client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        return document

    def _close(self, uri: str) -> None:
        if self._documents.pop(uri, None):
            named = lsp.TextDocumentIdentifier(uri)
            self._client.text_document_did_close(lsp.DidCloseTextDocumentParams(named))

    def _send_again(self, uri: str, text: str) -> Document:
        document = self._documents[uri] = Document(text, next(self._versions))
        named = lsp.VersionedTextDocumentIdentifier(version=document.version, uri=uri)
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        self._client.text_document_did_change(lsp.DidChangeTextDocumentParams(named, [change]))
        return document

    async def _from_tsserver(self, path: Path) -> list[lsp.Diagnostic]:
        diagnostics = []
        for command in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            asked = lsp.ExecuteCommandParams(TSSERVER_REQUEST, [command, {"file": str(path)}])
            answer = await self.request(lsp.WORKSPACE_EXECUTE_COMMAND, asked)
            if not isinstance(answer, dict) or "body" not in answer:
                raise ToolError(f"{self._program} gave no diagnostics.")
            for found in answer["body"]:
                at = lsp.Position(found["start"]["line"] - 1, found["start"]["offset"] - 1)
                severity = lsp.DiagnosticSeverity(1 if found["category"] == "error" else 2)
                diagnostics.append(lsp.Diagnostic(lsp.Range(at, at), found["text"], severity))
        return diagnostics

    def _wake_all(self) -> None:
        for document in self._documents.values():
            document.answered.set()

    def write(self, data: bytes) -> None:
        """How pygls sends."""
        if not self.ended:
            self._outbox.send_nowait(data)

    def close(self) -> None:
        self._outbox.close()
        self._unsent.close()

    def _listen(self) -> None:
        def published(params: lsp.PublishDiagnosticsParams) -> None:
            if params.version is None and self._name == SILENT_IF_UNCHANGED:
                return  # it clears a file that was closed, which may be open again by now
            document = self._documents.get(_key(params.uri))
            if document and params.version in (None, document.version):
                document.published = list(params.diagnostics)
                document.answered.set()

        def configuration(params: lsp.ConfigurationParams) -> list[Any]:
            return [self.setting.sections.get(item.section or "", {}) for item in params.items]

        def register(params: lsp.RegistrationParams) -> None:
            if any(each.method == lsp.TEXT_DOCUMENT_DIAGNOSTIC for each in params.registrations):
                self._pulls = True
                self._wake_all()

        def status(params: Any) -> None:
            if params.quiescent:
                self._loaded.set()
            elif self._loaded.is_set():
                self._loaded = anyio.Event()

        self._client.feature("experimental/serverStatus")(status)
        self._client.feature(lsp.CLIENT_REGISTER_CAPABILITY)(register)
        self._client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(published)
        self._client.feature(lsp.WORKSPACE_CONFIGURATION)(configuration)
        for chatter in CHATTER:
            self._client.feature(chatter)(lambda _: None)

    async def _run(self) -> None:
        reason = ""
        try:
            with self._lifetime:
                async with self._ctx[Processes].spawn(self.setting.launch) as process:
                    await self._converse(process)
        except Exception as error:
            reason = str(Failure.of(error))
        finally:
            said = self._stderr.text.rpartition("\n")[2]
            self.ended = f"{self._program} has stopped. {said or reason}".strip()
            self.close()
            self._ready.set()
            self._loaded.set()
            for waiting in self._waiting:
                waiting.cancel()
            self._wake_all()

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

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(send)
            tasks.start_soon(receive, process.stdout)
            tasks.start_soon(self._stderr.follow, process.stderr)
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
        self._name = getattr(getattr(answer, "serverInfo", None), "name", "")
        self._pulls = bool(getattr(answer.capabilities, "diagnosticProvider", None))
        executes = getattr(answer.capabilities, "executeCommandProvider", None)
        self._wraps_tsserver = TSSERVER_REQUEST in getattr(executes, "commands", ())
        self._client.initialized(lsp.InitializedParams())
        self._ready.set()


def path_of(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://")))


def _key(uri: str) -> str:
    """Servers differ in which characters of a URI they escape."""
    return path_of(uri).as_uri() if uri.startswith("file:///") else uri
