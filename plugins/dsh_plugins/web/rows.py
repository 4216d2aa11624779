"""The page's Plugins panel: the rows of a session, and the services that join them."""

from dsh_acp.kernel import Context, Scope
from dsh_acp.seams.data import Json
from dsh_acp.seams.web import add_to_page, scope_of


def rows_in(scope: Scope) -> list[Json]:
    rows = []
    for id, mount in scope.mounts.items():
        plugin, needs = mount.plugin, []
        for key, provider in zip((*plugin.needs, *plugin.wants), mount.providers(), strict=True):
            row = provider.name if provider else None
            needs.append({"service": key.__name__, "row": row, "optional": key not in plugin.needs})
        provides = mount.ctx.services if mount.ctx else plugin.provides
        rows.append(
            {
                "id": id,
                "scope": mount.row.scope,
                "state": mount.state,
                "problem": mount.problem,
                "provides": [key.__name__ for key in provides],
                "needs": needs,
            }
        )
    return [*rows, *(rows_in(scope.parent) if scope.parent else ())]


def apply(ctx: Context) -> None:
    async def rows(asked: Json) -> list[Json]:
        found = rows_in(scope_of(ctx, asked.get("session")) or ctx.scope)
        uses = {row["id"]: {need["row"] for need in row["needs"]} for row in found}
        return [row | {"users": [id for id in uses if row["id"] in uses[id]]} for row in found]

    add_to_page(ctx, __file__, rows)
