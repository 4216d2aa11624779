"""The agent's to-do list, which editors show as the plan."""

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Todo, TodosWritten
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Tools

needs = (Tools, Session)


def apply(ctx: Context) -> None:
    @ctx[Tools].add(ctx, kind="think", title="Update the plan")
    async def todo_write(todos: list[Todo]) -> str:
        """Replace the to-do list that the user sees. Use it for work of three steps or more."""
        ctx[Session].append(TodosWritten(tuple(todos)))
        return "Saved."
