"""The page's Trajectory: a session's log on a timeline."""

from dsh_acp.kernel import Context
from dsh_acp.seams.web import add_to_page


def apply(ctx: Context) -> None:
    add_to_page(ctx, __file__)
