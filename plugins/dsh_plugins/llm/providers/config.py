"""What config.toml can say of a provider. The built-in ones are written the same way."""

import time
from typing import Annotated, Literal

from msgspec import Meta, field

from dsh_acp.kernel import Table

Tokens = Annotated[int, Meta(gt=0)]

EFFORTS = ("low", "medium", "high")
"""The depths of thinking that are offered when a model's own are not known."""


class Price(Table, frozen=True):
    """US dollars for a million tokens."""

    input: float
    cached: float
    output: float
    cache_write: float | None = None
    peak_hours: tuple[int, ...] = ()
    """Hours of a UTC weekday in which every rate doubles."""
    long_context: int | None = None
    """Above this many input tokens, input rates double and output costs half as much again."""

    def of(self, input: int, cached: int, written: int, output: int) -> float:
        read = (input - cached - written) * self.input + cached * self.cached
        read += written * (self.cache_write or self.input)
        wrote = output * self.output
        if self.long_context and input > self.long_context:
            read, wrote = read * 2, wrote * 1.5
        now = time.gmtime()
        peak = now.tm_wday < 5 and now.tm_hour in self.peak_hours
        return (read + wrote) * (2 if peak else 1) / 1e6


class Traits(Table, frozen=True):
    """What is known of a model."""

    context_window: Tokens | None = None
    max_output: Tokens | None = None
    images: bool | None = None
    efforts: tuple[str, ...] | None = None
    """The depths of thinking that it takes."""
    price: Price | None = None


class Provider(Traits, frozen=True):
    """The traits set here hold for all its models."""

    api: Literal["chat", "messages", "responses"] | None = None
    dialect: Literal["deepseek", "gemini", "openrouter", "ollama"] | None = None
    base_url: str | None = None
    models: tuple[str, ...] | None = None
    needs_key: bool | None = None
    key_header: str | None = None
    """A header that takes the bare key, such as Azure's `api-key`."""
    headers: dict[str, str] | None = None
    idle_seconds: Annotated[float, Meta(gt=0)] | None = None


class Settings(Table, frozen=True):
    model: str = ""
    thinking: str = "default"
    providers: dict[str, Provider] = field(default_factory=dict)
