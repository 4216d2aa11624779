"""The process's one HTTP client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import httpx


class Http(Protocol):
    def client(self) -> httpx.AsyncClient:
        """Made at first use, because importing httpx is slow. It follows no redirects."""
