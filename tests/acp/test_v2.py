"""Version 2 of the protocol, over the same sessions as version 1."""

import random
import subprocess
from pathlib import Path

import pytest

from dsh_acp.lib import text
from dsh_acp.lib.patches import git_patch
from harness import AgentError, Editor, Reply, World, call, need, say, wait_for
from harness.version2 import Client

SLOW = say(*["word "] * 1000, pause=0.02)


def connect(world, *arguments, **capabilities):
    client = world.start(*arguments, kind=Client)
    assert client.initialize(**capabilities)["protocolVersion"] == 2
    return client


def full_turn(world):
    """A reply that breaks off and is retried, a plan, an edit and a command that fails."""
    world.write("a.txt", "old\n")
    client = connect(world)
    session = client.new_session()
    world.model.script(
        say("A false ", "start", "!", reasoning="Hm", cut_after=4),
        call("todo_write", todos=[{"content": "Edit", "status": "in_progress"}]),
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="old", new_string="new"),
        call("bash", command="cat a.txt; touch b; exit 3"),
        say("All ", "done."),
    )
    assert client.prompt(session, "Go") == "end_turn"
    return client, session


def compact(world, client, session):
    world.turn(client, session, prompt="Say more. " * 2000)
    world.turn(client, session)
    assert client.prompt(session, "/compact") == "end_turn"


@pytest.fixture(scope="module")
def after_a_turn(tmp_path_factory):
    with World(tmp_path_factory.mktemp("turn")) as world:
        return full_turn(world)


def test_the_state_follows_each_question(after_a_turn):
    client, _ = after_a_turn
    asking = ["requires_action", "running"]
    assert client.states() == ["running", *asking, *asking, "idle"]


def test_a_reply_that_broke_off_is_emptied_with_a_notice(after_a_turn):
    client, session = after_a_turn
    assert "A false" in client.text()
    closing = "> ○ 2 files changed. Nothing was run after the last change."
    assert [m["text"] for m in client.shown(session, "agent_message")] == ["", "All done.", closing]
    assert "Trying again" in client.updates("notice")[0]["title"]


def test_a_failed_command_has_its_output_and_status_in_a_terminal(after_a_turn):
    client, session = after_a_turn
    [terminal] = client.shown(session, "terminal_update")
    assert (terminal["output"], terminal["exitStatus"]) == (b"new\n", {"exitCode": 3})
    assert client.calls_shown(session)[-1]["status"] == "failed"


def test_an_edit_is_asked_about_and_shown_as_a_patch(after_a_turn):
    client, session = after_a_turn
    edit = client.calls_shown(session)[-2]
    assert client.questions()[0]["subject"]["toolCall"]["toolCallId"] == edit["toolCallId"]
    assert edit["content"][0]["patch"]["text"].endswith("@@ -1 +1 @@\n-old\n+new\n")
    assert edit["status"] == "completed"


def test_the_plan_is_shown(after_a_turn):
    client, session = after_a_turn
    assert client.shown(session, "plan_update")[0]["plan"]["entries"][0]["content"] == "Edit"


def test_a_new_session_comes_with_its_options_and_commands(world):
    opened = connect(world).request("session/new", cwd=str(world.workspace))
    assert "mode" in [option["configId"] for option in opened["configOptions"]]
    assert "help" in [command["name"] for command in opened["availableCommands"]]


def test_a_compaction_is_one_entry_that_is_updated(world):
    client = connect(world)
    session = client.new_session()
    world.turn(client, session)
    compact(world, client, session)
    steps = [update["status"] for update in client.updates("compaction_update")]
    assert steps == ["in_progress", "completed"]
    assert len(client.shown(session, "compaction_update")) == 1


def test_a_replay_gives_the_same_panel_and_then_the_state(world):
    client, session = full_turn(world)
    compact(world, client, session)
    client.crash()
    later = connect(world)
    later.resume(session, replayFrom={"type": "start"})
    assert later.panel(session) == client.panel(session)
    assert [u["sessionUpdate"] for u in later.sent(session)[-3:]] == [
        "replay_complete",
        "session_info_update",
        "state_update",
    ]
    assert later.states() == ["idle"]


def test_a_replay_tells_of_a_stop_an_undo_and_an_error_in_messages(world):
    client = connect(world)
    session = client.new_session()
    world.model.script(SLOW, say("Forget me."), Reply(status=400, error="Out of order"))
    client.submit(session, "Go")
    assert wait_for(client.text)
    client.cancel(session)
    client.ending(session, 0)
    for prompt in ("Again", "/undo", "Fail"):
        client.prompt(session, prompt)
    [undone] = client.updates("notice")
    client.crash()

    later = connect(world)
    later.resume(session, replayFrom={"type": "start"})
    footnotes = [message for message in later.updates("agent_message") if "_meta" in message]
    stop, undo, error = (message["content"][0]["text"] for message in footnotes)
    assert stop == "> Stopped." and undone["title"] in undo and "Out of order" in error


