"""Gets an answer that fits a JSON Schema, for `run --output-schema` and the SDK."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dsh_acp.kernel import Failure

T = TypeVar("T")

MAX_CORRECTIONS = 2


class Misfit(Failure):
    """The model's answer never fitted the schema."""


async def ask_for_json(
    ask: Callable[[str], Awaitable[str]], prompt: str, schema: object, parse: Callable[[str], T]
) -> T:
    """`ask` runs a turn and gives its answer. `parse` raises `ValueError` for a misfit."""
    demand = f"Make your last message only JSON that fits this schema: {json.dumps(schema)}"
    if prompt.lstrip().startswith(("/", "!")):  # a command would take more words for its own
        await ask(prompt)
        prompt = "Give the result."
    prompt = f"{prompt}\n\n{demand}"
    for _ in range(1 + MAX_CORRECTIONS):
        words = await ask(prompt)
        fenced = re.search(r"^```\w*\n(.*)^```", words, re.DOTALL | re.MULTILINE)
        try:
            return parse(fenced[1] if fenced else words)
        except ValueError as error:
            problem = str(error)
        prompt = f"That does not fit the schema. Answer again, with only the JSON.\n\n{problem}"
    raise Misfit(problem)
