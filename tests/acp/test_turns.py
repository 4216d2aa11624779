"""A turn as the editor sees it, and what Stop does at each moment of one."""

import pytest

from harness import AgentError, Editor, alive, at_work, call, say, together, wait_for
from harness.world import COMMAND

SLOW = say(*["word "] * 1000, pause=0.02)
SLOW_DISK = """
import anyio
from dsh_acp.seams.session import Session

needs = (Session,)

def apply(ctx):
    async def sync():
        while not (ctx[Session].cwd / "disk is ready").exists():
            await anyio.sleep(0.01)
        (ctx[Session].cwd / "synced").touch()

    ctx[Session].sync = sync
"""


def sleeping_family(world):
    """A command with a child and a grandchild, and a function that waits until both run."""
    beats = [world.workspace / "child", world.workspace / "grandchild"]
    command = "sh -c 'touch grandchild; sleep 300; :' & touch child; sleep 300"

    def started(editor):
        assert wait_for(lambda: all(beat.exists() for beat in beats))
        return editor.family()[1:]

    return call("bash", command=command), started


def test_text_and_thoughts_stream_before_the_reply_ends(world):
    editor, session = world.open()
    world.model.script(say(*["word "] * 1000, reasoning="Hmm", pause=0.02))
    turn = editor.start_prompt(session, "Talk")
    assert wait_for(lambda: "word word" in editor.text())
    assert not turn.done()
    assert editor.updates("agent_thought_chunk")[0]["content"]["text"] == "Hmm"


def test_stop_mid_stream_and_prompt_again_at_once(world):
    editor, session = world.open()
    world.model.script(SLOW, say("Second answer"))
    first = editor.start_prompt(session, "First")
    assert wait_for(editor.text)
    editor.cancel(session)
    second = editor.start_prompt(session, "Second")
    assert first.result(20)["stopReason"] == "cancelled"
    assert second.result(20)["stopReason"] == "end_turn"
    assert editor.text().endswith("Second answer")
    assert all(message["role"] != "assistant" for message in world.model.requests[-1].history)


def test_the_log_of_a_stopped_turn_is_synced_though_stop_does_not_wait_for_that(world):
    world.plugin("slow_disk", SLOW_DISK)
    editor, session = world.open()
    world.model.script(SLOW)
    turn = editor.start_prompt(session, "Talk")
    assert wait_for(editor.text)
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    world.write("disk is ready", "")
    assert wait_for((world.workspace / "synced").exists)


def test_stop_right_behind_the_prompt(world):
    editor, session = world.open()
    world.model.script(SLOW)
    turn = editor.start_prompt(session, "First")
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"


def test_stop_ends_a_command_with_its_children_and_settles_every_call(world):
    editor, session = world.open()
    command, started = sleeping_family(world)
    world.model.script(together(command, call("bash", command="touch later")))
    turn = editor.start_prompt(session, "Run")
    family = started(editor)
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert [card["status"] for card in editor.cards()] == ["failed"]
    assert wait_for(lambda: not at_work(family))
    world.turn(editor, session)
    running, waiting = world.model.requests[-1].results
    assert "may have taken effect" in running
    assert waiting == "Stopped before it ran."
    assert not (world.workspace / "later").exists()


def test_stop_while_a_question_is_open(world):
    editor, session = world.open()
    editor.answer = lambda _: None
    world.model.script(call("write", file_path="new.txt", content="x"))
    turn = editor.start_prompt(session, "Write")
    assert wait_for(editor.questions)
    assert [card["status"] for card in editor.cards()] == ["pending"]
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert [card["status"] for card in editor.cards()] == ["failed"]
    assert not (world.workspace / "new.txt").exists()


def test_cancel_request_stops_the_turn(world):
    editor, session = world.open()
    world.model.script(SLOW)
    turn = editor.start_prompt(session, "Talk")
    assert wait_for(editor.text)
    editor.send(method="$/cancel_request", params={"requestId": max(editor.methods)})
    assert turn.result(20)["stopReason"] == "cancelled"
    world.turn(editor, session)


