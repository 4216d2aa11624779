"""Stop, a kill and the user's choices, in the middle of other work."""

import pytest

from harness import call, say, wait_for

SLOW = say(*["word "] * 1000, pause=0.02)


def test_stop_withdraws_what_waited_and_a_command_that_a_kill_overtook_never_runs(world):
    editor, session = world.open()
    world.model.script(SLOW)
    editor.start_prompt(session, "Go")
    assert wait_for(editor.text)
    editor.start_prompt(session, "/plan")
    editor.start_prompt(session, "Use tabs")
    editor.cancel(session)
    assert editor.prompt(session, "/jobs") == "end_turn"
    assert "There are no jobs" in editor.text() and len(world.model.requests) == 1
    plan, tabs = editor.footnotes()
    assert "withdrew" in plan and "/plan" in plan and "Use tabs" in tabs

    world.model.script(SLOW)
    editor.start_prompt(session, "Go")
    assert wait_for(lambda: len(world.model.requests) == 2)
    assert "Use tabs" not in str(world.model.requests[-1].body)
    editor.start_prompt(session, "/plan")
    assert wait_for(lambda: len(world.log(session, "user/prompt")) == 6)
    editor.crash()
    editor = world.launch()
    editor.reopen(session, "session/resume")
    world.turn(editor, session)
    assert "`/plan` was stopped" in editor.text()
    assert "plan" not in [option["value"] for option in world.log(session, "option/set")]


def test_the_model_is_told_of_each_job_that_is_ended_for_it(world):
    editor, session = world.open("--mode", "read-only")
    job = call("bash", command="sleep 300", run_in_background=True)
    world.turn(editor, session, job, job)
    editor.choose(session, "mode", "read-only")  # no change, so it ends nothing
    editor.prompt(session, "/jobs kill 1")
    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    world.turn(editor, session)
    world.turn(editor, session)
    told = world.model.requests[-1].text
    assert (
        told.count("Job 1, `sleep 300`: Killed") == told.count("Job 2, `sleep 300`: It ended") == 1
    )
    assert "Job 1, `sleep 300`: It ended" not in told


def test_a_grant_for_the_session_holds_in_its_subagents_until_it_is_revoked(world):
    def child(name):
        task = call("subagent", description="<!--", prompt="Write")
        return task, call("write", file_path=name, content="x"), say("Written.")

    editor, session = world.open()
    editor.answer = lambda _: "allow_always"
    world.turn(editor, session, *child("a"), call("write", file_path="b", content="x"), *child("c"))
    [question] = editor.questions()
    assert "Asked by the subagent `<!--`." in str(question)
    editor.prompt(session, "/permissions revoke all")
    world.turn(editor, session, *child("d"))
    assert len(editor.questions()) == 2
    assert sorted(path.name for path in world.workspace.iterdir()) == ["a", "b", "c", "d"]


SLOW_TO_STOP = """
import anyio
def apply(ctx):
    ctx.effect(lambda: anyio.sleep(0.3))
"""


@pytest.mark.parametrize("closes", [False, True])
def test_nothing_more_is_done_while_a_sessions_plugins_stop(world, closes):
    def route(request):
        if "You are a subagent" not in request.text:
            return say("Waiting.") if request.results else background
        return call("bash", command="touch late" if request.results else waiting)

    background = call("subagent", description="a", prompt="Work", run_in_background=True)
    waiting = "touch begun; until [ -e go ]; do sleep 0.01; done"
    world.plugin("slow", SLOW_TO_STOP)
    editor, session = world.open("--mode", "auto")
    world.model.script(*[route] * 4)
    turn = editor.start_prompt(session, "Go")
    assert wait_for((world.workspace / "begun").exists)
    if closes:
        editor.start("session/close", sessionId=session)
    else:
        editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    world.write("go", "")
    assert wait_for(lambda: len(world.log(session, "subagent/session")) == 2)
    assert not (world.workspace / "late").exists()
    results = [result["id"] for result in world.log(session, "tool/result")]
    assert len(results) == len(set(results)) == 3


def test_a_reload_of_the_sandbox_ends_what_the_old_one_started(world):
    editor, session = world.open("--mode", "full-access")
    world.turn(editor, session, call("bash", command="sleep 300", run_in_background=True))
    world.configure("[sandbox]\nnetwork = true")
    editor.prompt(session, "/reload")
    editor.choose(session, "mode", "auto")
    assert wait_for(lambda: "Job 1, `sleep 300`: Exit status" in editor.text(), 5)
