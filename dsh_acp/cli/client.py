"""The ACP client behind the terminal commands."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import AnyByteStream

from dsh_acp import __version__
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.render import Renderer, texts
from dsh_acp.lib.peer import INTERNAL_ERROR, NO_SUCH_METHOD, Peer, RpcError
from dsh_acp.seams.data import Json

Decide = Callable[[Json], Awaitable[str]]
"""From a permission request to the id of one of its options."""


@asynccontextmanager
async def connect(
    stream: AnyByteStream, show: Callable[[Json], None], decide: Decide
) -> AsyncIterator[Peer]:
    one_question = anyio.Lock()

    async def handle(method: str, params: Json) -> Json | None:
        if method == "session/update":
            try:
                show(params["update"])
            except OSError as error:  # the peer would only log it, and the turn go on unseen
                tasks.start_soon(_fail, error)
            return None
        if method == "session/request_permission":
            async with one_question:
                return {"outcome": {"outcome": "selected", "optionId": await decide(params)}}
        raise RpcError(NO_SUCH_METHOD, f"There is no method `{method}`.")

    peer = Peer(stream, handle)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(peer.run)
        info = {"name": "dsh-acp", "version": __version__}
        await peer.request("initialize", {"protocolVersion": 1, "clientInfo": info})
        yield peer
        tasks.cancel_scope.cancel()


async def _fail(error: OSError) -> None:
    raise error


async def prompt(peer: Peer, session: str, text: str) -> str:
    asked = {"sessionId": session, "prompt": [{"type": "text", "text": text}]}
    return str((await peer.request("session/prompt", asked))["stopReason"])


def ask_on_terminal(renderer: Renderer) -> Decide:
    async def decide(request: Json) -> str:
        if not sys.stdin.isatty():
            raise RpcError(INTERNAL_ERROR, "there is no terminal to ask on. See `--mode`.")
        options = request["options"]
        if note := texts(request["toolCall"]):
            renderer.line(note)
        renderer.end_line()
        menu = "  ".join(f"[{n}] {option['name']}" for n, option in enumerate(options, start=1))
        print(harmless(f"  {menu}: "), end="", file=sys.stderr, flush=True)
        await anyio.wait_readable(sys.stdin.fileno())
        ids = [option["optionId"] for option in options]
        keys = {str(n): id for n, id in enumerate(ids, start=1)} | {"y": ids[0], "yes": ids[0]}
        refusal = "reject_once" if "reject_once" in ids else ids[-1]
        return str(keys.get(sys.stdin.readline().strip().lower(), refusal))

    return decide
