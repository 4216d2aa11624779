"""The turns of one `run`. It is a client of the ACP server, in the same process."""

import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from dsh_acp.acp.streams import connected_pair
from dsh_acp.boot import boot
from dsh_acp.cli import client
from dsh_acp.cli.flags import chosen_options, flag_layers
from dsh_acp.cli.render import Renderer
from dsh_acp.cli.run.inputs import piped, read_schema
from dsh_acp.cli.run.result import Result
from dsh_acp.kernel import Failure, Layer, Scope
from dsh_acp.lib.answers import Misfit, ask_for_json
from dsh_acp.lib.outcome import outcome_of
from dsh_acp.lib.peer import Peer
from dsh_acp.lib.runner import limits
from dsh_acp.seams.acp import Server
from dsh_acp.seams.data import Json
from dsh_acp.seams.records import from_lines
from dsh_acp.seams.reruns import AttemptBegan
from dsh_acp.seams.store import NoSuchSession, Store


class CutShort(Exception):
    """A turn did not end by itself, so no other follows. The log says why."""


class Conversation:
    def __init__(self, arguments: Namespace, result: Result) -> None:
        self._arguments, self._result = arguments, result
        self._renderer = Renderer(sys.stderr, sys.stderr)
        self._schema = read_schema(arguments.output_schema) if arguments.output_schema else None
        self._earlier_lines = 0

    async def hold(self) -> None:
        arguments = self._arguments
        given = "" if arguments.prompt == "-" else arguments.prompt
        text = "\n\n".join(filter(None, [given, await piped()]))
        if not text.strip() and (self._schema or not arguments.check):
            raise Failure('Give a prompt: dsh-acp run "PROMPT", or on standard input.')
        async with boot("headless", arguments.patch, self._layers()) as process:
            try:
                await self._connect(process, text)
            finally:  # the session is closed by now, whatever ended it
                self._renderer.end_line()
                self._read_log(process[Store])

    def _layers(self) -> list[Layer]:
        arguments = self._arguments
        allowed = (
            Layer("--allow", {"permissions": {"allow": {kind: [pattern]}}})
            for kind, pattern in arguments.allow
        )
        capped = limits(arguments.max_steps, arguments.timeout, arguments.max_cost)
        return [*flag_layers(arguments), *allowed, capped]

    async def _connect(self, process: Scope, text: str) -> None:
        ours, theirs = connected_pair()
        decide = client.ask_on_terminal(self._renderer)
        async with anyio.create_task_group() as tasks, ours:
            tasks.start_soon(process[Server].serve, theirs)
            async with client.connect(ours, self._show, decide) as peer:
                self._result.session = await self._open(peer, process[Store])
                with suppress(CutShort):
                    await self._converse(peer, process[Store], text)

    async def _converse(self, peer: Peer, store: Store, text: str) -> None:
        ask = partial(self._ask, peer, store)
        if self._schema:
            try:
                self._result.give_json(await ask_for_json(ask, text, *self._schema))
            except Misfit as misfit:
                self._result.end("invalid_output", f"The answer does not fit the schema. {misfit}")
                return
        elif text.strip():
            await ask(text)
        if self._arguments.check:
            self._result.expect_check()
            await ask("/check")

    async def _ask(self, peer: Peer, store: Store, text: str) -> str:
        await client.prompt(peer, self._result.session, text)
        self._read_log(store)
        if self._result.logged.is_cut_short:
            raise CutShort
        return self._result.logged.answer

    def _show(self, update: Json) -> None:
        if self._arguments.json:
            self._result.print_json(update)
        # With `--json`, the terminal still shows what may be asked about.
        if not self._arguments.json or update["sessionUpdate"] == "tool_call":
            self._renderer.show(update)
        if update["sessionUpdate"] == "agent_message_chunk":
            self._result.streamed.append(update["content"].get("text", ""))

    def _read_log(self, store: Store) -> None:
        with suppress(NoSuchSession):  # it has had no prompt
            header, lines = store.read(self._result.session)
            records = list(from_lines(header.id, lines[self._earlier_lines :]))
            self._result.note(outcome_of(records), records, store.folder(header))

    async def _open(self, peer: Peer, store: Store) -> str:
        here: Json = {"cwd": str(Path.cwd())}
        if self._arguments.latest:  # a listing brings the threads of a moved folder along
            await peer.request("session/list", here)
        session = _latest(store) if self._arguments.latest else self._arguments.resume
        if session is None:
            return str((await peer.request("session/new", here))["sessionId"])
        await peer.request("session/resume", {**here, "sessionId": session})
        # An old session keeps its own choices over the config's, so a flag has to choose anew.
        for id, value in chosen_options(self._arguments).items():
            choice = {"sessionId": session, "configId": id, "value": value}
            await peer.request("session/set_config_option", choice)
        self._earlier_lines = len(store.read(session)[1])
        return str(session)


def _latest(store: Store) -> str:
    """The attempts of a rerun are newer than the user's own thread, but are not what they mean."""
    cursor = None
    while True:
        summaries, cursor = store.page(Path.cwd(), cursor)
        for summary in summaries:
            if not store.select(summary.header, AttemptBegan.type):
                return summary.header.id
        if not cursor:
            raise Failure("This folder has no session to continue.")
