"""The opening of the system prompt. Its text is a setting, so it lives in the preset."""

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.prompt import Prompt

needs = (Prompt,)


class Settings(Table, frozen=True):
    text: str


def apply(ctx: Context, settings: Settings) -> None:
    ctx[Prompt].section(ctx, "persona", settings.text)
