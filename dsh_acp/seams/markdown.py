"""Putting text into Markdown so that it stays text."""

import re


def block(text: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code(text: str) -> str:
    text = " ".join(text.splitlines())
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def name(text: str) -> str:
    """A path in a title: as it is, unless Markdown would change it, as it would `__init__.py`."""
    return code(text) if re.search(r"[*`\[<\\&~$\n]|(?<![^\W_])_", text) else text


def escaped(text: str) -> str:
    """A sentence within a line, which should read as prose and not as code."""
    return re.sub(r"[*`\[<\\&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
