"""What is known of a provider and its models: address, prices, limits and quirks."""

import time
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dsh_acp.kernel import Failure, Table

Tokens = Annotated[int, Meta(gt=0)]

EFFORTS = ("low", "medium", "high")
"""The depths of thinking that are offered when a model's own are not known."""

_OWN_FIELDS = {"model", "stream", "messages", "input", "system", "instructions", "tools"}

KEY_IN_CONFIG = (
    "a key does not belong in config, which gets shared. Remove `api_key`, then run "
    "`dsh-acp login`, or give the provider a `key_command`"
)


class Price(Table, frozen=True):
    """US dollars for a million tokens."""

    input: float
    cached: float
    output: float
    cache_write: float | None = None
    peak_hours: tuple[int, ...] = ()
    """Hours of a UTC weekday in which every rate doubles."""
    long_context: int | None = None
    """Above this many input tokens, `long` applies."""
    long: "Price | None" = None
    """By default, input rates double and output costs half as much again."""

    def of(self, input: int, cached: int, written: int, output: int) -> float:
        is_long = self.long_context is not None and input > self.long_context
        if is_long and self.long:
            return self.long.of(input, cached, written, output)
        read = (input - cached - written) * self.input + cached * self.cached
        read += written * (self.cache_write or self.input)
        wrote = output * self.output
        if is_long:
            read, wrote = read * 2, wrote * 1.5
        now = time.gmtime()
        peak = now.tm_wday < 5 and now.tm_hour in self.peak_hours
        return (read + wrote) * (2 if peak else 1) / 1e6


class _NamedTraits(Table, frozen=True, kw_only=True):
    """The traits that are given only by name, and so leave `Provider`'s positions as they are."""

    parameters: Annotated[int, Meta(gt=0)] | None = None
    """How many weights it has."""
    holds_schema: bool | None = None
    """Whether its server can hold a reply to a JSON Schema."""
    extra_body: dict[str, Any] | None = None
    """More fields for the body of each request."""

    def __post_init__(self) -> None:
        if taken := _OWN_FIELDS.intersection(self.extra_body or ()):
            raise ValueError(f"`extra_body` cannot set `{min(taken)}`, which the agent writes")


class Traits(_NamedTraits, frozen=True):
    """What is known of a model."""

    context_window: Tokens | None = None
    max_output: Tokens | None = None
    images: bool | None = None
    efforts: tuple[str, ...] | None = None
    """The depths of thinking that it takes."""
    price: Price | None = None


class Quirks(Table, frozen=True):
    """How a server departs from the wire that it speaks."""

    omit: tuple[str, ...] = ()
    """Fields of a request that it refuses, or is better without."""
    effort_field: Literal["reasoning_effort", "reasoning", "thinking"] = "reasoning_effort"
    wants_reasoning: bool = False
    """Whether every earlier reply must carry its reasoning, even one that had none."""
    call_id: str = ""
    """A regular expression for the ids that it takes."""
    unsigned_call: dict[str, Any] | None = None
    """What it takes in place of a signature, for a call that it did not make."""
    cache_mark_for: tuple[str, ...] = ()
    """Beginnings of the ids of models that cache only when asked."""
    tool_namespace: str = ""
    """The name to group the tools under, on the Responses wire."""
    alternate_roles: bool = False
    """Whether user and assistant must take turns, on the Chat Completions wire."""
    bearer_key: bool = False
    """Whether it takes the key as a bearer token, on the Messages wire."""
    truncates: bool = False
    """Whether it drops what does not fit the window, without an error."""
    cache_key: bool = False
    """Whether it needs `prompt_cache_key` to find a thread's cache."""


class Provider(Traits, frozen=True):
    """A table of `[providers]`. The traits set here hold for all its models."""

    api: str | None = None
    """The name of a wire. By default, `chat`."""
    dialect: str | None = None
    """Another provider, whose quirks this one has."""
    base_url: str | None = None
    models: tuple[str, ...] | None = None
    needs_key: bool | None = None
    key_header: str | None = None
    """A header that takes the bare key, such as Azure's `api-key`."""
    headers: dict[str, str] | None = None
    idle_seconds: Annotated[float, Meta(gt=0)] | None = None
    key_command: str | None = None
    """A shell command that prints the key."""
    sign_in: str | None = None
    """The name of a sign-in."""
    per_model: dict[str, Traits] | None = None
    """By a model's id, in which `*` stands for anything."""
    quirks: Quirks | None = None
    api_key: Annotated[str | None, Meta(description="Refused: run `dsh-acp login`")] = None
    server: Literal["ollama", "lmstudio", "llamacpp", "vllm"] | None = None
    """The local server that it is, which is asked about a model before the first request."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.api_key is not None:
            raise ValueError(KEY_IN_CONFIG)
        if isinstance(self.models, str):
            raise Failure(f'`models` must be a tuple, such as `("{self.models}",)`.')


class Endpoint(Struct, frozen=True):
    """Where and how to reach one model."""

    provider: str
    model: str
    """Its id, without the provider."""
    settings: Provider
    base_url: str
    key: str
    local: bool = False
    """Whether the model runs on the user's own hardware, where a request may take minutes."""
    thread: str = ""
    """Stands for the session, for a provider that routes a thread to its cache."""
    temperature: float | None = None
    seed: int | None = None
