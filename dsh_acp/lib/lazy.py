"""A stand-in for a service whose code is loaded at first use, and not at the start."""

from collections.abc import Callable
from functools import cache
from typing import Any


class Lazy:
    def __init__(self, make: Callable[[], object]) -> None:
        self._service = cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._service(), name)
