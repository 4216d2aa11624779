"""Edits change what was asked for, and no other byte."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.lib import text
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


def test_an_edit_needs_no_read_but_a_write_does(world):
    path = world.write("a.py", "def total(items):\n    return sum(items)\n")
    edit = call("edit", file_path="a.py", old_string="sum", new_string="max")
    write = call("write", file_path="a.py", content="")
    editor, session = world.open()
    assert world.turn(editor, session, edit, write) == [
        "Changed a.py.",
        "Read a.py before changing it.",
    ]

    world.turn(editor, session, call("read", file_path="a.py"))
    path.write_text("sum = 1\n")
    assert "has changed since you read it" in world.turn(editor, session, write)[0]

    editor.answer = lambda _: path.write_text("sum = 2\n") and "allow_once"
    assert "changed while this waited" in world.turn(editor, session, edit)[0]
    assert path.read_text() == "sum = 2\n"


def test_a_miss_shows_the_closest_place():
    with pytest.raises(ToolError, match=r"at line 2:\n    return sum\(items\)$"):
        text.replace(b"def total(items):\n    return sum(items)\n", "return  sum(item)", "x")


def test_a_miss_tells_nothing_of_a_file_that_may_not_be_read(world):
    world.write(".env", "TOKEN=hunter2\n")
    world.configure('[permissions]\ndeny.reads = [".env"]')
    hit = call("edit", file_path=".env", old_string="TOKEN=hunter2", new_string="x")
    near = call("edit", file_path=".env", old_string="TOKEN=hunter3", new_string="x")
    assert all(result.startswith("Refused") for result in world.turn(*world.open(), hit, near))


def test_a_tolerant_edit_says_so_and_several_apply_together(world):
    path = world.write("a.go", "\ta()\n\tb()\n")
    first, second = ({"old_string": f"    {x}()", "new_string": f"    {x}(1)"} for x in "ab")
    failed, made = world.turn(
        *world.open(),
        call("MultiEdit", file_path="a.go", edits=[first, first]),
        call("edit", path="a.go", edits=[first, second]),
    )
    assert failed.startswith("Nothing was changed. Edit 2:") and "file's own indentation" in made
    assert path.read_text() == "\ta(1)\n\tb(1)\n"


@pytest.mark.parametrize("encoding", ["latin-1", "shift-jis", "gbk"])
def test_a_file_that_is_not_utf_8_is_named_and_not_replaced(world, encoding):
    path = world.write("a.txt", saved := "20°\n".encode(encoding))
    read, written = world.turn(
        *world.open(),
        call("read", file_path="a.txt"),
        call("write", file_path="a.txt", content="x"),
    )
    assert "not UTF-8" in read and "not UTF-8" in written
    assert path.read_bytes() == saved


def test_a_write_does_not_bring_back_a_renamed_workspace(world):
    editor, session = world.open()
    world.workspace.rename(moved := world.root / "renamed")
    [result] = world.turn(editor, session, call("write", file_path="src/a", content="x"))
    assert "is gone" in result and not world.workspace.exists()
    moved.rename(world.workspace)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_and_edited_as_it_was_saved(encoding):
    data, changed = (f"\ufeffé\r\n{end}\r\n".encode(encoding) for end in ("b", "ü\r\nc"))
    assert text.numbered(data, 1, 9) == "1\té\n2\tb"
    assert text.replace(data, "b", "ü\nc") == text.rewrite(data, "é\nü\nc\n") == changed


def test_the_diff_of_a_huge_line_is_small():
    old = b"a" * 3_000_000 + b"hello" + b"b" * 3_000_000
    diff, _ = text.diff(Path("/f"), old, old.replace(b"hello", b"world"))
    assert "ahellob" in diff.old and "aworldb" in diff.new
    assert len(diff.old + diff.new) < 10_000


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


def test_a_write_needs_every_line_to_have_been_read(world):
    path = world.write("a.txt", saved := "".join(f"line {n}\n" for n in range(10)))
    world.write("wide.txt", "x" * 3000)
    editor, session = world.open()

    def read(**part):
        return call("read", file_path="a.txt", **part)

    write = call("write", file_path="a.txt", content="short\n")
    there, back = (
        call("edit", file_path="a.txt", old_string=old, new_string=new)
        for old, new in [("line 0", "first"), ("first", "line 0")]
    )
    results = world.turn(editor, session, read(limit=5), write, there, back, write)
    assert "offset=6" in results[1] and "not seen all" in results[4]
    assert path.read_text() == saved
    world.turn(editor, session, read(offset=6), read(limit=5), write)
    assert path.read_text() == "short\n"

    wide = call("read", file_path="wide.txt"), call("write", file_path="wide.txt", content="x")
    assert "not seen all" in world.turn(editor, session, *wide)[1]
