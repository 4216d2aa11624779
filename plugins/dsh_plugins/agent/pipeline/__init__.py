"""The table of a session's tools. Every call to one goes through `calls`."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from dsh_acp.kernel import Context, Registry, Table, did_you_mean
from dsh_acp.seams.events import Notice, PrefixSet, ToolKind
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Batch, Call, F, Intent, Result, Tool, Tools
from dsh_plugins.agent.pipeline.calls import OrderedBatch, Prepared, UnderWay, carry_out
from dsh_plugins.agent.pipeline.functions import tool_from

needs = (Session,)
provides = (Tools,)


class Settings(Table, frozen=True):
    tools: tuple[str, ...] | None = None
    """The only tools that the session has. `*` stands for anything."""


class ToolTable(Tools):
    def __init__(self, ctx: Context, settings: Settings) -> None:
        self._ctx, self._listed = ctx, settings.tools
        self._known: set[str] = set()
        self._tools: Registry[Tool] = Registry()
        self._under_way: UnderWay = {}

    @property
    def offered(self) -> Mapping[str, Tool]:
        return self._tools

    def add(
        self, ctx: Context, *, kind: ToolKind = "other", title: str = "", effect: str = ""
    ) -> Callable[[F], F]:
        if not isinstance(ctx, Context):
            raise TypeError("call `add` with the context: `@ctx[Tools].add(ctx)`")

        def decorate(function: F) -> F:
            self.register(ctx, tool_from(function, kind, title, effect))
            return function

        return decorate

    def register(self, ctx: Context, tool: Tool) -> None:
        self._known.add(tool.name)
        if self._listed is None or any(fnmatchcase(tool.name, name) for name in self._listed):
            self._tools.add(ctx, tool.name, tool)

    def name_unknown_tools(self, _: PrefixSet) -> None:
        for name in self._listed or ():
            if not any(fnmatchcase(known, name) for known in self._known):
                text = f"`tools` lists `{name}`, which no running plugin provides."
                self._ctx[Session].append(Notice(text + did_you_mean(name, self._known), "warning"))

    def batch(self) -> Batch:
        return OrderedBatch(self._ctx, self._tools, self._under_way)

    def stop(self, call_id: str) -> bool:
        if scope := self._under_way.get(call_id):
            scope.cancel()
        return scope is not None

    async def perform(self, call: Call, kind: ToolKind, intent: Intent) -> Result:
        return await carry_out(self._ctx, Prepared(call, kind, intent), self._under_way)


def apply(ctx: Context, settings: Settings) -> None:
    table = ToolTable(ctx, settings)
    ctx.provide(Tools, table)
    ctx.on(PrefixSet)(table.name_unknown_tools)
