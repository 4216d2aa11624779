"""The editor as the provider of files. Unsaved text is never lost."""

import pytest

from harness import call

BOM = b"\xef\xbb\xbf"


def read(name):
    return call("read", file_path=str(name))


def edit(name, old, new):
    return call("edit", file_path=str(name), old_string=old, new_string=new)


def test_unsaved_text_is_read_and_kept_and_the_edit_can_be_reviewed(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\ntwo\n")
    zed.type(file, "one\ntwo\nunsaved\n")
    seen, _ = world.turn(zed, session, read("a.txt"), edit("a.txt", "one", "ONE"))
    assert "unsaved" in seen
    assert file.read_text() == "ONE\ntwo\nunsaved\n"
    assert zed.reviewable == ["a.txt"]

    zed.format = str.upper
    [result] = world.turn(zed, session, edit("a.txt", "two", "2"))
    assert "reformatted" in result
    assert file.read_text() == "ONE\n2\nUNSAVED\n"


def test_typing_after_the_read_or_during_the_question_stops_the_write(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\n")
    world.turn(zed, session, read("a.txt"))
    zed.type(file, "one\ntyped\n")
    [result] = world.turn(zed, session, call("write", file_path="a.txt", content="gone\n"))
    assert "changed since you read it" in result

    zed.answer = lambda _: zed.type(file, "one\ntyped more\n") or "allow_once"
    _, result = world.turn(zed, session, read("a.txt"), edit("a.txt", "one", "1"))
    assert "changed while this waited" in result
    assert (file.read_text(), zed.buffers[str(file)]) == ("one\n", "one\ntyped more\n")


def test_a_buffer_left_behind_by_a_command_gives_way_to_the_disk(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\ntwo\n")
    change = call("bash", command="echo three >> a.txt")
    results = world.turn(zed, session, read("a.txt"), change, read("a.txt"), edit(file, "one", "1"))
    assert "three" in results[2]
    assert file.read_text() == "1\ntwo\nthree\n"
    _, gone = world.turn(zed, session, call("bash", command="rm a.txt"), read("a.txt"))
    assert "No such file" in gone


def test_when_both_moved_it_stops_unless_the_user_saved_and_typed_on(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\n")
    world.turn(zed, session, read("a.txt"))
    file.write_text("one\nfrom git\n")
    zed.type(file, "one\ntyped\n")
    for result in world.turn(zed, session, read("a.txt"), edit("a.txt", "one", "1")):
        assert "save or reload" in result
    assert (file.read_text(), zed.buffers[str(file)]) == ("one\nfrom git\n", "one\ntyped\n")

    zed.type(file, "one\nfrom git\ntyped\n")
    assert world.turn(zed, session, read("a.txt")) == ["1\tone\n2\tfrom git\n3\ttyped"]


def test_missing_files_new_files_and_files_outside_the_project(world, zed):
    session, outside = zed.new_session(), world.write(world.root / "outside.txt", "one\n")
    zed.type(world.workspace / "never saved.txt", "a draft\n")
    missing, _, overwrite, *_ = world.turn(
        zed,
        session,
        read("missing.txt"),
        call("write", file_path="new/b.txt", content="new\n"),
        call("write", file_path="never saved.txt", content="gone\n"),
        read(outside),
        edit(outside, "one", "1"),
        call("write", file_path="../beside.txt", content="beside\n"),
    )
    assert "No such file" in missing
    assert overwrite == "Read never saved.txt before changing it."
    assert zed.reviewable == ["b.txt"]
    assert (outside.read_text(), (world.root / "beside.txt").read_text()) == ("1\n", "beside\n")


@pytest.mark.parametrize("keeps_style", [True, False])
def test_bytes_outside_the_match_survive_the_editor(world, zed, keeps_style):
    session, zed.keeps_style = zed.new_session(), keeps_style
    files = {
        "crlf": b"a\r\nb\r\nc\r\n",
        "bom": BOM + b"a\nb\nc",
        "mixed": b"a\r\nb\r\nc\n",
        "latin": b"a\nb\ncaf\xe9\n",
    }
    for name, data in files.items():
        file = world.write(name, data)
        world.turn(zed, session, read(name), edit(name, "a\nb", "x\nb"), edit(name, "b", "y"))
        assert file.read_bytes() == data.replace(b"a", b"x", 1).replace(b"b", b"y")
    assert set(zed.reviewable) == {"crlf", "bom"}


@pytest.mark.parametrize(
    ("client", "setting", "uses_editor"),
    [
        ("CodeCompanion.nvim", "auto", False),
        ("", "auto", False),
        ("", "editor", True),
        ("zed", "disk", False),
    ],
)
def test_clients_that_damage_files_get_the_disk(world, client, setting, uses_editor):
    world.configure(f'buffers = "{setting}"')
    editor = world.start(buffers={str(world.write("a.txt", "saved")): "unsaved"})
    editor.initialize(client)
    [seen] = world.turn(editor, editor.new_session(), read("a.txt"))
    assert seen == ("1\tunsaved" if uses_editor else "1\tsaved")


def test_an_edit_does_not_revert_a_command_in_a_file_that_was_never_read(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\ntwo\n")
    zed.type(file, "one\ntwo\nunsaved\n")
    sed = call("bash", command="sed -i s/two/2/ a.txt")
    _, result = world.turn(zed, session, sed, edit("a.txt", "one", "1"))
    assert "save or reload" in result
    assert (file.read_text(), zed.buffers[str(file)]) == ("one\n2\n", "one\ntwo\nunsaved\n")


def test_an_open_buffer_does_not_bring_back_a_moved_file(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\n")
    zed.type(file, "one\n")
    move = call("bash", command="mv a.txt b.txt")
    assert "No such file" in world.turn(zed, session, move, edit("a.txt", "one", "1"))[1]
    assert not file.exists()


def test_unsaved_chinese_is_kept_in_a_file_that_holds_a_replacement_character(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\n\ufffd\n")
    zed.type(file, "one\n\ufffd你好\n")
    world.turn(zed, session, edit("a.txt", "one", "1"))
    assert file.read_text() == "1\n\ufffd你好\n"


def test_grep_finds_unsaved_text_that_was_read_and_a_command_says_that_it_cannot(world, zed):
    session, file = zed.new_session(), world.write("a.txt", "one\nuse(saved)\n")
    zed.type(file, "one\nuse(old_name)\n")
    _, found, gone, elsewhere, printed = world.turn(
        zed,
        session,
        read("a.txt"),
        call("grep", pattern="old_name", before=1),
        call("grep", pattern="saved"),
        call("grep", pattern="old_name", include="*.py"),
        call("bash", command="cat a.txt"),
    )
    assert found == "a.txt-1-one\na.txt:2:use(old_name)"
    assert gone.startswith("Nothing found") and elsewhere.startswith("Nothing found")
    assert "do not see the unsaved text that you read in a.txt" in printed
