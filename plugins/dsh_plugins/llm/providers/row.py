"""A provider that is all data: the row's settings are those of a `[providers.NAME]` table."""

from dsh_acp.kernel import Context
from dsh_acp.seams.providers import Provider, add_provider


class Settings(Provider, frozen=True, kw_only=True):
    name: str
    shadowable: bool = False
    """Whether a user's table of this name with another `base_url` is a provider of their own.

    Their config may be older than this row, and must keep its meaning.
    """


def apply(ctx: Context, settings: Settings) -> None:
    add_provider(ctx, settings.name, settings)
