"""The one port through which a sandboxed command asks for more: a host, or a signature."""

import os
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

from dsh_acp.kernel import Context
from dsh_plugins.safety.sandbox.network.accepting import accept
from dsh_plugins.safety.sandbox.network.namespace import PrivateNetwork
from dsh_plugins.safety.sandbox.run import Run

if TYPE_CHECKING:
    from dsh_plugins.safety.sandbox.network.proxy import Proxy


class Gateway:
    def __init__(
        self, ctx: Context, run: Callable[[], Run], network: PrivateNetwork | None
    ) -> None:
        self._ctx, self._run = ctx.branch(), run
        self._listener = network.new_socket() if network else socket.socket()
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(1024)
        self.port: int = self._listener.getsockname()[1]
        # On the machine's own loopback, other users can reach the port too.
        self._secret = os.urandom(16).hex()
        self._proxy: Proxy | None = None
        self._ctx.spawn(accept, self._ctx, self._listener, self._serve)

    def variables(self) -> dict[str, str]:
        """The variables that `sign.sh` needs."""
        keys = os.environ.get("GNUPGHOME", "")
        return {"DSH_ACP_SIGNING": f"{self.port}/{self._secret}", "DSH_ACP_GNUPGHOME": keys}

    async def close(self) -> None:
        await self._ctx.close()
        self._listener.close()

    async def _serve(self, connection: socket.socket) -> None:
        from dsh_plugins.safety.sandbox.network.proxy import Proxy  # most commands never connect

        self._proxy = self._proxy or Proxy(self._ctx, self._run, self._secret)
        await self._proxy.serve(connection)
