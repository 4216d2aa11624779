"""The front door. Editors, the terminal and the web page all come in as ACP clients."""

from typing import Protocol

from anyio.abc import AnyByteStream


class Server(Protocol):
    async def serve(self, stream: AnyByteStream) -> None:
        """Speak ACP with one client until it goes away, then close its sessions."""
