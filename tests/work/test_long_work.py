"""Workflows, background subagents and long threads lose nothing to a failure, a Stop or a kill."""

import re
import threading
from pathlib import Path

import pytest

from harness import Reply, call, say, wait_for
from harness.git import git
from harness.zed_like import ZedLike

SLOW = say(*["word "] * 1000, pause=0.02)
GATHER = "import asyncio\nawait asyncio.gather(*[agent(f'Audit {{n}}'{}) for n in 'abc']{})"


def audited(request):
    return re.search(r"Audit (\w)", request.text)[1]


def audits(**others):
    """A subagent's reply. It answers at once, unless it is one of these."""
    return lambda request: others.get(audited(request)) or say(f"Safe: {audited(request)}")


def workflow(each="", options=""):
    return call("workflow", script=GATHER.format(each, options))


def run(world, editor, session, *replies):
    world.model.script(*replies, say("Done."))
    assert editor.prompt(session, "Go") == "end_turn"
    return world.model.requests[-1].results[-1]


def test_a_failed_agent_is_named_the_others_finish_and_a_rerun_reuses_them(world):
    editor, session = world.open()
    late = say("Safe", ": c", pause=0.1)
    failed = run(world, editor, session, workflow(), *[audits(a=Reply(status=400), c=late)] * 3)
    assert "“Audit a” did not finish" in failed and "Safe: b" in failed and "Safe: c" in failed
    again = run(world, editor, session, workflow(), audits())
    assert again.startswith("['Safe: a', 'Safe: b', 'Safe: c']") and "reused" in again
    afresh = run(world, editor, session, workflow(), *[say("New")] * 3)
    assert afresh == "['New', 'New', 'New']"


def test_no_answer_is_reused_once_a_file_has_changed(world):
    editor, session = world.open()
    run(world, editor, session, workflow(), *[audits(a=Reply(status=400))] * 3)
    write = call("write", file_path="b", content="changed")
    assert run(world, editor, session, write, workflow(), *[say("New")] * 3).count("New") == 3


def test_gather_can_return_exceptions(world):
    script = workflow(options=",\n  return_exceptions=True")
    result = run(world, *world.open(), script, *[audits(b=Reply(status=400))] * 3)
    assert re.match(r"\['Safe: a', RuntimeError\(.*Audit b.*\), 'Safe: c'\]", result)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_an_interrupted_workflow_tells_what_finished_and_a_rerun_reuses_it(world, how):
    editor, session = world.open()
    world.model.script(workflow(), *[audits(b=SLOW)] * 3)
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: len(world.model.requests) == 4)
    assert wait_for(lambda: len(world.log(session, "workflow/agent")) == 2)
    if how == "stop":
        editor.cancel(session)
        assert turn.result(20)["stopReason"] == "cancelled"
    else:
        editor.crash()
        editor = world.launch()
        editor.reopen(session)
    again = run(world, editor, session, workflow(), audits())
    told = world.model.requests[4].text
    assert "Safe: a" in told and "Safe: c" in told
    assert again.startswith("['Safe: a', 'Safe: b', 'Safe: c']")


def test_a_failed_workflow_hands_over_the_patches_of_the_others(world):
    world.write("a.txt", "old\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        git(world.workspace, *arguments)

    def work(request):
        if audited(request) == "a":
            return Reply(status=400)
        name = f"{audited(request)}.txt"
        return say("Made.") if request.results else call("write", file_path=name, content="new")

    editor, session = world.open("--mode", "auto")
    result = run(world, editor, session, workflow(", isolation='worktree'"), *[work] * 5)
    patches = [Path(path).read_text() for path in re.findall(r"git apply '(.*?)'", result)]
    assert sorted(re.search(r"b/(\w.txt)", patch)[1] for patch in patches) == ["b.txt", "c.txt"]


@pytest.fixture
def stopped(world):
    """A turn that was stopped while its background subagent was about to write a file."""
    may_go_on = threading.Event()

    def route(request):
        if "You are a subagent" not in request.text:
            return say("Waiting.")
        assert may_go_on.wait(20)
        return say("Wrote it.") if request.results else call("write", file_path="a", content="")

    editor, session = world.open("--mode", "auto")
    start = call("subagent", description="Write", prompt="Write", run_in_background=True)
    world.model.script(start, *[route] * 6)
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: len(world.model.requests) == 3)
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    may_go_on.set()
    return editor, session


