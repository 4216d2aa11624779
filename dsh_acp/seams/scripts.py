"""Running Python that a model wrote, with no way out but the functions it is given."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from dsh_acp.seams.tools import Result

Function = Callable[..., Awaitable[object]]


class Scripts(Protocol):
    @property
    def dialect(self) -> str:
        """A text that tells the model how this Python differs from the usual one."""

    async def run(self, code: str, functions: Mapping[str, Function]) -> Result:
        """What the code printed, and its last value. No call of a function outlives this."""
