"""Edits of this project's own source, miscopied as models do: the exact result, or a refusal."""

import random
from collections import Counter
from pathlib import Path

import pytest

from dsh_acp.seams.tools import ToolError
from dsh_plugins.tools.files import matching, patch

ROOT = Path(__file__).parents[2]
SOURCES = [
    *sorted(ROOT.glob("dsh_acp/seams/*.py")),
    *sorted(ROOT.glob("plugins/dsh_plugins/web/page/static/*.js")),
]
# Each would mean something else if its quotes or its number were touched.
NEW_LINES = ["log(x)", "200: fine,", 'where("user")', "putchar('b')", "7\tcolumn", 'a = "it\'s"']


def indent_of(line):
    return line[: len(line) - len(line.lstrip())]


def an_edit(rng, lines):
    """Where it begins, the old lines, and the new ones, each with whether it is copied."""
    while True:
        start = rng.randrange(len(lines))
        old = lines[start : start + rng.randint(1, 5)]
        if old[0].strip() and old[-1].strip():
            break
    new = [(line, True) for line in old]
    at = rng.choice([n for n, line in enumerate(old) if line.strip()])
    depth = max(0, len(indent_of(old[at])) + rng.choice([0, 0, 4, -4]))
    added = (" " * depth + rng.choice(NEW_LINES), False)
    match rng.choice(["insert", "replace", "extend"]):
        case "insert":
            new.insert(at + 1, added)
        case "replace":
            new[at] = (indent_of(old[at]) + added[0].strip(), False)
        case "extend":
            new[at] = (f"{old[at]} + 1", True)
    return start, old, new


def miscopied(rng, start, old, new, is_patch):
    """One slip in the indentation and one in the text, made alike on both sides."""
    shift = min(len(indent_of(line)) for line in [*old, *(line for line, _ in new)] if line.strip())
    indenting = rng.choice(["right", "shifted", "halved", "tabs", "from the first word"])
    shows_a_step = any("  " in indent_of(line) for line in old[1:] or old)
    if indenting in ("halved", "tabs") and not shows_a_step:
        indenting = "right"  # the old lines would not show the slip, so it would be what was asked
    slip = rng.choice(["none", "quotes", "trailing space", "numbers"])

    def copy(index, line, is_copied):
        indent, words = indent_of(line), line.strip()
        if indenting == "shifted":
            indent = indent[shift:]
        elif indenting == "halved":
            indent = indent.replace("  ", " ")
        elif indenting == "tabs":
            indent = indent.replace("  ", "\t")
        elif indenting == "from the first word" and index == 0:
            indent = ""
        if is_copied and slip == "quotes":
            words = words.replace('"', "'")
        if is_copied and slip == "trailing space":
            words += " "
        return indent + words if line.strip() else ""

    old = [copy(index, line, True) for index, line in enumerate(old)]
    if slip == "numbers" and not is_patch:
        old = [f"{number}\t{line}" for number, line in enumerate(old, start + 1)]
    return old, [copy(index, *line) for index, line in enumerate(new)]


def as_an_edit(source, old, new):
    return matching.replace(source.encode(), "\n".join(old), "\n".join(new), False)


def as_a_patch(source, old, new):
    return patch.apply(source.encode(), [patch.Hunk(old=old, new=new)])


@pytest.mark.parametrize("change", [as_an_edit, as_a_patch])
def test_a_miscopied_edit_gives_the_exact_result_or_is_refused(change):
    rng, outcomes = random.Random(30), Counter()
    sources = [path.read_text() for path in SOURCES]
    for _ in range(1500):
        source = rng.choice(sources)
        lines = source.split("\n")
        start, old, new = an_edit(rng, lines)
        meant = "\n".join([*lines[:start], *(line for line, _ in new), *lines[start + len(old) :]])
        copied_old, copied_new = miscopied(rng, start, old, new, change is as_a_patch)
        try:
            result, was_exact = change(source, copied_old, copied_new)
        except ToolError:
            outcomes["refused"] += 1
            continue
        if not was_exact:  # text that stands in the file as it is gets no tolerance
            assert result.decode() == meant, (old, copied_old, copied_new)
            outcomes["made"] += 1
    assert outcomes["made"] > 300 and outcomes["refused"] > 0
