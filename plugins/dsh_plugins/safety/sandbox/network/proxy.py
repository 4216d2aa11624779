"""An HTTP proxy for one command. Each host that it wants passes the policy, as a fetch does."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress

import anyio
import h11
from anyio.abc import SocketStream

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.addresses import checked_addresses
from dsh_acp.seams.http import Http
from dsh_acp.seams.tools import Intent, PreExecute, Tools, Verdict
from dsh_plugins.safety.sandbox import signing
from dsh_plugins.safety.sandbox.network import upstream
from dsh_plugins.safety.sandbox.network.relay import GONE, relay
from dsh_plugins.safety.sandbox.network.upstream import Client
from dsh_plugins.safety.sandbox.run import Run

MAX_HOSTS = 50
MAX_SIGNED_BYTES = 2**20

_ASK = Verdict("ask")
_TARGET = re.compile(
    r"(?:http://)?([\w.-]{1,253}|\[[\da-f:.]+\])(?::(\d{1,5}))?(/.*)?", re.I | re.A
)


class Refused(Failure):
    """Clients try again after a 5xx, but give up at once after a 403."""


class Proxy:
    def __init__(self, ctx: Context, run: Callable[[], Run], secret: str) -> None:
        self._ctx, self._run, self._secret = ctx, run, secret
        self._asking = anyio.Lock()
        self._refusals: dict[tuple[Run, str], str | None] = {}
        self._told: set[tuple[Run, str]] = set()

    async def serve(self, connection: socket.socket) -> None:
        client = Client(await SocketStream.from_socket(connection))
        with suppress(*GONE, h11.ProtocolError):
            async with client.stream:
                request = await client.next_event()
                if isinstance(request, h11.Request):
                    try:
                        await self._answer(request, client)
                    except Failure as failure:
                        self._tell(str(failure))
                        await client.reply(
                            403 if isinstance(failure, Refused) else 502, f"{failure}\n".encode()
                        )

    async def _answer(self, request: h11.Request, client: Client) -> None:
        target = request.target.decode("ascii")
        if target == f"/{self._secret}":
            body = b""
            async for data in client.body():
                body += data
                if len(body) > MAX_SIGNED_BYTES:
                    raise Refused("Only up to 1 MB can be signed.")
            await client.reply(200, await signing.sign(self._ctx, self._run(), body))
            return
        named = _TARGET.fullmatch(target)
        is_tunnel = request.method == b"CONNECT"
        if not named or int(named[2] or 0) > 65535:
            raise Refused("The sandbox's proxy carries only HTTP and HTTPS.")
        host = named[1].strip("[]").lower().rstrip(".")
        url = f"https://{target}" if is_tunnel else target
        await self._admit(host)
        users_proxy = self._ctx[Http].proxy_for(url)
        try:
            checked = await checked_addresses(self._ctx, host, proxied=bool(users_proxy))
        except Failure as failure:
            raise Refused(str(failure)) from None
        addresses = checked or [host]
        if is_tunnel:
            async with await upstream.connect(addresses, int(named[2] or 443), users_proxy) as far:
                await client.send(h11.Response(status_code=200, headers=[], reason="Connected"))
                if early := client.http.trailing_data[0]:
                    await far.send(early)
                await relay(client.stream, far)
        else:
            await upstream.forward(self._ctx[Http], request, client, url, addresses)

    async def _admit(self, host: str) -> None:
        """Asks once for each host, while the command's connections to it wait."""
        key = run, _ = self._run(), host
        if key not in self._refusals:
            async with self._asking:
                if key not in self._refusals:
                    if sum(asker is run for asker, _ in self._refusals) >= MAX_HOSTS:
                        raise Refused(f"One command may reach {MAX_HOSTS} hosts.")
                    self._refusals[key] = await self._ask(run, host)
        if self._refusals[key]:
            raise Refused(f"The sandbox did not let it reach {host}. {self._refusals[key]}")

    async def _ask(self, run: Run, host: str) -> str | None:
        async def allow() -> str:
            return "Allowed."

        async def cautious() -> Verdict:
            return _ASK

        intent = Intent(f"{run.name} wants to reach {host}", allow, hosts=(host,))
        call = run.inner_call("network", {"host": host})
        # A host that needs no question gets no card, of which an install would have several.
        if (await self._ctx.run(PreExecute(call, intent, _ASK), cautious)).decision == "allow":
            return None
        result = await self._ctx[Tools].perform(call, "fetch", intent)
        return result.text if result.failed else None

    def _tell(self, text: str) -> None:
        """Programs seldom show a proxy's words, and a pipe may hide their failure."""
        run = self._run()
        if (run, text) not in self._told:
            self._told.add((run, text))
            run.tell(self._ctx, text)
