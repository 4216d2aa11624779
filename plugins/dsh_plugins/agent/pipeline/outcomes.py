"""What a tool gives back, with plain words for the mistakes that its author can make."""

import inspect
from collections.abc import Callable
from pathlib import Path

from dsh_acp.seams.data import encode
from dsh_acp.seams.tools import Intent, Result, Tool, ToolError


def checked(intent: object, tool: Tool) -> Intent:
    broken = f"The tool `{tool.name}` is broken:"
    if not isinstance(intent, Intent):
        gave = type(intent).__name__
        raise ToolError(f"{broken} it returned {gave}, where `-> Intent` promises an `Intent`.")
    if not callable(intent.run):
        if inspect.iscoroutine(intent.run):
            intent.run.close()
        raise ToolError(f"{broken} give its `Intent` the function `run`, and do not call it.")
    if not all(isinstance(path, Path) and path.is_absolute() for path in intent.writes):
        raise ToolError(f"{broken} `writes` takes absolute `Path`s, as `ctx[Session].path` gives.")
    return intent


async def outcome_of(run: Callable[[], object]) -> Result:
    """`run` may be async or not, and may give a result, text, or what JSON can hold."""
    outcome = run()
    if inspect.isawaitable(outcome):
        outcome = await outcome
    if isinstance(outcome, Result):
        return outcome
    if isinstance(outcome, str):
        return Result.of(outcome)
    if isinstance(outcome, Intent):
        raise ToolError(
            "The tool is broken: it returned an `Intent`, so its function needs `-> Intent`."
        )
    if hasattr(outcome, "model_dump"):
        outcome = outcome.model_dump(mode="json")
    try:
        return Result.of(encode(outcome).decode())
    except TypeError:
        raise ToolError(
            f"The tool is broken: it returned {type(outcome).__name__}. Return text, a `Result`, "
            "or what JSON can hold."
        ) from None
