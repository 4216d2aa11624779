"""`/plugins` and `/reload`."""

from dsh_acp.kernel import Context, Failure, Row
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.markdown import block
from dsh_acp.seams.sessions import Sessions

needs = (Commands, Sessions)


def _is_the_users(row: Row) -> bool:
    return not str(row.use).startswith(("dsh_plugins.", "dsh_acp."))


def apply(ctx: Context) -> None:
    scope, sessions = ctx.scope, ctx[Sessions]

    @ctx[Commands].add(ctx)
    async def plugins(_: str) -> str:
        """Show which plugins are running, and the order of their middleware"""
        points = sorted(scope.middleware().items())
        order = "\n".join(f"{point:14} {' → '.join(rows)}" for point, rows in points)
        heading = "The middleware at each point, from the outermost in:"
        parts = ["All rows:", block(scope.describe()), heading, block(order)]
        if own := scope.describe(only=_is_the_users):
            parts[:0] = ["Your own rows:", block(own)]
        return "\n\n".join(parts)

    # A command runs while the loop claims its input, which is between two steps.
    @ctx[Commands].add(ctx)
    async def reload(_: str) -> str:
        """Apply edited config and plugin files"""
        before = {id: mount.ctx for id, mount in scope.mounts.items() if mount.ctx}
        try:
            tree = sessions.tree(scope)
            await sessions.reload(scope)
        except Failure as failure:
            return f"Nothing was reloaded.\n\n{block(str(failure))}"
        after = {id: mount.ctx for id, mount in scope.mounts.items() if mount.ctx}
        running = {id: m.row for id, m in scope.parent.mounts.items()} if scope.parent else {}
        wanted = {row.id: row for row in tree.rows_in("process") if row.enabled}
        changes = {
            "Started": [id for id in after if id not in before],
            "Restarted": [id for id in after if before.get(id) not in (None, after[id])],
            "Stopped": [id for id in before if id not in after],
            "Shared by all sessions, so waiting for the agent's next start": [
                id for id in running | wanted if running.get(id) != wanted.get(id)
            ],
        }
        lines = [f"{what}: {', '.join(ids)}." for what, ids in changes.items() if ids]
        problems = [block("\n".join(scope.problems()))] if scope.problems() else []
        return "\n\n".join([*(lines or ["Nothing changed."]), *problems])
