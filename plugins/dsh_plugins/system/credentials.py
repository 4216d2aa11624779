"""Keeps keys and the picked model in `credentials.json`, which only its owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import conceal
from dsh_acp.lib.storage import locked, save
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials, Pick, variable

needs = (Home,)
provides = (Credentials,)

FORMAT = 1


class Stored(Struct):
    version: int
    keys: dict[str, str] = field(default_factory=dict)
    picked: Pick | None = None


class CredentialFile(Credentials):
    def __init__(self, path: Path) -> None:
        self._path = path

    def key(self, provider: str) -> str:
        return os.environ.get(variable(provider), "").strip() or self._read().keys.get(provider, "")

    def names(self) -> list[str]:
        return list(self._read().keys)

    def picked(self) -> Pick | None:
        return self._read().picked

    def store(self, provider: str, key: str) -> None:
        with self._changing() as stored:
            stored.keys[provider] = key.strip()

    def pick(self, pick: Pick) -> None:
        with self._changing() as stored:
            stored.picked = pick

    def forget(self, provider: str | None = None) -> None:
        if provider is None:  # without reading it, so that this also cures a damaged file
            self._path.unlink(missing_ok=True)
            return
        with self._changing() as stored:
            stored.keys.pop(provider, None)
            if stored.picked and stored.picked.model.startswith(f"{provider}/"):
                stored.picked = None

    def _read(self) -> Stored:
        try:
            stored = msgspec.json.decode(self._path.read_text("utf-8-sig"), type=Stored)
        except FileNotFoundError:
            return Stored(FORMAT)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise Failure(
                f"Cannot read {self._path}: {error}. Fix or delete it, then run `dsh-acp login`."
            ) from None
        if stored.version > FORMAT:
            raise Failure(f"{self._path} was written by a newer dsh-acp. Upgrade this one.")
        stored.keys = {provider: key.strip() for provider, key in stored.keys.items()}
        for provider, key in stored.keys.items():
            conceal(variable(provider), key)
        return stored

    @contextmanager
    def _changing(self) -> Iterator[Stored]:
        with locked(self._path.with_suffix(".lock")):
            stored = self._read()
            yield stored
            save(self._path, msgspec.json.format(msgspec.json.encode(stored)))


def apply(ctx: Context) -> None:
    ctx.provide(Credentials, CredentialFile(ctx[Home].config / "credentials.json"))
