"""A call's result as data, for the program or workflow that made the call."""

from dsh_acp.lib.secrets import redact
from dsh_acp.lib.secrets.events import masked
from dsh_acp.seams.tools import Result, ToolError


async def data_of(result: Result) -> tuple[object, str]:
    """The data, with secrets masked, and whatever else the result says to the model."""
    text = redact(result.text)
    if result.whole is None:
        return text, ""
    shown = redact(result.whole.shown)
    if shown not in text:
        # The data would get around a hook that censors results.
        raise RuntimeError(f"A hook or a plugin replaced this result, with:\n{text}")
    try:
        return masked(await result.whole.load()), text.replace(shown, "", 1).strip()
    except (ToolError, OSError) as error:
        raise RuntimeError(redact(str(error))) from None
