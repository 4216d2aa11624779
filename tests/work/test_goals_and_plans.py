"""`/goal`, and the ways into and out of plan mode."""

from harness import call, say, wait_for


def test_a_goal_runs_round_after_round_inside_the_prompt(world, looks_the_same_after_a_load):
    editor, session = world.open()
    done = call("update_goal", status="complete")
    world.model.script(say("Part one."), say("Part two."), done, say("All met."))
    assert editor.prompt(session, "/goal Make it green") == "end_turn"
    assert len(world.model.requests) == 4
    assert "Your goal: Make it green" in world.model.requests[0].text
    assert "Goal, round 3" in editor.text() and "Goal, complete" in editor.text()
    looks_the_same_after_a_load(editor, session)


def test_a_goal_stops_at_its_budget_pauses_on_stop_and_survives_a_kill(world):
    world.configure("[plugins.goal]\nrounds = 2")
    editor, session = world.open()
    editor.prompt(session, "/goal Never done")
    assert len(world.model.requests) == 2
    assert "Goal, out of rounds" in editor.text()
    editor.prompt(session, "/goal Pause")
    assert len(world.model.requests) == 2 and "Stop button pauses a goal" in editor.text()

    def interrupt(how):
        asked = len(world.model.requests)
        world.model.script(say(*["word "] * 1000, pause=0.02))
        turn = editor.start_prompt(session, "/goal resume")
        assert wait_for(lambda: len(world.model.requests) > asked)
        how()
        return turn

    assert interrupt(lambda: editor.cancel(session)).result(20)["stopReason"] == "cancelled"
    assert "Goal, paused" in editor.text()
    editor.prompt(session, "Something else")
    assert len(world.model.requests) == 4

    interrupt(editor.crash)
    editor = world.launch()
    editor.reopen(session)
    editor.prompt(session, "Carry on")
    assert "Round 2 of 2" in world.model.requests[-1].history[-1]["content"]


def test_the_user_accepts_a_plan_and_picks_the_mode(world, looks_the_same_after_a_load):
    editor, session = world.open()
    propose = call("exit_plan_mode", plan="1. Write **a**")
    assert "not in plan mode" in world.turn(editor, session, propose)[0]

    editor.answer = lambda _: "reject_once"
    world.model.script(propose)
    assert editor.prompt(session, "/plan Add a") == "end_turn"
    assert editor.cards()[-1]["status"] == "completed" and "next message" in editor.text()
    assert "1. Write **a**" in str(editor.questions()[0]["toolCall"]["content"])
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"

    editor.answer = lambda _: "allow_always"
    assert "in auto mode" in world.turn(editor, session, propose)[0]
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "auto"
    looks_the_same_after_a_load(editor, session)
