"""What a command did to files, on its card or beside it."""

from harness import call
from harness.zed_like import ZedLike


def diffs(card):
    return [(d["path"], d.get("oldText"), d["newText"]) for d in card["content"] if "path" in d]


def test_the_card_has_the_diffs(world, opened, looks_the_same_after_a_load):
    editor, session = opened
    file = world.write("a.txt", "one\n")
    world.turn(editor, session, call("bash", command="sed -i s/one/two/ a.txt; echo said"))
    [card] = editor.cards()
    assert diffs(card) == [(str(file), "one\n", "two\n")]
    assert "said" in str(card["content"])
    looks_the_same_after_a_load(editor, session)


def test_beside_a_terminal_each_file_has_a_card(world):
    editor = world.start(kind=ZedLike)
    editor.initialize()
    world.write("a.txt", "one\n")
    world.write("b.txt", "gone\n")
    line = "sed -i s/one/two/ a.txt; rm b.txt; echo new > c.txt"
    world.turn(editor, editor.new_session(), call("bash", command=line))
    assert [card["title"] for card in editor.cards()] == [
        line,
        "Changed while it ran: a.txt",
        "Deleted while it ran: b.txt",
        "Created while it ran: c.txt",
    ]
    assert diffs(editor.cards()[1])[0][1:] == ("one\n", "two\n")


def test_many_files_are_folded_and_capped(world, opened):
    editor, session = opened
    world.turn(
        editor, session, call("bash", command="for n in $(seq 100 399); do seq 99 > $n; done")
    )
    shown = editor.cards()[0]["content"][-1]["content"]["text"]
    assert shown.startswith("300 files changed while it ran:\n\n- `100` created, +99")
    assert "and 280 more" in shown and "```diff" in shown and len(shown) < 5000


def test_a_binary_file_and_a_change_of_mode_are_named(world, opened):
    editor, session = opened
    world.write("run", "true\n").chmod(0o644)
    world.turn(editor, session, call("bash", command=r"printf '\0' > blob; chmod 755 run"))
    shown = editor.cards()[0]["content"][-1]["content"]["text"]
    assert shown.endswith("- `blob` created\n- `run` mode 644 → 755")
