"""Command output reaches the model as a terminal would leave it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.lib.output import as_on_a_terminal
from dsh_acp.lib.screen import Screen
from harness import call


@pytest.mark.parametrize(
    ("raw", "left"),
    [
        ("\x1b[1;31merror\x1b[0m: no\x1b(B\n", "error: no\n"),
        ("\x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "link"),
        ("a\r\nb\r\r\n", "a\nb\n"),
        (" 10%\r 55%\r100%\ndone", "100%\ndone"),
        ("a long line\r\x1b[Kshort", "short"),
        ("a long line\x1b[2K\x1b[1Gshort", "short"),
        ("last words\r", "last words"),
        ("wait |\b/\b-\bok", "wait ok"),
        ("a 1\nb 1\n\x1b[2Aa 2\nb 2\nend\n", "a 2\nb 2\nend\n"),
        ("keep\nx\ny\n\x1b[2F\x1b[Jz\n", "keep\nz\n"),
        ("warning\n\x1b[2J\x1b[Hnext", "warning\nnext"),
    ],
)
def test_what_a_terminal_leaves(raw, left):
    assert as_on_a_terminal(raw.encode()) == left


pieces = ["é", "ab", "\n", "\r", "\r\n", "\x1b[31m", "\x1b[K", "\x1b[2A", "\x1b]0;t\x1b\\", "\b"]


@given(st.lists(st.sampled_from(pieces)), st.integers(1, 5))
def test_it_does_not_matter_where_the_reads_end(parts, size):
    raw, screen = "".join(parts).encode(), Screen()
    settled = b"".join(screen.feed(raw[at : at + size]) for at in range(0, len(raw), size))
    assert (settled + screen.rest()).decode() == as_on_a_terminal(raw)


def test_plain_output_is_unchanged_however_long_its_lines():
    raw, screen = b"short\n" * 1000 + b"\xe9x" * 50_000 + b"\nend", Screen()
    settled = b"".join(screen.feed(raw[at : at + 999]) for at in range(0, len(raw), 999))
    assert settled + screen.rest() == raw


def test_redraws_do_not_push_out_a_warning(world):
    redraws = "for n in $(seq 9000); do printf '\\r\\033[32mstep %5d of many\\033[0m' $n; done"
    editor, session = world.open(_meta={"terminal_output": True})
    line = f"{redraws}; echo; echo warning: careful; {redraws}"
    [result] = world.turn(editor, session, call("bash", command=line))
    assert result == "step  9000 of many\nwarning: careful\nstep  9000 of many"
    assert editor.cards()[0]["terminal"].endswith("\x1b[32mstep  9000 of many\x1b[0m")


def test_binary_output_is_described_and_the_text_around_it_stays(world):
    world.write("blob", bytes(range(256)) * 20)
    editor, session = world.open()
    binary, names = world.turn(
        editor,
        session,
        call("bash", command="echo before; cat blob; echo; echo after"),
        call("bash", command="find . -name blob -print0"),
    )
    assert binary.startswith("before\n[Binary output") and binary.endswith("]\nafter")
    assert names == "./blob␀"


def test_output_that_is_not_utf_8_gets_a_remark(world):
    lines = [r"printf 'caf\351'", r"printf '\357\277\275'"]
    latin, valid = world.turn(*world.open(), *(call("bash", command=line) for line in lines))
    assert latin.startswith("caf\ufffd\n(This output is not UTF-8.") and valid == "\ufffd"
