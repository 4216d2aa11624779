"""Kills, full disks and bare environments lose no work and leave nothing running."""

import os
import random
import re
import resource
import time
from contextlib import suppress

import pytest

from harness import AgentError, Editor, alive, call, need_sandbox, say, wait_for

DAEMON = "setsid sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 300' >/dev/null 2>&1 &"


@pytest.mark.parametrize("ending", ["exit", "stop", "close", "kill"])
def test_an_unsandboxed_daemon_ends_with_its_command(world, begin, ending):
    thread, pid = begin("full-access"), world.workspace / "pid"
    rest = "until [ -e pid ]; do sleep 0.01; done" if ending == "exit" else "sleep 300"
    world.model.script(call("bash", command=f"({DAEMON}); {rest}"), say("Done."))
    thread.editor.start_prompt(thread.id, "Go")
    assert wait_for(pid.exists)
    if ending == "stop":
        thread.editor.cancel(thread.id)
    elif ending == "close":
        thread.editor.request("session/close", sessionId=thread.id)
    elif ending == "kill":
        thread.editor.crash()
    assert wait_for(lambda: not alive(int(pid.read_text())))


def test_closed_sessions_leave_no_process_descriptor_or_temp_folder(world, begin):
    editor, counts = world.launch(), []
    for _ in range(10):
        thread = begin("auto", editor)
        temp = thread.bash("sleep 300 & echo $TMPDIR")
        editor.request("session/close", sessionId=thread.id)
        assert not os.path.exists(temp)
        counts.append(len(os.listdir(f"/proc/{editor.process.pid}/fd")))
    assert min(counts[5:]) <= counts[0]
    assert wait_for(lambda: len(editor.family()) == 2)  # the agent and its watchdog


def test_commands_run_with_no_path_and_a_missing_program_is_named(world, begin):
    need_sandbox()
    for name in ("PATH", "LANG"):
        del world.env[name]
    thread = begin("auto")
    assert thread.bash("echo found | cat") == "found"
    assert "no-such-program: command not found" in thread.bash("no-such-program")


def test_a_full_disk_stops_the_turn_before_any_unlogged_effect(world, begin):
    thread = begin("auto")
    thread.write("first")
    pid, log = thread.editor.process.pid, world.log_file(thread.id)
    unlimited = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    failures = 0
    for room in range(0, 1800, 90):  # so that each line of a turn is once the one that fails
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (log.stat().st_size + room, unlimited[1]))
        world.model.script(call("write", file_path=f"f{room}", content="x"), say("Done."))
        try:
            thread.type("Go")
        except AgentError as error:
            failures += 1
            assert "Free some space" in str(error)
        started = {line["id"] for line in world.log(thread.id, "tool/start")}
        logged = [c["title"] for c in world.log(thread.id, "tool/call") if c["id"] in started]
        assert not (world.workspace / f"f{room}").exists() or f"Create f{room}" in logged
        resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)
        world.turn(thread.editor, thread.id)
    assert failures > 10
    thread.editor.crash()
    thread.editor = world.launch()
    thread.editor.reopen(thread.id)
    assert thread.write("last") == "Created last."


def test_a_read_only_home_is_named_and_nothing_is_done(world, begin):
    need_sandbox("bubblewrap")
    prefix = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", world.home, world.home]
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    with pytest.raises(AgentError, match=r"agent home.*Read-only file system"):
        begin("auto", editor).write("a")
    assert not world.model.requests


def shown(editor):
    """The numbered words of text and of output, and the state of each card."""
    words = re.findall(r"<[\d.]+>", editor.text())
    cards = editor.cards()
    words += [word for card in cards for word in card.get("terminal", "").split()]
    return words, {card["toolCallId"]: card["status"] for card in cards}


@pytest.mark.timeout(1200)
def test_kills_at_random_moments_lose_nothing_that_was_shown(world):
    kills = int(os.environ.get("KILLS", 30))
    world.configure('mode = "auto"')
    chance, session, words, cards = random.Random(kills), None, [], {}
    for kill in range(kills + 1):
        editor = world.launch(_meta={"terminal_output": True})
        if session:
            editor.reopen(session)
            replayed, states = shown(editor)
            assert set(words) <= set(replayed)
            assert cards.keys() <= states.keys()
            assert all(states[id] == "completed" for id in cards if cards[id] == "completed")
            assert set(states.values()) <= {"completed", "failed"}
            world.turn(editor, session)
            history = world.model.requests[-1].history
            asked = [c["id"] for message in history for c in message.get("tool_calls") or ()]
            assert asked == [m["tool_call_id"] for m in history if m["role"] == "tool"]
        if kill == kills:
            break
        if kill % 10 == 0:
            editor.crash()
            editor = world.launch(_meta={"terminal_output": True})
            session = editor.new_session()
            world.turn(editor, session)
        talk = say(*(f"<{kill}.{n}> " for n in range(20)), pause=0.002)
        talk.calls = [
            ("write", {"file_path": f"f{kill}", "content": "whole\n"}),
            ("bash", {"command": f"for n in 1 2 3; do echo out{kill}.$n; sleep 0.02; done"}),
        ]
        world.model.script(talk, say(*(f"<{kill}.{n}> " for n in range(20, 40)), pause=0.002))
        before = len(editor.received)
        turn = editor.start_prompt(session, f"Round {kill}")
        goal = before + chance.randrange(50)
        wait_for(
            lambda editor=editor, goal=goal, turn=turn: len(editor.received) >= goal or turn.done()
        )
        time.sleep(chance.random() * 0.02)
        family = editor.family()
        editor.crash()
        assert wait_for(lambda family=family: not any(map(alive, family)))
        words, cards = shown(editor)
        with suppress(FileNotFoundError):
            assert (world.workspace / f"f{kill}").read_text() == "whole\n"