@pytest.mark.parametrize("version", [1, 2])
def test_a_rejected_call_reads_rejected_and_not_what_the_model_is_told(world, version):
    client = connect(world) if version == 2 else world.launch()
    client.answer = lambda _: "reject_once"
    [told] = world.turn(client, client.new_session(), call("bash", command="touch a"))
    shown = str(client.calls("session/update"))
    assert "Rejected: touch a" in shown and told not in shown


def test_a_prompt_is_acknowledged_at_once_and_only_once(world):
    client = connect(world)
    session = client.new_session()
    world.model.script(SLOW)
    first = client.submit(session, "Go", idempotencyKey="k")
    assert client.updates("user_message")[0]["messageId"] == first
    assert client.submit(session, "Go", idempotencyKey="k") == first
    assert wait_for(client.text) and not client.endings(session)
    for bad in ("", "k" * 256, 7):
        with pytest.raises(AgentError, match="idempotencyKey"):
            client.submit(session, "Go", idempotencyKey=bad)

    client.resume(session)
    assert client.states() == ["running", "running"]
    client.crash()
    client = connect(world)
    with pytest.raises(AgentError, match="replayFrom"):
        client.resume(session, replayFrom={"type": "message"})
    client.resume(session)
    assert client.sent(session)[1:] == [{"sessionUpdate": "state_update", "state": "idle"}]
    assert client.submit(session, "Go", idempotencyKey="k") == first
    assert len(world.log(session, "user/prompt")) == 1

    world.model.script(say(status=402, error="No balance"))
    assert client.prompt(session, "Again") == "error"
    assert "No balance" in client.endings(session)[0]["error"]["message"]


def test_one_call_is_stopped_and_the_turn_goes_on(world):
    client = connect(world, "--mode", "full-access")
    session = client.new_session()
    sleep = call("bash", command="echo up; sleep 100")
    world.model.script(sleep, sleep, say("Moving on."))
    client.submit(session, "Go")
    for number, what in enumerate(["tool_call", "terminal"]):
        assert wait_for(lambda n=number: len(client.updates("terminal_output_chunk")) > 2 * n)
        card = client.calls_shown(session)[number]
        assert card["capabilities"] == {"cancel": {}}
        ids = {
            "sessionId": session,
            "toolCallId": card["toolCallId"],
            "terminalId": card["toolCallId"],
        }
        client.request(f"{what}/cancel", **ids)
    assert client.ending(session, 0)["stopReason"] == "end_turn"
    assert [card["status"] for card in client.calls_shown(session)] == ["cancelled"] * 2
    assert all("Stopped while it ran" in result for result in world.model.requests[-1].results)
    with pytest.raises(AgentError, match="not running"):
        client.request("tool_call/cancel", **ids)


def test_a_finished_job_and_a_due_reminder_each_start_a_turn(world):
    client = connect(world, "--mode", "full-access")
    session = client.new_session()
    waiting = "until test -e go; do sleep 0.02; done"
    world.turn(client, session, call("bash", command=waiting, run_in_background=True))
    world.model.script(call("reminder_set", text="Look again", after_seconds=1), say("Set."))
    world.write("go", "")
    assert client.ending(session, 2)["stopReason"] == "end_turn"
    assert client.states() == ["running", "idle"] * 3
    assert len(client.updates("user_message")) == 1
    assert "is due: Look again" in world.model.requests[-1].text


def test_a_session_moves_between_the_versions(world):
    old, session = world.open()
    world.turn(old, session, prompt="First")
    old.crash()
    new = connect(world)
    new.resume(session, replayFrom={"type": "start"})
    assert [m["text"] for m in new.panel(session) if "text" in m] == ["First", "Done."]
    new.request(
        "session/set_config_option", sessionId=session, configId="mode", type="id", value="auto"
    )
    world.turn(new, session, prompt="Second")
    new.crash()
    old = world.launch()
    assert old.reopen(session)["modes"]["currentModeId"] == "auto"
    world.turn(old, session, prompt="Third")
    assert [u["content"]["text"] for u in old.updates("user_message_chunk")] == ["First", "Second"]
    assert all(word in world.model.requests[-1].text for word in ("First", "Second", "Third"))


