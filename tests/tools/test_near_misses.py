"""A text that is not quite the file's changes the place meant, or nothing."""

from collections import Counter

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dsh_acp.seams.tools import ToolError
from dsh_plugins.tools.files import matching, patch

NESTED = "def f():\n    if a:\n        b()\n    c()\n"
OPEN, CLOSE = "\u201c", "\u201d"


def edited(before, old, new):
    return matching.replace(before.encode(), old, new, False)[0].decode()


def patched(before, hunks):
    [section] = patch.parse(f"*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch")
    return patch.apply(before.encode(), section.hunks)[0].decode()


TOLERATED = {
    "too little indentation": (
        (NESTED, "if a:\n    b()", "if a:\n    for x in y:\n        b()\nd()"),
        "def f():\n    if a:\n        for x in y:\n            b()\n    d()\n    c()\n",
    ),
    "two spaces for four": (
        (NESTED, "  if a:\n    b()\n", "  if a:\n    if z:\n      b()\n"),
        "def f():\n    if a:\n        if z:\n            b()\n    c()\n",
    ),
    "spaces for tabs": (
        ("{\n\ta()\n}\n", "{\n    a()", "{\n    if b {\n        a()\n    }"),
        "{\n\tif b {\n\t\ta()\n\t}\n}\n",
    ),
    "a copy that starts at the first word": (
        (NESTED, "if a: \n        b()", "if z:\n        b()\n    d()"),
        "def f():\n    if z:\n        b()\n    d()\n    c()\n",
    ),
    "a copy that starts inside a line": (
        ("x = f(a,  \n      b)\n", "f(a,\n      b", "g(a,\n      c"),
        "x = g(a,\n      c)\n",
    ),
    "trailing space stays on other lines": (
        ("a  \nb\t\nc\n", "a\nb\nc", "a\nb\nC"),
        "a  \nb\t\nC\n",
    ),
    "a trailing space that only the copy has": (
        ("a\na\na\n", "a \na \na ", "a \nb \na \na "),
        "a\nb\na\na\n",
    ),
    "a deleted line": (("a\n\tb\n\tc\n", "  b\n", ""), "a\n\tc\n"),
    "line numbers": (
        (NESTED, "2\t    if a:\n3\t        b()", "2\t    if a:\n3\t        z()"),
        NESTED.replace("b()", "z()"),
    ),
    "line numbers in the old text alone": (
        (NESTED, "     4→    c()", "    z()"),
        NESTED.replace("c()", "z()"),
    ),
    "a number in the code, behind a line number": (
        ("{\n    200: ok,\n", "2\t    200: ok,", "    200: fine,"),
        "{\n    200: fine,\n",
    ),
    "straight quotes for curly": (
        (f"He said {OPEN}yes{CLOSE}.\n", 'said "yes".', 'said "no".'),
        f"He said {OPEN}no{CLOSE}.\n",
    ),
    "single quotes after a formatter": (('f("a")\n', "f('a')", "f('a', 1)"), 'f("a", 1)\n'),
    "a new string in the file's quotes": (
        ('f("a")\n', "f('a')", "f('a')\ng(\"b\")"),
        'f("a")\ng("b")\n',
    ),
    "carriage returns alone": (("a\rb\rc\r", "a\nb", "a\nx\nb"), "a\rx\rb\rc\r"),
    "indentation and CRLF": (("\ta\r\n\tb\r\n", "  a\n  b", "  a\n  c"), "\ta\r\n\tc\r\n"),
}


@pytest.mark.parametrize(("edit", "after"), TOLERATED.values(), ids=TOLERATED)
def test_a_near_miss_is_made_in_the_files_style(edit, after):
    assert edited(*edit) == after


