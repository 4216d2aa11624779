"""Errors whose message is written for the user."""

import difflib
import traceback
from collections.abc import Iterable
from pathlib import Path


class Failure(Exception):
    """Something expected went wrong. The message says what to do, and needs no traceback."""

    @staticmethod
    def of(error: BaseException) -> "Failure":
        """The failure behind any error, unwrapped from the groups that task groups put it in."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return error
        unexpected = Failure(f"{type(error).__name__}: {error}{_place_in_plugin(error)}")
        unexpected.__cause__ = error
        return unexpected


class ConfigError(Failure):
    """A config file or a row of it cannot be used."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or "" if nothing known is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""


def _place_in_plugin(error: BaseException) -> str:
    """The last line that the error passed in a plugin file of the user's, or "" if none."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if "__source__" in frame.f_globals:
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return place
