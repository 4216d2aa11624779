"""Side questions, and mistyped commands."""

from harness import call, say, wait_for


def test_it_has_the_conversation_and_leaves_no_trace_in_it(
    world, opened, looks_the_same_after_a_load
):
    editor, session = opened
    world.turn(editor, session, prompt="Remember the walrus")
    world.model.script(say("A walrus."))
    editor.prompt(session, "/btw which animal?")
    world.turn(editor, session)
    first, aside, last = world.model.requests
    assert aside.history[: len(first.history)] == first.history
    assert aside.body["tools"] == first.body["tools"]
    assert "which animal?\n\nA walrus." in editor.text()
    assert "animal" not in last.text and "A walrus." not in last.text
    assert [usage.get("aside", False) for usage in world.log(session, "request/usage")] == [
        False,
        True,
        False,
    ]
    looks_the_same_after_a_load(editor, session)


def test_it_is_answered_while_a_command_runs(world, opened):
    editor, session = opened
    waits = call("bash", command="touch began; until [ -e go ]; do sleep 0.05; done")
    world.model.script(waits, say("It waits for a file."), say("Done."))
    turn = editor.start_prompt(session, "Go")
    assert wait_for((world.workspace / "began").exists)
    asked = editor.start_prompt(session, "/btw what is it doing?")
    assert wait_for(lambda: "It waits for a file." in editor.text())
    world.write("go", "")
    assert turn.result(30)["stopReason"] == asked.result(30)["stopReason"] == "end_turn"
    _, aside, last = world.model.requests
    assert aside.results == ["(This step is still under way.)"]
    assert "what is it doing" not in last.text


def test_it_runs_no_tool(world, opened):
    editor, session = opened
    world.model.script(call("bash", command="touch made"), say("I cannot look."))
    editor.prompt(session, "/btw make a file")
    assert "I cannot look." in editor.text()
    assert not editor.cards() and not (world.workspace / "made").exists()


def test_a_mistyped_command_costs_nothing_and_a_path_goes_through(world, opened):
    editor, session = opened
    editor.prompt(session, "/udno")
    assert "Did you mean `/undo`?" in editor.text() and not world.model.requests
    for prompt in ("/tmp is full", "/src/undo.py is wrong", "/checkout returns 500"):
        world.turn(editor, session, prompt=prompt)
        assert prompt in world.model.requests[-1].text