REFUSED = {
    "two places": ("\tx()\n\t\ty()\n\tx()\n", "  x()", "  z()"),
    "the end of a longer name": ("max = 'a'\n", 'x = "a"', 'x = "b"'),
    "an indented line inside another": ("a; x()\n", "    x()", "    y()"),
    "a copy that lost the nesting": (NESTED, "if a:\nb()\nc()", "if a:\nb()\nd()"),
    "a number that is data": ("6\tfoo\n", "5\tfoo", "5\tbar"),
    "quotes that would change the meaning": ('echo "a"\n', "echo 'a'", "echo '$a'"),
    "a depth from the margin or from the line": (
        "    if m:\n        x = 'a'\n",
        'x = "a"',
        'x = "a"\n    log(x)',
    ),
    "a shift or a scale": ("\ta()\n", "  a()", "  if b:\n    a()"),
    "a key that looks like a line number": ("ok,\n", "    200: ok,", "    200: fine,"),
    "numbers that are not the lines'": ("a\nb\n", "7\tb", "7\tc"),
    "a new line that may or may not have a number": ("a\nb\n", "2: b", "404: c"),
    "a name in SQL": ("WHERE a = 'x'\n", 'WHERE a = "x"', 'WHERE "user" = 1'),
    "a string for a rune": ("r := 'a'\n", 'r := "a"', 'r := "bc"'),
    "a character for a string": ('puts("a");\n', "puts('a');", "putchar('b');"),
    "a space that may be meant": ("a\nb\n", "a \nb", "a \nc  "),
    "other words": (NESTED, "if  a:", "if b:"),
}


@pytest.mark.parametrize("edit", REFUSED.values(), ids=REFUSED)
def test_nothing_is_guessed(edit):
    with pytest.raises(ToolError, match="not found"):
        edited(*edit)


TWINS = "def a():\n    x = 1\n    return x\ndef b():\n    x = 1\n    return x\n"
PATCHES = {
    "after its anchor": (
        (TWINS, "@@ def b():\n-    x = 1\n+    x = 2"),
        "def a():\n    x = 1\n    return x\ndef b():\n    x = 2\n    return x\n",
    ),
    "under a heading with a brace below it": (
        ("int a()\n{\n  x;\n}\nint b()\n{\n  x;\n}\n", "@@ int a()\n-  x;\n+  y;"),
        "int a()\n{\n  y;\n}\nint b()\n{\n  x;\n}\n",
    ),
    "twins in order": (
        (TWINS, "@@\n-    x = 1\n+    x = 2\n@@\n-    x = 1\n+    x = 3"),
        "def a():\n    x = 2\n    return x\ndef b():\n    x = 3\n    return x\n",
    ),
    "out of order": (("a\nb\nc\n", "@@\n-c\n+C\n@@\n-a\n+A"), "A\nb\nC\n"),
    "shared context": (("a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C"), "A\nb\nC\n"),
    "at the end": (("x\ny\nx\n", "@@\n-x\n+z\n*** End of File"), "x\ny\nz\n"),
    "appended": (("a\n", "@@\n+b"), "a\nb\n"),
    "into an empty file": (("", "@@\n+b"), "b\n"),
    "no last line feed": (("a\nb", "@@\n b\n+c"), "a\nb\nc"),
    "an unended last line goes": (("a\nb", "@@\n a\n-b"), "a"),
    "a unified header": (("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c"), "a\nc\n"),
    "a bare blank line": (("a\n\nb\n", " a\n\n-b\n+c"), "a\n\nc\n"),
    "a BOM and CRLF": (("\ufeffa\r\nb\r\n", "@@\n-a\n+x\n+y\n b"), "\ufeffx\r\ny\r\nb\r\n"),
}


@pytest.mark.parametrize(("given", "after"), PATCHES.values(), ids=PATCHES)
def test_a_hunk_finds_its_place(given, after):
    assert patched(*given) == after


@pytest.mark.parametrize(
    ("hunks", "said"),
    [
        ("@@\n-    x = 1\n+    x = 2", "fits at line 2 and at line 5"),
        ("@@ def c():\n-    x = 1\n+    x = 2", "no line `def c"),
        ("@@\n-    return xx\n+    pass", "closest place is at line 3"),
        ("@@\n-def a():\n+def c():\n@@\n-def a():\n+def d():", "same lines"),
        ("@@\nx = 1", "must start with"),
    ],
)
def test_a_hunk_without_one_place_is_explained(hunks, said):
    with pytest.raises(ToolError, match=said):
        patched(TWINS, hunks)


