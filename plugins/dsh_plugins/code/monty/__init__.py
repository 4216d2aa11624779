"""Runs scripts in Monty, a Python interpreter that has no access to the machine."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.scripts import Function, Scripts
from dsh_acp.seams.tools import Result

provides = (Scripts,)


class Settings(Table, frozen=True):
    seconds: Annotated[float, Meta(gt=0)] = 60
    """Of computing. Time spent waiting for a function does not count."""
    megabytes: Annotated[int, Meta(ge=1)] = 512


class Monty(Scripts):
    dialect = (
        "It runs in Monty, which has top-level await but no files, network or packages, no "
        "generators, `del` or subclasses of built-in types. Modules: "
        "asyncio, json, re, math, datetime, collections, itertools, functools, dataclasses, csv."
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def run(self, code: str, functions: Mapping[str, Function]) -> Result:
        from dsh_plugins.code.monty.runner import run

        return await run(code, functions, self._settings.seconds, self._settings.megabytes)


def apply(ctx: Context, settings: Settings) -> None:
    ctx.provide(Scripts, Monty(settings))
