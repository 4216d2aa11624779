"""What a login leaves behind, and the providers that one can log in to.

Both are read when they are asked, so a login in another process takes effect at once.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from dsh_acp.seams.data import Data


def variable(provider: str, suffix: str = "API_KEY") -> str:
    """The name of one of a provider's environment variables."""
    return re.sub(r"\W", "_", f"{provider}_{suffix}").upper()


def tokens_of(name: str) -> str:
    """The name under which OAuth tokens are stored, as one key, so that any store can hold them."""
    return f"{name}:oauth"


class Pick(Data, frozen=True):
    """The model that the user picked at login. Config and the environment override it."""

    model: str
    """As `provider/id`."""
    base_url: str = ""
    """Where its server is, if not at the provider's usual address."""


class Credentials(Protocol):
    """The user's keys. Each method raises `Failure` if their file is damaged or read-only."""

    def key(self, provider: str) -> str:
        """A provider's key from the environment, or else the stored one, or else ""."""

    @abstractmethod
    def names(self) -> Sequence[str]:
        """The names of the stored keys, from which `logout` finds the tokens to revoke."""

    def picked(self) -> Pick | None: ...

    def store(self, provider: str, key: str) -> None: ...

    def pick(self, pick: Pick) -> None: ...

    def forget(self, provider: str | None = None) -> None:
        """Drop a provider's stored key and picked model, or those of all providers."""


class ProviderInfo(Struct, frozen=True):
    name: str
    base_url: str
    needs_key: bool
    local: bool
    default_model: str
    """Its id without the provider, or "" if the server has to be asked."""
    sign_in: str = ""
    """The name of its sign-in, if it has one."""


class Providers(Protocol):
    def known(self) -> Sequence[ProviderInfo]:
        """The built-in providers and the user's own, in order of preference."""

    async def models(self, provider: str, *, key: str = "", base_url: str = "") -> list[str]:
        """Ask a server for its models' ids, with this key and address in place of the usual ones.

        Raises `ModelError`, whose `status` is 401 or 403 if the key was refused.
        """
