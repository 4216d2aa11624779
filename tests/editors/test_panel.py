"""What the panel shows and asks, and the slash commands."""

from harness import call, wait_for
from harness.zed_like import ZedLike

PROGRESS = '''
from dsh_acp.seams.events import ToolOutput
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Tools

needs = (Tools, Session)

def apply(ctx):
    @ctx[Tools].add(ctx)
    async def work(call: Call) -> str:
        """Work."""
        for step in ("first\\n", "second\\n"):
            await ctx[Session].stream(ToolOutput(call.id, step))
        return "finished"
'''
COLOURS = {"question": "Which colour?", "options": [{"label": "Red"}, {"label": "Blue"}]}


def test_a_reload_shows_what_the_turn_showed(world, zed):
    session = zed.new_session()
    world.write("a.txt", "one\ntwo\n")
    world.turn(
        zed,
        session,
        call("todo_write", todos=[{"content": "Edit", "status": "in_progress"}]),
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="two", new_string="2"),
        call("bash", command="touch b; cat a.txt; exit 3"),
        prompt="Number the lines",
    )
    *_, edit, command, _ = zed.cards()
    assert edit["content"][0]["newText"] == "one\n2\n"
    assert edit["locations"][0]["line"] == 1  # Zed counts from 0
    assert (command["terminal"], command["terminal_exit"]["exit_code"]) == ("one\n2\n", 3)
    assert zed.updates("session_info_update")[0]["title"] == "Number the lines"
    assert zed.updates("plan") and zed.updates("usage_update")
    zed.crash()
    again = world.start(kind=ZedLike)
    again.initialize()
    again.reopen(session)
    assert [u for u in again.view() if u["sessionUpdate"] != "user_message_chunk"] == zed.view()


def test_progress_is_live_unless_the_client_would_repeat_it(world):
    world.plugin("work", PROGRESS)
    for client, updates in (("zed", 3), ("Agentic.nvim", 1)):
        editor, session = world.open(name=client)
        world.turn(editor, session, call("work"))
        shown = [str(u["content"]) for u in editor.updates("tool_call_update") if "content" in u]
        assert len(shown) == updates
        assert all(word in shown[-1] for word in ("first", "second", "finished"))


def test_commands_are_announced_late_and_again_and_need_no_model(world, zed):
    session = zed.request("session/new", cwd=str(world.workspace))["sessionId"]
    assert wait_for(zed.commands)
    assert {"help", "diff", "init", "review"} <= set(zed.commands())
    (replied, reply), (announced, _) = zed.received[1:3]
    assert "sessionId" in reply["result"] and announced > replied
    zed.prompt(session, "/help")
    assert len(zed.updates("available_commands_update")) >= 2
    assert all(f"`/{name}" in zed.text() for name in zed.commands())

    zed.prompt(session, "/diff")
    assert "changed no file" in zed.text()
    assert not world.model.requests

    world.turn(zed, session, prompt="/review the parser")
    assert "Review the parser." in world.model.requests[-1].text
    world.turn(zed, session, prompt="/init")
    assert "Write AGENTS.md" in world.model.requests[-1].text
    [listed] = zed.request("session/list")["sessions"]
    assert listed["title"].startswith("Write an AGENTS.md")  # the first in the conversation


def test_questions_as_a_form(world):
    zed = world.start(kind=ZedLike)
    zed.initialize(elicitation={"form": {}})
    filled = {"question_1": ["Red", "Blue"], "question_1_other": "Teal", "question_2": "Ada"}
    zed.form = lambda _: {"action": "accept", "content": filled}
    questions = [COLOURS | {"multi_select": True}, {"question": "Its name?"}]
    [result] = world.turn(zed, zed.new_session(), call("ask_user_question", questions=questions))
    assert result == "Which colour?\nRed, Blue, Teal\n\nIts name?\nAda"
    assert set(zed.calls("elicitation/create")[0]["requestedSchema"]["properties"]) == set(filled)


def test_questions_as_options_or_else_in_plain_text(world, zed):
    ask = call("ask_user_question", questions=[COLOURS, {"question": "Its name?"}])
    zed.answer = lambda asked: asked["options"][1]["optionId"]
    [result] = world.turn(zed, zed.new_session(), ask)
    assert result.startswith("Which colour?\nBlue\n\nIts name?\nNo answer. Ask this in your reply")

    neovim, session = world.open(name="CodeCompanion.nvim")
    [result] = world.turn(neovim, session, ask)
    assert result.count("No answer") == 2 and not neovim.questions()
