"""Searching the web."""

from typing import Protocol

from msgspec import Struct


class Hit(Struct, frozen=True):
    url: str
    title: str
    snippet: str = ""


class WebSearch(Protocol):
    def host(self) -> str | None:
        """Where queries go, for approval. None if the provider is not set up. Asked once a turn."""

    async def search(self, query: str) -> list[Hit]:
        """Best first. Raises a `Failure` that says what went wrong."""
