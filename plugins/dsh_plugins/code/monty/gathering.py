"""`gather(return_exceptions=True)`, which models often write and Monty lacks.

Monty's modules cannot be patched, so such a call is pointed at a function of our own.
"""

import ast

PRELUDE = """
import asyncio

async def _settle(awaitable):
    try:
        return await awaitable
    except Exception as error:
        return error

def _gather(*awaitables, return_exceptions=False):
    if return_exceptions:
        return asyncio.gather(*[_settle(each) for each in awaitables])
    return asyncio.gather(*awaitables)
"""


def rewritten(code: str) -> str:
    """The code with `gather(…, return_exceptions=True)` replaced. Every line keeps its number."""
    if "return_exceptions" not in code:
        return code
    try:
        calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code  # Monty will say what is wrong
    lines = code.encode().splitlines(keepends=True)
    for call in sorted(calls, key=lambda call: call.col_offset, reverse=True):
        name = call.func
        if not any(keyword.arg == "return_exceptions" for keyword in call.keywords):
            continue
        if ast.unparse(name) in ("asyncio.gather", "gather") and name.lineno == name.end_lineno:
            line = lines[name.lineno - 1]
            lines[name.lineno - 1] = (
                line[: name.col_offset] + b"_gather" + line[name.end_col_offset :]
            )
    return b"".join(lines).decode()
