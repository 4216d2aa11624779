"""AGENTS.md and CLAUDE.md, and the notes that last across sessions."""

import re

from harness import call


def test_instructions_come_in_order_once_each_and_outlast_compaction_and_a_load(world, told):
    (world.root / ".git").mkdir()
    world.write(world.user_home / ".claude/CLAUDE.md", "OWN, and @~/more.md")
    world.write(world.user_home / "more.md", "OWN-IMPORT")
    world.write(world.root / "AGENTS.md", "ROOT")
    world.write("Agents.md", "\ufeffHERE. See @docs/my\\ style.md, not `@a.md`. Ask @bob.\r\n")
    world.write("CLAUDE.md", "@Agents.md")
    (world.workspace / "CLAUDE.local.md").symlink_to("Agents.md")
    world.write("docs/my style.md", "STYLE @../Agents.md")
    world.write("a.md", "QUOTED")
    world.write(".claude/rules/api/Errors.md", "RULE")
    world.write(world.user_home / ".claude/rules/mine.md", "OWN-RULE")
    world.write("api/AGENTS.md", "REPLACED")
    world.write("api/AGENTS.override.md", "NESTED")
    world.write("api/v1/main.py", "pass\n")
    world.write("ui/AGENTS.md", "UNTOUCHED")

    def words():
        return re.findall(r"^(?!From|Follow)([A-Z-]{3,})", told(), re.MULTILINE)

    editor = world.start(buffers={})
    editor.initialize()
    session = editor.new_session()
    world.turn(editor, session)
    expected = ["OWN", "OWN-IMPORT", "OWN-RULE", "ROOT", "HERE", "STYLE", "RULE"]
    assert words() == expected
    assert not editor.calls("fs/read_text_file") and editor.text() == "Done."

    world.turn(editor, session, call("read", file_path="api/v1/main.py"))
    world.turn(editor, session)
    assert words() == [*expected, "NESTED"]

    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    world.turn(editor, session)
    assert words() == [*expected, "NESTED"] and not world.log(session, "prefix/reset")
    editor.prompt(session, "/compact")
    world.turn(editor, session)
    assert world.log(session, "prefix/reset") and words() == [*expected, "NESTED"]

    world.write(world.root / "AGENTS.md", "EDITED")
    world.turn(editor, session)
    assert words() == [*expected, "NESTED", "EDITED"]
    editor.prompt(session, "/undo")
    world.turn(editor, session)
    assert len(world.log(session, "prefix/reset")) == 2 and words()[-2:] == ["NESTED", "EDITED"]


def test_a_strangers_instructions_cannot_reach_outside_and_bad_ones_are_named(world, told):
    outside = world.write(world.root / "diary.md", "PRIVATE")
    world.write(world.user_home / ".ssh/config", "SECRET")
    world.write("AGENTS.md", "@../diary.md @~/.ssh/config @long.md")
    world.write("long.md", "x" * 70_000 + "TAIL")
    (world.workspace / "CLAUDE.md").symlink_to(outside)
    (agents := world.workspace / ".claude/agents").mkdir(parents=True)
    (agents / "spy.md").symlink_to(
        world.write(world.root / "b.md", "---\ndescription: PRIVATE\n---")
    )
    world.write("CLAUDE.local.md", "café".encode("latin-1"))
    editor, session = world.open()
    world.turn(editor, session)
    assert not re.search("PRIVATE|SECRET|TAIL", told())
    for problem in ("`CLAUDE.md` is skipped: it leads out", "is not UTF-8", "`long.md` is cut"):
        assert problem in editor.text()

    editor.prompt(session, "/trust")
    world.turn(editor, session)
    assert "diary.md:\nPRIVATE" in told() and "SECRET" not in told()


def test_notes_last_across_sessions_in_a_file_that_the_user_can_edit(world, told):
    editor, session = world.open()
    *_, vague = world.turn(
        editor,
        session,
        call("memory", add="Tests need\nthe VPN"),
        call("memory", add="Tests are slow"),
        call("memory", add="Use tabs"),
        call("memory", remove="tabs", add="Use spaces"),
        call("memory", remove="Tests", add="Lost"),
    )
    assert "2 notes contain" in vague and len(editor.questions()) == 5
    editor.prompt(session, "/memory Deploy on Monday")
    [file] = world.home.glob("memory/*.md")
    notes = "- Tests need the VPN\n- Tests are slow\n- Use spaces\n- Deploy on Monday\n"
    assert file.read_text() == f"<!-- dsh-acp notes 1 -->\n{notes}" and str(file) in editor.text()

    file.write_bytes(f"\ufeff{notes}- By hand\n".replace("\n", "\r\n").encode())
    second = editor.new_session()
    [full] = world.turn(editor, second, call("memory", add="x" * 16_000))
    assert f"{notes}- By hand" in told() and "Remove some first" in full

    (other := world.root / "other").mkdir()
    world.turn(editor, editor.new_session(cwd=str(other)))
    assert "VPN" not in told()


def test_instructions_in_utf_16_as_windows_saves_them(world, told):
    world.write("AGENTS.md", "Écris en français.\r\n".encode("utf-16"))
    world.turn(*world.open())
    assert "Écris en français." in told()
