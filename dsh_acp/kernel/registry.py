"""A table that plugins add to: tools, commands, prompt sections."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from dsh_acp.kernel.context import Context

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Entries leave with the plugin that added them.

    They are in row order, however often plugins restart, and a later row shadows an earlier one's
    entry of the same name.
    """

    def __init__(self) -> None:
        self._entries: dict[object, tuple[Context, str, T]] = {}
        self._visible: dict[str, T] | None = None

    def add(self, ctx: Context, name: str, value: T) -> None:
        ticket = object()
        self._entries[ticket] = (ctx, name, value)
        self._visible = None

        def remove() -> None:
            del self._entries[ticket]
            self._visible = None

        ctx.effect(remove)

    def __getitem__(self, name: str) -> T:
        return self._table()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table())

    def __len__(self) -> int:
        return len(self._table())

    def _table(self) -> dict[str, T]:
        if self._visible is None:
            entries = sorted(self._entries.values(), key=lambda entry: entry[0].rank)
            self._visible = {name: value for _, name, value in entries}
        return self._visible
