"""Summaries of test scores."""


def median(scores: list[float]) -> float:
    ordered = sorted(scores)
    middle = len(ordered) // 2
    return ordered[middle]