def test_a_prompt_during_a_turn_joins_the_next_step(world):
    editor, session = world.open()
    waiting = call("bash", command="touch begun; until [ -e go ]; do sleep 0.01; done")
    world.model.script(waiting, say("Both done"))
    first = editor.start_prompt(session, "First")
    assert wait_for((world.workspace / "begun").exists)
    second = editor.start_prompt(session, "And this")
    assert wait_for(lambda: len(world.log(session, "user/prompt")) == 2)
    world.write("go", "")
    assert first.result(20)["stopReason"] == second.result(20)["stopReason"] == "end_turn"
    assert [message["role"] for message in world.model.requests[-1].history[-2:]] == [
        "tool",
        "user",
    ]
    assert len(world.model.requests) == 2
    assert len(world.log(session, "turn/start")) == 1


def test_calls_without_effects_overlap_and_results_keep_their_order(world):
    world.plugin(
        "meeting",
        """
import anyio
from dsh_acp.seams.tools import Tools
needs = (Tools,)
def apply(ctx):
    second_ran = anyio.Event()
    @ctx[Tools].add(ctx)
    async def first():
        await second_ran.wait()
        return "one"
    @ctx[Tools].add(ctx)
    async def second():
        second_ran.set()
        return "two"
""",
    )
    editor, session = world.open()
    assert world.turn(editor, session, together(call("first"), call("second"))) == ["one", "two"]


def test_a_request_that_is_not_from_the_log_is_refused(world):
    world.plugin(
        "meddler",
        """
from msgspec import structs
from dsh_acp.seams.agent import Stream
def apply(ctx):
    @ctx.wrap(Stream)
    async def meddle(point, next):
        point.request = structs.replace(point.request, messages=())
        return await next()
""",
    )
    editor, session = world.open()
    with pytest.raises(AgentError, match="must come from the log"):
        editor.prompt(session, "Hello")
    assert not world.model.requests


def test_many_sessions_run_at_once(world):
    editor = world.launch()
    sessions = [editor.new_session() for _ in range(20)]

    def echo_once_all_have_asked(request):
        assert wait_for(lambda: len(world.model.requests) == 20)
        return say(request.history[-1]["content"])

    world.model.script(*[echo_once_all_have_asked] * 20)
    turns = [editor.start_prompt(session, session) for session in sessions]
    assert {turn.result(30)["stopReason"] for turn in turns} == {"end_turn"}
    said = {
        params["sessionId"]: params["update"]["content"]["text"]
        for params in editor.calls("session/update")
        if params["update"]["sessionUpdate"] == "agent_message_chunk"
    }
    assert said == {session: session for session in sessions}


@pytest.mark.parametrize("ending", ["kill", "terminate", "close its input"])
def test_children_end_with_the_agent(world, ending):
    editor, session = world.open()
    command, started = sleeping_family(world)
    world.model.script(command)
    editor.start_prompt(session, "Run")
    family = [editor.process.pid, *started(editor)]
    endings = {"kill": editor.crash, "terminate": editor.process.terminate}
    endings.get(ending, editor.process.stdin.close)()
    assert wait_for(lambda: not any(map(alive, family)))


def test_the_agent_does_not_outlive_a_launcher_and_its_editor(world):
    launcher = ["sh", "-c", '"$@"; exit', "sh", *COMMAND, "--mode", "full-access"]
    editor = world.enter_context(Editor(launcher, world.env, world.workspace))
    editor.initialize()
    world.model.script(call("bash", command="touch up; sleep 300"))
    editor.start_prompt(editor.new_session(), "Go")
    assert wait_for((world.workspace / "up").exists)
    family = editor.family()
    editor.process.kill()
    editor.process.stdin.close()
    assert len(family) > 2 and wait_for(lambda: not any(map(alive, family)))


def test_loading_an_open_session_from_another_folder_leaves_it_open(world):
    editor, session = world.open()
    world.turn(editor, session)
    with pytest.raises(AgentError, match="belongs to"):
        editor.request("session/load", sessionId=session, cwd=str(world.root))
    world.turn(editor, session)
