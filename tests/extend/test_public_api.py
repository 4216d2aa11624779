"""What was released keeps working: every public name, with its parameters in their order.

`make public-api` records additions. It drops no name, and refuses while one is broken.
"""

from pathlib import Path
from typing import Literal

import pytest

from harness.public_api import broken, describe, public_api, still_offered

RELEASED = Path(__file__).parents[1] / "fixtures/public-api.txt"


def released():
    lines = map(str.split, RELEASED.read_text().splitlines())
    return {name: parameters for name, *parameters in lines}


def test_nothing_released_is_removed_renamed_or_reordered():
    names = released()
    assert names and not broken(names, still_offered(names))


@pytest.mark.parametrize(
    "name",
    [
        "seams.peer.MAX_LINE_BYTES",
        "seams.peer.Handler",
        "seams.peer.Peer.withdraws",
        "seams.events.ToolKind|read",
        "seams.messages.Part|Image",
        "seams.shell.parse",
    ],
)
def test_constants_aliases_attributes_and_packages_are_listed(name):
    assert name in public_api()


def test_a_name_or_a_module_that_is_gone_is_noticed():
    names = {"seams.peer.Peer": [], "seams.peer.Gone": [], "seams.gone.Peer": []}
    assert broken(names, still_offered(names)) == ["seams.peer.Gone", "seams.gone.Peer"]


class Before:
    limit = 1

    def __init__(self, text, size):
        self.text, self.size = text, size

    def cut(self, start, end): ...


class After:
    def __init__(self, size, text):
        self.text = text

    def cut(self, start, end, step=1): ...


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (Before, After, ["it.__init__", "it.limit", "it.size"]),
        (Literal["a", "b"], Literal["c", "a"], ["it|b"]),
        (int | str, int | None, ["it|str"]),
    ],
)
def test_losses_are_noticed_and_additions_are_not(before, after, lost):
    assert broken(dict(describe("it", before)), dict(describe("it", after))) == lost


def record():
    names = released()
    now = still_offered(names)
    if lost := broken(names, now):
        raise SystemExit(f"These were released, so restore them first: {', '.join(lost)}")
    api = {name: now[name] for name in names} | public_api()
    RELEASED.write_text("".join(" ".join([name, *api[name]]) + "\n" for name in sorted(api)))


if __name__ == "__main__":
    record()
