"""Errors whose message is written for the user."""

import difflib
from collections.abc import Iterable


class Failure(Exception):
    """Something expected went wrong. The message says what to do, and needs no traceback."""

    @staticmethod
    def of(error: BaseException) -> "Failure":
        """The failure behind any error, unwrapped from the groups that task groups put it in."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return error
        unexpected = Failure(f"{type(error).__name__}: {error}")
        unexpected.__cause__ = error
        return unexpected


class ConfigError(Failure):
    """A config file or a row of it cannot be used."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or "" if nothing known is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""
