"""Comparing and merging lines, and following a session's hunks among others' edits."""

import random

import pytest

from dsh_acp.lib import merging
from dsh_plugins.changes.record.hunks import Tracker


def lines(text):
    return tuple(f"{word}\n".encode() if word != "_" else b"\n" for word in text.split())


def merged(base, ours, theirs):
    edits = merging.edits_between(lines(base), lines(ours))
    result, conflicts = merging.merge(lines(base), edits, lines(theirs))
    return " ".join(line.decode().strip() or "_" for line in result), len(conflicts)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "result", "conflicts"),
    [
        ("a b c", "a B c", "a b C", "a B C", 0),
        ("a b c", "a B c", "a X c", "a X c", 1),
        ("a b c", "a B c", "A B C", "A B C", 0),
        ("a b", "a x b", "a y b", "a y x b", 0),
        ("a b", "a x z b", "a y z b", "a y z b", 1),
        ("a b c d", "a b x c d", "a d", "a d", 1),
        ("a b c", "a c", "a B c", "a B c", 1),
        ("a _ b", "a _ _ b", "a _ _ b", "a _ _ b", 0),
    ],
)
def test_only_edits_of_the_same_lines_conflict(base, ours, theirs, result, conflicts):
    assert merged(base, ours, theirs) == (result, conflicts)


def test_a_last_line_without_an_ending_is_not_joined_to_the_next():
    assert merging.joined([b"a\r\n", b"b", b"c"]) == b"a\r\nb\r\nc"


def follow(*versions):
    """The versions after the first are ours if they begin with `>`."""
    tracker = Tracker()
    for version in versions:
        tracker.move_to(lines(version.lstrip(">")), "Go" if version.startswith(">") else None)
    return tracker.hunks


def test_a_hunk_that_the_user_rejects_is_gone():
    assert follow("a b c", "> a B c", "a b C") == []
    assert follow("a b c", "> a c", "a b c") == []
    assert follow("x", "> x x", "x") == []


def test_a_function_put_before_ours_is_no_conflict_though_both_begin_alike():
    [hunk] = follow("f", "> f _ g", "f _ h _ g")
    assert (hunk.line, hunk.new, hunk.shared) == (4, lines("_ g"), False)


@pytest.mark.parametrize("seed", range(5))
def test_among_repeated_lines_edits_and_hunks_still_add_up(seed):
    chance = random.Random(seed)

    def changed(old):
        new = list(old)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randint(0, 2)] = chance.choices(
                lines("a b _"), k=chance.randint(0, 2)
            )
        return tuple(new)

    for _ in range(300):
        first = version = tuple(chance.choices(lines("a b _"), k=chance.randint(0, 10)))
        tracker = Tracker()
        tracker.move_to(first, None)
        for _ in range(4):
            old, version = version, changed(version)
            assert merging.applied(old, merging.edits_between(old, version)) == version
            tracker.move_to(version, "Go")
        assert merging.without(version, tracker.hunks) == first
        assert merging.merge(first, merging.as_edits(tracker.hunks), first) == (version, [])
        assert merging.merge(first, merging.edits_between(first, version), version) == (version, [])
        tracker.move_to(last := changed(version), None)
        assert all(last[hunk.start : hunk.end] == hunk.new for hunk in tracker.hunks)