def test_a_message_right_after_stop_leaves_a_background_subagent_at_work(
    world, stopped, looks_the_same_after_a_load
):
    editor, session = stopped
    assert editor.prompt(session, "Also use tabs") == "end_turn"
    assert (world.workspace / "a").exists() and "Wrote it." in world.model.requests[-1].text
    assert "goes on" in editor.text()
    looks_the_same_after_a_load(editor, session)


@pytest.mark.parametrize("command", ["/status", "!sleep 3"])
def test_a_command_right_after_stop_does_not_lift_it(world, stopped, command):
    editor, session = stopped
    editor.prompt(session, command)
    assert wait_for(lambda: world.log(session, "job/end"))
    assert world.log(session, "job/end")[0]["state"] == "stopped"
    assert not (world.workspace / "a").exists()


def test_stop_alone_ends_a_background_subagent_before_its_next_call(world, stopped):
    _, session = stopped
    assert wait_for(lambda: world.log(session, "job/end"))
    assert world.log(session, "job/end")[0]["state"] == "stopped"
    assert not (world.workspace / "a").exists()


@pytest.mark.timeout(400)
def test_every_decision_outlasts_500_steps_with_compactions_kills_and_a_workflow(world):
    world.configure("[providers.deepseek]\ncontext_window = 32768")
    world.write("b.txt", "some text\n" * 60)
    rules = "\n".join(f"Rule {number}: keep the plover dry." for number in range(60))
    world.write(".claude/skills/birds/SKILL.md", f"---\ndescription: Birds\n---\n{rules}")
    plan = "\n".join(f"{number}. Move the dunlin to shelf {number}." for number in range(1, 30))
    planted = [rules, plan]

    def launch():
        editor = world.start(kind=ZedLike)
        editor.initialize(elicitation={"form": {}})
        editor.form = lambda schema: {
            "action": "accept",
            "content": dict.fromkeys(schema["properties"], planted[-1]),
        }
        return editor

    editor = launch()
    session = editor.new_session()
    editor.prompt(session, "/plan")
    world.turn(editor, session, call("skill", name="birds"), call("exit_plan_mode", plan=plan))
    step = Reply(["word " * 300], [("read", {"file_path": "b.txt"})])
    for round in range(10):
        planted.append(f"Decision {round}: never touch vendor{round}/.")
        prompt = planted[-1]
        planted.append(f"Answer {round}: {'because of the tide, ' * 12}use port 80{round}.")
        ask = call("ask_user_question", questions=[{"question": f"Which port for {round}?"}])
        world.turn(editor, session, ask, *[step] * 50, prompt=prompt)
        del world.model.requests[:-1]
        if round == 4:
            run(world, editor, session, workflow(), *[audits(a=Reply(status=400))] * 3)
        if round % 3 == 1:
            world.model.script(step, SLOW)
            asked = len(world.model.requests)
            editor.start_prompt(session, "Go on")
            assert wait_for(lambda asked=asked: len(world.model.requests) == asked + 2)
            editor.crash()
            editor = launch()
            editor.reopen(session)
        if round == 4:
            assert "reused" in run(world, editor, session, workflow(), audits())
    assert len(world.log(session, "step/start")) > 500
    assert sum("summary" in each for each in world.log(session, "context/compaction")) >= 10
    last = "\n".join(str(message["content"]) for message in world.model.requests[-1].history)
    assert [decision for decision in planted if decision not in last] == []
