"""The start of the system prompt: who the agent is, and its rules. Both live in the preset."""

from dsh_acp.kernel import Context, Table
from dsh_acp.seams.prompt import Prompt

needs = (Prompt,)


class Settings(Table, frozen=True):
    text: str
    rules: str = ""


def apply(ctx: Context, settings: Settings) -> None:
    text, rules = settings.text.strip(), settings.rules.strip()
    gap = "\n\n" if "\n" in rules else " "  # a list is a paragraph of its own
    ctx[Prompt].section(ctx, "persona", f"{text}{gap}{rules}")
