"""The process's one HTTP client."""

from __future__ import annotations

import re
from abc import abstractmethod
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import httpx2


class Http(Protocol):
    def client(self) -> httpx2.AsyncClient:
        """The shared client, which follows no redirects.

        It is made late, as httpx2 is slow to import.
        """

    def transport(self) -> httpx2.AsyncBaseTransport:
        """The client's connections, proxies and certificates, for a library that makes its own."""

    @abstractmethod
    def proxy_for(self, url: str) -> str:
        """The address of the user's proxy that a request would go through, if any."""


def is_loopback(url: str) -> bool:
    """Whether a URL plainly names this machine. No name is looked up."""
    host = r"localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\]"
    return bool(re.match(rf"\w+://([^/?#]*@)?({host})(:\d+)?([/?#]|$)", url, re.IGNORECASE))
