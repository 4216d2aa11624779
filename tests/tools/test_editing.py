"""Edits change what was asked for, and no other byte."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.seams import text
from dsh_acp.seams.tools import ToolError
from harness import call, together


def read_and_edit(name, old, new, **more):
    edit = call("edit", file_path=name, old_string=old, new_string=new, **more)
    return together(call("read", file_path=name), edit)


def test_files_as_people_save_them(world):
    cases = {
        "crlf": (b"a\r\nb\r\nc\r\n", b"A\r\nnew\r\nB\r\nc\r\n"),
        "mixed": (b"a\r\nb\r\nc\n", b"A\r\nnew\r\nB\r\nc\n"),
        "bom": (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfA\nnew\nB\n"),
        "latin 1": (b"caf\xe9\na\nb\n", b"caf\xe9\nA\nnew\nB\n"),
        "-unended": (b"a\nb", b"A\nnew\nB"),
    }
    for name, (before, _) in cases.items():
        world.write(name, before).chmod(0o751)
    editor, session = world.open()
    world.turn(editor, session, *(read_and_edit(name, "a\nb", "A\nnew\nB") for name in cases))
    for name, (_, after) in cases.items():
        assert (world.workspace / name).read_bytes() == after
        assert (world.workspace / name).stat().st_mode & 0o777 == 0o751
    assert {path.name for path in world.workspace.iterdir()} == set(cases)

    _, refusal = world.turn(editor, session, read_and_edit("latin 1", "new", "né"))
    assert "not UTF-8" in refusal
    world.turn(editor, session, call("write", file_path="crlf", content="x\ny\n"))
    assert (world.workspace / "crlf").read_bytes() == b"x\r\ny\r\n"


def test_links_survive(world):
    real, twin = world.write("real", "one\n"), world.workspace / "twin"
    (world.workspace / "link").symlink_to("real")
    editor, session = world.open()
    world.turn(editor, session, read_and_edit("link", "one", "two"))
    os.link(real, twin)
    world.turn(editor, session, read_and_edit("real", "two", "three and more"))
    world.turn(editor, session, read_and_edit("real", " and more", ""))
    assert (world.workspace / "link").is_symlink()
    assert real.read_text() == twin.read_text() == "three\n"


def test_only_a_file_as_it_was_last_read_is_changed(world):
    path = world.write("a.py", "def total(items):\n    return sum(items)\n")
    edit = call("edit", file_path="a.py", old_string="sum", new_string="max")
    editor, session = world.open()
    unread = world.turn(editor, session, edit, call("write", file_path="a.py", content=""))
    assert unread == ["Read a.py before changing it."] * 2

    _, miss = world.turn(editor, session, read_and_edit("a.py", "return  sum(item)", "x"))
    assert miss.endswith("The closest place is at line 2:\n    return sum(items)")
    assert "occurs 2 times" in world.turn(editor, session, read_and_edit("a.py", "items", "x"))[1]

    path.write_text("sum = 1\n")
    assert "has changed since you read it" in world.turn(editor, session, edit)[0]
    assert not editor.questions()

    editor.answer = lambda _: path.write_text("sum = 2\n") and "allow_once"
    _, late = world.turn(editor, session, read_and_edit("a.py", "sum", "max"))
    assert "changed while this waited" in late
    assert path.read_text() == "sum = 2\n"


def test_anything_but_yes_changes_nothing(world):
    editor, session = world.open()
    for answer, told in [("reject_once", "did not allow"), ("error", "could not be obtained")]:
        editor.answer = lambda _, answer=answer: answer
        calls = call("write", file_path="a", content=""), call("bash", command="touch b")
        assert all(told in result for result in world.turn(editor, session, *calls))
    assert not list(world.workspace.iterdir())


noise = st.lists(st.sampled_from([b"x", b"\n", b"\r\n", b"\r", b"\xe9", b"\xef\xbb\xbf"])).map(
    b"".join
)
endings = st.lists(st.sampled_from([b"\n", b"\r\n"]), max_size=4)


@given(noise, endings, noise, st.text("ab\n", max_size=8))
def test_every_byte_outside_the_match_stays(before, inside, after, new):
    match = b"<" + b"m".join(inside) + b">"
    changed = text.replace(before + match + after, match.decode().replace("\r", ""), f"[{new}]")
    assert changed.startswith(before + b"[") and changed.endswith(b"]" + after)
    middle = changed[len(before) : len(changed) - len(after)]
    assert middle.replace(b"\r\n", b"\n").replace(b"\r", b"\n") == f"[{new}]".encode()


def test_overlapping_matches_are_ambiguous():
    with pytest.raises(ToolError, match="occurs 2 times"):
        text.replace(b"aaa", "aa", "b")
    assert text.replace(b"a\r\na\n", "a", "b\nc", everywhere=True) == b"b\r\nc\r\nb\nc\n"
