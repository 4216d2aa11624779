"""What people expect from other agents: saying why not, `!`, `/review`, `/status` and titles."""

import re
from pathlib import Path

import pytest

from harness import Editor, call, need_sandbox, say, together
from harness.threads import Thread

WRITE = call("write", file_path="a", content="x")


class WithForms(Editor):
    typed = "Use b instead"

    def _serve(self, method, params):
        if method == "elicitation/create":
            return {"result": {"action": "accept", "content": {"reason": self.typed}}}
        return super()._serve(method, params)


def with_forms(world):
    editor = world.start(kind=WithForms)
    editor.initialize(elicitation={"form": {}})
    return editor, editor.new_session()


def test_with_forms_the_reason_for_a_reject_goes_to_the_model_at_once(world):
    editor, session = with_forms(world)
    editor.answer = lambda _: "reject_with_reason"
    [result] = world.turn(editor, session, WRITE)
    assert result.endswith("They said:\nUse b instead") and not (world.workspace / "a").exists()


@pytest.mark.parametrize(
    ("client", "answer"), [("zed", "reject_with_reason"), ("codecompanion", "reject_once")]
)
def test_without_forms_the_turn_ends_and_the_next_prompt_is_the_reason(world, client, answer):
    editor = world.launch(name=client)
    session = editor.new_session()
    editor.answer = lambda _: answer
    world.model.script(together(WRITE, call("write", file_path="c", content="x")))
    assert editor.prompt(session, "Go") == "end_turn"
    [question] = editor.questions()
    assert len(world.model.requests) == 1 and "in your next message" in editor.text()
    assert question["options"][-1]["optionId"] == answer
    world.turn(editor, session, prompt="Use b instead")
    told = world.model.requests[-1].text
    assert "next message says why" in told and "another way" not in told


def test_a_reject_in_a_subagent_ends_its_parents_turn_too(world):
    editor, session = world.open()
    editor.answer = lambda _: "reject_with_reason"
    world.model.script(call("subagent", description="Work", prompt="Work"), WRITE)
    assert editor.prompt(session, "Go") == "end_turn" and len(world.model.requests) == 2


def test_comments_on_a_plan_go_to_the_model_and_are_no_failure(world):
    editor, session = with_forms(world)
    editor.answer = lambda _: "reject_once"
    [result] = world.turn(editor, session, call("exit_plan_mode", plan="A"), prompt="/plan Go")
    assert "Use b instead" in result and editor.cards()[0]["status"] == "completed"


def test_a_command_of_the_users_runs_unasked_in_the_sandbox_with_no_request(world):
    need_sandbox("bubblewrap")
    thread = Thread(world, world.launch())
    outside = world.user_home / "outside"
    thread.type(f'!echo $((6 * 7)) | tee made; python3 -c \'open("{outside}", "w")\'')
    assert not world.model.requests and not thread.editor.questions()
    assert (world.workspace / "made").exists() and not outside.exists()
    assert "42" in str(thread.editor.cards()) and "42" in thread.told()


def test_a_user_whose_command_is_blocked_gets_advice_that_they_can_follow(world):
    need_sandbox("bubblewrap")
    said = world.run("run", """!python3 -c 'open("/usr/blocked", "w")'""").stdout
    assert "`/add-dir FOLDER`" in said and "writable_paths" not in said


def test_in_a_terminal_the_whole_output_is_the_answer(world):
    assert world.run("run", "!seq 40").stdout.split()[1:-1] == [str(n) for n in range(1, 41)]


def test_a_prompt_that_begins_with_an_image_is_no_command(world):
    world.turn(*world.open(), prompt="![shot](a.png) What is this?")
    assert "What is this?" in world.model.requests[-1].text


def test_a_review_has_the_request_and_the_diff_but_not_the_conversation(world):
    thread = Thread(world)
    world.model.script(call("write", file_path="a.py", content="x = 1 / 0\n"), say("Trust me."))
    thread.editor.prompt(thread.id, "Set x")
    finding = "a.py:1 divides by zero."
    world.model.script(call("bash", command="touch b"), say("It divides by zero."), say(finding))
    assert thread.type("/review").strip() == finding
    first, _, last = world.model.requests[-3:]
    assert "Set x" in first.text and "+x = 1 / 0" in first.text and "Trust me" not in first.text
    assert "path:line for each" in last.text and not (world.workspace / "b").exists()
    assert finding in thread.told()


def test_status_has_the_settings_and_what_plugins_add(world):
    source = """
from dsh_acp.seams.status import Status
def apply(ctx):
    ctx.on(Status)(lambda _: {"Weather": "Fine"})
"""
    world.plugin("weather", source)
    thread = Thread(world)
    thread.told()
    labels = re.findall(r"\*\*(.*):\*\*", said := thread.type("/status"))
    assert {"Model", "Mode", "Sandbox", "Context", "Cost", "Weather"} <= set(labels)
    assert "`auto`" in said and "tokens" in said
    assert "has cost $" in thread.type("/cost") and "new thread" in thread.type("/clear")


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        (["/plan Move the cache"], "Plan: Move the cache"),
        (["/init"], "Write an AGENTS.md for this project"),
        (["/rename  My   own", "Go"], "My own"),
    ],
)
def test_a_title_is_no_slash_command(world, prompts, title):
    editor, session = world.open()
    world.model.script(say("Done."))
    for prompt in prompts:
        editor.prompt(session, prompt)
    assert editor.request("session/list")["sessions"][0]["title"] == title


def test_export_writes_a_private_file_and_overwrites_nothing(world):
    thread = Thread(world)
    thread.write("a", "x\n", prompt="Make a")
    written = Path(re.search("Wrote `(.*?)`", thread.type("/export"))[1])
    assert "Make a" in written.read_text() and written.stat().st_mode & 0o777 == 0o600
    thread.type("/export my thread.md")
    assert "Make a" in (world.workspace / "my thread.md").read_text()
    assert "sessions export" in thread.type("/export page.html")
    assert "exists already" in thread.type("/export a")
