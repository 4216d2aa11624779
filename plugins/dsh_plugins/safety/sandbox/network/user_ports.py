"""Lets a session reach a server on the user's localhost, such as a database, one port at a time.

In the private network, the agent listens on each port that the machine does. The first connection
waits while the user is asked, and is then carried to their server. Ports that a command may want
for a server of its own are left free. For those, and where there is no private network, the
question comes when a command names the port.
"""

import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import anyio
from anyio.abc import SocketStream

from dsh_acp.kernel import Context
from dsh_acp.lib.mode import is_read_only
from dsh_acp.seams.tools import Intent, Tools
from dsh_plugins.safety.sandbox.network import listening
from dsh_plugins.safety.sandbox.network.accepting import LOOPBACKS, accept
from dsh_plugins.safety.sandbox.network.namespace import PrivateNetwork
from dsh_plugins.safety.sandbox.run import Run

MAX_PORTS = 40

_USUAL_FOR_DEV_SERVERS = {
    *(*range(3000, 3011), *range(5173, 5181), *range(8000, 8011), *range(8080, 8091)),
    *(1313, 4000, 4173, 4200, 4321, 5000, 5001, 6006, 8501, 8888, 9000, 9229),
}
_HOST = r"(?:localhost|127\.0\.0\.1|\[?::1\]?)"
_ADDRESS = re.compile(rf"{_HOST}(?:[:/]|\W{{1,4}}(?:port|-p)\W?|['\"], ?)(\d{{2,5}})\b")
_TO_SERVE = re.compile(rf"(?:(?:{_HOST}|0\.0\.0\.0|::\]?|\*| ):|[Pp]ort )(\d{{4,5}})\b")
_URL = re.compile(rf"://(?:\S*@)?{_HOST}:(\d{{2,5}})\b")


class UserPorts:
    def __init__(self, network: PrivateNetwork) -> None:
        self.allowed: set[int] = set()
        self._network = network
        self._listeners: dict[int, Context] = {}
        self._holder: int | None = None
        self._used_inside: set[int] = set()
        self._connected: set[int] = set()
        self._given_up: set[int] = set()
        self._asking_for: Run | None = None
        self._running: list[tuple[Context, Callable[[], Run]]] = []
        self._asking, self._changing = anyio.Lock(), anyio.Lock(fast_acquire=True)
        network.ctx.effect(self._close)

    @contextmanager
    def during(self, ctx: Context, run: Callable[[], Run]) -> Iterator[None]:
        self._running.append(entry := (ctx, run))
        try:
            yield
        finally:
            self._running.remove(entry)

    async def listen_for(self, run: Run) -> None:
        """Bring the listeners in the private network up to date, before the command starts."""
        theirs = listening.ports_of_other_programs() - self._used_inside
        left_free = self._served() | self._given_up | _USUAL_FOR_DEV_SERVERS
        wanted = (theirs & self.allowed) | set(sorted(theirs - left_free)[:MAX_PORTS])
        wanted |= (theirs & self._asked_for(run)) - self._served() - self._given_up
        async with self._changing:
            is_same_network, self._holder = self._holder == self._network.pid, self._network.pid
            for port in list(self._listeners):
                if port not in wanted or not is_same_network:
                    await self._listeners.pop(port).close()
            for port in wanted - self._listeners.keys():
                self._listen(port)

    async def ask_about_those_in(self, text: str, ctx: Context, run: Run) -> list[int]:
        """Ask about each server of the user's that the text names. Returns the ports now open."""
        ports = _ports_in(_ADDRESS, text) - self.allowed - self._used_inside - self._served()
        if self._network.pid:
            ports = {port for port in ports if not self._is_served_inside(port)}
        in_use = sorted(filter(listening.is_in_use, ports))[:3]
        return [port for port in in_use if await self._admit(ctx, run, port)]

    async def answered(self, run: Run) -> None:
        """A client may give up before the user answers, but the question must stay."""
        if self._asking_for is run:
            async with self._asking:
                pass

    async def _close(self) -> None:
        while self._listeners:
            await self._listeners.popitem()[1].close()

    def _served(self) -> set[int]:
        """The numbers in the lines that may start a server."""
        lines = (run().command.line for _, run in self._running if run().goes_on)
        return {port for line in lines for port in _ports_in(r"\d+", _URL.sub("", line))}

    def _asked_for(self, run: Run) -> set[int]:
        """The user's ports that a command names.

        While a job runs, a usual port means that job's.
        """
        named = _ports_in(_ADDRESS, run.command.line)
        has_job = any(other().goes_on for _, other in self._running)
        return named - _USUAL_FOR_DEV_SERVERS if has_job else named

    def _is_served_inside(self, port: int) -> bool:
        return port not in self._listeners and listening.is_in_use(port, self._network.new_socket)

    def _listen(self, port: int) -> None:
        if self._is_served_inside(port):
            self._used_inside.add(port)  # also while that server restarts
            return
        ctx = self._listeners[port] = self._network.ctx.branch()
        for family, address in LOOPBACKS.items():
            with suppress(OSError):
                listener = self._network.new_socket(family)
                ctx.effect(listener.close)
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind((address, port))
                listener.listen(128)
                ctx.spawn(accept, self._network.ctx, listener, partial(self._carry, port))

    async def _carry(self, port: int, connection: socket.socket) -> None:
        from dsh_plugins.safety.sandbox.network.relay import relay

        self._connected.add(port)
        # Nothing tells whose connection it is, so a read-only subagent's command stops them all.
        if not self._running or any(is_read_only(ctx) for ctx, _ in self._running):
            return
        ctx, run = self._running[-1]
        if not await self._admit(ctx, run(), port):
            return
        for address in LOOPBACKS.values():
            with suppress(OSError, ValueError):
                far = await anyio.connect_tcp(address, port)
                async with far, await SocketStream.from_socket(connection) as near:
                    await relay(near, far)
                return

    async def _admit(self, ctx: Context, run: Run, port: int) -> bool:
        async def allow() -> str:
            self.allowed.add(port)
            return "Allowed."

        if port in self.allowed:
            return True
        async with self._asking:
            if port not in self.allowed and port not in run.refused_ports:
                intent = Intent(
                    f"Let this session reach your localhost:{port}?",
                    allow,
                    effect=f"connections to your localhost:{port}",
                    once=True,  # a yes already lasts for the session
                    detail=f"{run.name} wants it. Your other ports stay closed.",
                )
                self._asking_for = run
                call = run.inner_call("localhost", {"port": port})
                result = await ctx[Tools].perform(call, "fetch", intent)
                if result.failed:
                    run.refused_ports.add(port)
                    run.tell(
                        ctx, f"The sandbox kept it from the user's localhost:{port}. {result.text}"
                    )
                elif run.pid is None and run.plan:
                    run.tell(ctx, f"The user has now opened localhost:{port}. Run it again.")
        return port in self.allowed

    async def give_up_those_in(self, output: str) -> list[int]:
        """A failed command that names a port, and never connected to it, wanted to listen on it."""
        ports = _ports_in(_TO_SERVE, output[-2000:]) & self._listeners.keys() - self._connected
        self._given_up |= ports
        for port in ports:
            await self._listeners.pop(port).close()
        return sorted(ports)

    def leads_out(self, port: int) -> bool:
        return port in self._listeners


def _ports_in(pattern: str | re.Pattern[str], text: str) -> set[int]:
    numbers = (int(digits) for digits in re.findall(pattern, text) if len(digits) < 6)
    return {number for number in numbers if 0 < number < 65536}