@pytest.mark.parametrize(
    ("before", "hunks", "said"),
    [
        ("def a():\n  p\ndef b():\n  q\n", "@@ def a():\n-  q\n+  r", "not under `def a"),
        ("def a():\n  p\ndef ab():\n  q\n", "@@ def a\n-  q\n+  r", "not under `def a"),
        ("## A\np\n# B\nq\n", "@@ ## A\n-q\n+r", "not under `## A"),
        ("[a]\np = 1\n[b]\nq = 1\n", "@@ [a]\n-q = 1\n+q = 2", "not under"),
        ("class A:\n p\nclass B:\n def f():\n  q\n", "@@ class A:\n@@ def f():\n+  r", "no line"),
        ("def a():\n  p\n  q\n  q\n", "@@ def a():\n-  q\n+  r", "fits at line 3 and at line 4"),
        ("a\nb\nc\n", "@@ -1,0 +2,1 @@\n+NEW", "needs the line before or after"),
    ],
)
def test_a_hunk_is_not_put_somewhere_else_than_its_header_says(before, hunks, said):
    with pytest.raises(ToolError, match=said):
        patched(before, hunks)


# A line is a depth and its words. There are few words, so that places look alike.
line = st.tuples(st.integers(0, 3), st.sampled_from(["a()", "b()", "ab()", 'c("s")', "}", ""]))


@st.composite
def near_misses(draw):
    """A file, the model's careless copy of some lines, its new lines, and the file as meant."""
    before, old, after = (draw(st.lists(line, min_size=n, max_size=4)) for n in (0, 1, 0))
    old[0] = (old[0][0], old[0][1] or "a()")
    old[-1] = (old[-1][0], old[-1][1] or "b()")
    new = list(old)
    at = draw(st.integers(0, len(old) - 1))
    new[at : at + draw(st.integers(0, 1))] = [(old[at][0], f"new_{old[at][1]}")]
    if not old[at][1]:
        new[at] = (old[0][0], new[at][1])
    unit, copied_unit = (draw(st.sampled_from(["\t", "  ", "    "])) for _ in range(2))
    shift = draw(st.integers(0, min(depth for depth, _ in old)))
    trailing, quote = draw(st.sampled_from(["", " "])), draw(st.sampled_from("\"'"))
    ending = draw(st.sampled_from(["\n", "\r\n"]))

    def saved(lines):
        return "".join((words and unit * depth + words) + ending for depth, words in lines)

    def copied(lines, end):
        return [
            words and copied_unit * (depth - shift) + words.replace('"', quote) + end
            for depth, words in lines
        ]

    file, meant = saved(before + old + after), saved(before + new + after)
    old_lines, new_lines = copied(old, trailing), copied(new, trailing)
    return file, old_lines, [x.rstrip() if "new_" in x else x for x in new_lines], meant


def as_an_edit(file, old, new):
    # A copy that happens to match exactly somewhere is what the model asked for.
    assume("\n".join(old) not in file.replace("\r", ""))
    return edited(file, "\n".join(old), "\n".join(new))


def with_line_numbers(file, old, new):
    lines, wanted = (matching.fold(side).split("\n") for side in (file, "\n".join(old)))
    first = next(at for at in range(len(lines)) if lines[at : at + len(old)] == wanted) + 1
    return as_an_edit(file, [f"{number}\t{text}" for number, text in enumerate(old, first)], new)


def as_a_patch(file, old, new):
    assume("\n" + "\n".join(old) + "\n" not in "\n" + file.replace("\r", ""))
    return patched(file, "\n".join([*(f"-{text}" for text in old), *(f"+{text}" for text in new)]))


@pytest.mark.parametrize("change", [as_an_edit, with_line_numbers, as_a_patch])
def test_a_near_miss_changes_the_place_meant_or_nothing(change):
    outcomes = Counter()

    @settings(max_examples=200)
    @given(near_misses())
    def check(case):
        file, old, new, meant = case
        try:
            assert change(file, old, new) == meant
        except ToolError:
            outcomes["refused"] += 1
        else:
            outcomes["made"] += 1

    check()
    assert outcomes["made"] > outcomes["refused"] > 0