@pytest.mark.parametrize("kind", [Editor, Client])
def test_a_fork_goes_its_own_way(world, kind):
    client = world.start(kind=kind)
    client.initialize()
    session = client.new_session()
    world.turn(client, session, prompt="Shared")
    with pytest.raises(AgentError, match="belongs to"):
        client.request("session/fork", sessionId=session, cwd=str(world.root))
    fork = client.request("session/fork", sessionId=session, cwd=str(world.workspace))["sessionId"]
    world.turn(client, session, prompt="Original")
    client.request("session/delete", sessionId=session)
    world.turn(client, fork, prompt="Copy")
    seen = world.model.requests[-1].text
    assert "Shared" in seen and "Copy" in seen and "Original" not in seen
    assert [s["sessionId"] for s in client.request("session/list")["sessions"]] == [fork]


def test_a_subagent_is_a_session_of_its_own_and_can_be_stopped_alone(world):
    client = connect(world)
    session = client.new_session()
    world.model.script(
        call("subagent", description="Look", prompt="Look around"),
        say("Nothing here."),
        call("subagent", description="Dawdle", prompt="Take your time"),
        SLOW,
    )
    client.submit(session, "Go")
    assert wait_for(lambda: "word" in client.text())
    first, second = (child["sessionId"] for child in client.shown(session, "subagent_update"))
    client.cancel(second)
    assert client.ending(session, 0)["stopReason"] == "end_turn"
    endings = [child["state"]["stopReason"] for child in client.shown(session, "subagent_update")]
    assert endings == ["end_turn", "cancelled"]
    assert [m["text"] for m in client.panel(first) if "text" in m] == [
        "Look around",
        "Nothing here.",
    ]
    assert {"type": "session", "sessionId": first} in client.calls_shown(session)[0]["content"]

    client.crash()
    later = connect(world)
    later.resume(session, replayFrom={"type": "start"})
    for id in (session, first, second):
        assert later.panel(id) == client.panel(id)
    later.crash()

    for capabilities, sessions in [({"subagents": {}}, {session, first, second}), ({}, {session})]:
        with world.launch(**capabilities) as old:
            old.reopen(session)
            assert {update["sessionId"] for update in old.calls("session/update")} == sessions


def test_login_and_logout(world):
    key = world.env.pop("DEEPSEEK_API_KEY")
    client = world.start(kind=Client)
    [method] = client.initialize(auth={"terminal": {}})["authMethods"]
    assert (method["type"], method["args"]) == ("terminal", ["login"])
    method, *_browser_sign_ins = client.initialize()["authMethods"]

    def is_refused():
        with pytest.raises(AgentError) as refusal:
            client.request("auth/login", methodId=method["methodId"])
        return refusal.value.code == -32000

    assert is_refused()
    assert world.run("login", "deepseek", input=f"{key}\n").returncode == 0
    client.request("auth/login", methodId=method["methodId"])
    world.turn(client, client.new_session())
    client.request("auth/logout")
    assert is_refused()


@pytest.mark.parametrize("name", ["plain.txt", 'a "b"\\\tc é.txt'])
def test_git_applies_every_patch(tmp_path, name):
    chance, path = random.Random(name), tmp_path / name
    for size in (0, 1, 5, 40, 40, 20_000, 20_000):
        lines = [f"line {n}\f" for n in range(size)]
        old = ("\n".join(lines) + chance.choice(["", "\n"])).encode() if size else None
        at = chance.randint(0, size)
        lines[at : at + chance.randint(0, 3)] = ["@@ -1 +1 @@", "new"]
        new = ("\n".join(lines) + chance.choice(["", "\n"])).encode()
        if old is not None:
            path.write_bytes(old)
        patch = git_patch([text.diff(path, old, new)[0]])
        apply = [need("git"), "apply", "--verbose", "-p1"]
        done = subprocess.run(apply, input=patch.encode(), cwd=Path("/"), capture_output=True)
        assert done.returncode == 0 and b"offset" not in done.stderr, done.stderr
        assert path.read_bytes() == new


def test_stopping_a_call_withdraws_its_question(world):
    editor = world.start(kind=Client)
    editor.initialize()
    session = editor.new_session()
    editor.answer = lambda _: None
    world.model.script(call("bash", command="touch a"))
    editor.submit(session, "Go")
    assert wait_for(editor.questions)
    card = editor.questions()[0]["subject"]["toolCall"]
    editor.request("tool_call/cancel", sessionId=session, **card)
    assert editor.ending(session, 0)["stopReason"] == "end_turn"
    [asked] = (m["id"] for _, m in editor.received if "method" in m and "id" in m)
    assert editor.calls("$/cancel_request") == [{"requestId": asked}]
