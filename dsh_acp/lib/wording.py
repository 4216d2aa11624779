"""Keeping lists and quotations short, and saying that they were cut."""

from collections.abc import Sequence


def capped(items: Sequence[str], limit: int) -> list[str]:
    """The first items, and then one such as "and 3 more"."""
    if len(items) <= limit:
        return list(items)
    return [*items[:limit], f"and {len(items) - limit:,} more"]


def listed(items: Sequence[str], limit: int) -> str:
    """The items as a list in a sentence, such as "a, b and 3 more"."""
    shown = capped(items, limit)
    if len(items) <= limit:
        return ", ".join(shown)
    return f"{', '.join(shown[:-1])} {shown[-1]}"


def shortened(text: str, limit: int) -> str:
    """The text on one line of at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def in_bytes(size: int) -> str:
    """A size for people, such as "12 KB" or "1.5 GB"."""
    if size < 2**20:
        return f"{-(-size // 2**10)} KB"
    return f"{size / 2**20:.0f} MB" if size < 2**30 else f"{size / 2**30:.1f} GB"
