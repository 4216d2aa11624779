"""A program: from `[base_url, model]` on standard input to that model's traits, as JSON."""

import json
import sys
from datetime import UTC, datetime
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice, TieredPrices

_RATES = {
    "input": "input_mtok",
    "cached": "cache_read_mtok",
    "output": "output_mtok",
    "cache_write": "cache_write_mtok",
}


def traits(url: str, model: str) -> dict[str, Any]:
    try:
        _, found = get_snapshot().find_provider_model(model, None, None, url)
    except LookupError:
        # Vertex puts the maker before the id.
        return traits(url, model.partition("/")[2]) if "/" in model else {}
    prices = found.get_prices(datetime.now(UTC))
    return {"context_window": found.context_window or None, "price": _price(prices, above=-1)}


def _price(prices: ModelPrice, above: int) -> dict[str, Any] | None:
    """The price of a request with more than `above` input tokens, with the dearer tiers inside."""
    price: dict[str, Any] = {}
    later_tiers = []
    for ours, theirs in _RATES.items():
        rate = getattr(prices, theirs, None)
        if isinstance(rate, TieredPrices):
            later_tiers += [tier.start for tier in rate.tiers if tier.start > above]
            reached = [tier.price for tier in rate.tiers if tier.start <= above]
            rate = reached[-1] if reached else rate.base
        if rate is not None:
            price[ours] = float(rate)
    if "input" not in price or "output" not in price:
        return None
    price.setdefault("cached", price["input"])
    if later_tiers:
        price["long_context"] = min(later_tiers)
        price["long"] = _price(prices, min(later_tiers))
    return price


if __name__ == "__main__":
    json.dump(traits(*json.load(sys.stdin.buffer)), sys.stdout)
