"""Adding a provider, the wire that it speaks, and a way to sign in to it.

What a row of the process adds, every session has. What a session's row adds is that session's.
A later row shadows an earlier one's entry of the same name.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct, field

from dsh_acp.kernel import Context, Failure, Question
from dsh_acp.seams.endpoints import Endpoint as Endpoint
from dsh_acp.seams.endpoints import Price as Price
from dsh_acp.seams.endpoints import Provider as Provider
from dsh_acp.seams.endpoints import Quirks as Quirks
from dsh_acp.seams.endpoints import Traits as Traits
from dsh_acp.seams.llm import ModelError

if TYPE_CHECKING:
    from dsh_acp.seams.wire import MakeWire


class Dialog(Protocol):
    """The user, as a sign-in sees them."""

    def say(self, text: str) -> None: ...

    def choose(self, what: str, names: Sequence[str]) -> str:
        """The first name, if there is no way to ask."""

    async def visit(self, url: str) -> None:
        """Send the user to a page."""

    async def pasted(self) -> str:
        """The next line that they paste. If they cannot, it never returns."""


class SignIn(Protocol):
    """A way to sign in to a provider. `log_in` stores its result in `Credentials` or `OAuth`."""

    takes_pasted_key: bool = False
    """Whether `login` accepts a plain key instead."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in ("log_in", "key", "headers", "refresh", "log_out"):
            if not inspect.iscoroutinefunction(getattr(cls, name)):
                raise Failure(f"`{cls.__name__}.{name}` must be an `async def`.")

    async def log_in(self, provider: str, dialog: Dialog) -> None: ...

    async def key(self, endpoint: Endpoint) -> str:
        """The key or token for the next request, which the wire puts in its usual header."""
        return endpoint.key

    async def headers(self, endpoint: Endpoint) -> dict[str, str]:
        """More headers for the next request."""
        return {}

    async def refresh(self, endpoint: Endpoint, refusal: ModelError) -> bool:
        """The server refused `endpoint.key` with 401 or 403. True if there is another to try."""
        return False

    async def log_out(self, provider: str, dialog: Dialog) -> None:
        """Revoke what the server issued. The provider's stored key is forgotten afterwards."""
        return


class FindAccounts(Question[list[tuple[str, SignIn]]]):
    """Asked by `login` and `logout`. Listeners return named sign-ins that are not a provider's."""


class Registered(Struct, frozen=True):
    """Wires and sign-ins are made at first use, so that their imports can wait until then."""

    providers: dict[str, Provider] = field(default_factory=dict)
    wires: dict[str, "MakeWire"] = field(default_factory=dict)
    sign_ins: dict[str, Callable[[], SignIn]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    """For each sign-in that needs only a browser, the words on the editor's button."""


class _FindRegistered:
    """Each listener returns the `Registered` that its row adds, which is always the same."""


def registered(ctx: Context) -> Registered:
    """The providers, wires and sign-ins that the rows of this scope and its parents have added.

    Callers share the result, and must not change it.
    """
    return _combined(tuple([hook.function for hook in ctx.scope.hooks_for(_FindRegistered)]))


@lru_cache(maxsize=8)  # each step asks a dozen times
def _combined(listeners: tuple[Callable[[_FindRegistered], Registered], ...]) -> Registered:
    found = Registered()
    for listener in listeners:
        added = listener(_FindRegistered())
        for table in Registered.__struct_fields__:
            getattr(found, table).update(getattr(added, table))
    return found


def add_provider(ctx: Context, name: str, provider: Provider) -> None:
    ctx.on(_FindRegistered)(lambda _: Registered(providers={name: provider}))


def add_wire(ctx: Context, name: str, make: "MakeWire") -> None:
    ctx.on(_FindRegistered)(lambda _: Registered(wires={name: make}))


def add_sign_in(ctx: Context, name: str, make: Callable[[], SignIn], label: str = "") -> None:
    if not callable(make):
        raise Failure("give `add_sign_in` a class or a function that makes the sign-in.")
    ctx.on(_FindRegistered)(lambda _: Registered(sign_ins={name: make}, labels={name: label}))
