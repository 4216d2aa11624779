"""The `small` preset on the wire, with a scripted Ollama that sends a few characters at a time."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from harness import AgentError, call, need_sandbox, say
from harness.editor import allow_once

SUMS = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"
FILLER = "\n" + "".join(f"# This is line {number} of a long file.\n" for number in range(50))
TEST = "from sums import add\n\nassert add(1, 2) == 3\n"


def action(name, thought="Task: work.", **arguments):
    return {"thought": thought, "name": name, "arguments": arguments}


def answer(text="Done.", thought="Done."):
    return action("answer", thought, text=text)


def edit(old, new, file_path="sums.py"):
    return action("edit", file_path=file_path, old_string=old, new_string=new)


def allows(request, reply):
    return Draft202012Validator(request.body["format"]).is_valid(reply)


DRAFT = action("edit", file_path="sums.py")
FIXED = SUMS.replace("a - b", "a + b")
FIX = edit("    return a - b", "    return a + b")
BROKEN = edit("    return a - b", "    return (a + b")


class Thread:
    def __init__(self, world, source=SUMS):
        world.model.be_ollama(parameters=3 * 10**9)
        world.env["OLLAMA_BASE_URL"] = world.model.url
        self.world, self.sums = world, world.write("sums.py", source)
        self.editor, self.session = world.open("--model", "ollama/scripted")
        self.editor.answer = allow_once

    def ask(self, prompt, *replies, pause=0):
        """Gives the turn's requests."""
        texts = (reply if isinstance(reply, str) else json.dumps(reply) for reply in replies)
        pieces = (re.findall("(?s).{1,3}", text) for text in texts)
        self.world.model.script(*(say(*each, pause=pause) for each in pieces))
        self.world.model.requests.clear()
        assert self.editor.prompt(self.session, prompt) == "end_turn"
        return list(self.world.model.requests)

    def titles(self):
        return [card["title"] for card in self.editor.cards()]


@pytest.fixture
def thread(world):
    return Thread(world)


@pytest.fixture
def long_thread(world):
    return Thread(world, SUMS + FILLER)


def test_the_user_sees_streamed_words_and_no_json(thread):
    words = 'It says "hi" \\ 😀\nin two lines.'
    thread.ask("What does it say?", answer(words, "Question: easy."), pause=0.02)
    assert thread.editor.text() == words
    assert len(thread.editor.updates("agent_message_chunk")) > 2  # one names the preset
    thoughts = thread.editor.updates("agent_thought_chunk")
    assert "".join(chunk["content"]["text"] for chunk in thoughts) == "Question: easy."


def test_an_edit_is_an_ordinary_call_that_can_be_undone(thread):
    thread.ask("Fix add in sums.py", FIX, answer())
    assert thread.titles() == ["Read sums.py", "Edit sums.py"]
    assert thread.sums.read_text() == SUMS.replace("a - b", "a + b")
    thread.editor.prompt(thread.session, "/undo")
    assert thread.sums.read_text() == SUMS


def test_the_history_has_the_reply_as_it_was_written_so_the_cache_stays_warm(thread):
    first, second = thread.ask("Fix add in sums.py", FIX, answer())
    assert "tools" not in second.body
    assert second.history == [
        *first.history,
        {"role": "assistant", "content": json.dumps(FIX)},
        {"role": "user", "content": "Changed sums.py."},
    ]


def test_the_first_request_is_short_and_names_no_path_of_this_machine(thread):
    [request] = thread.ask("What does sums.py do?", answer(thought="Question: easy."))
    assert request.prompt_bytes < 3000
    assert str(thread.world.root) not in request.text
    assert SUMS in request.history[-1]["content"]


def test_a_file_is_found_by_a_word_of_the_request(thread):
    thread.world.write("shop/cart.py", "def subtotal(prices):\n    return sum(prices)\n")
    thread.ask("Subtotals are off by a cent", answer(thought="Question: easy."))
    assert thread.titles() == ["Read shop/cart.py"]


def test_a_hidden_file_is_not_read_unasked(thread):
    thread.world.write(".settings", "subtotal_key=made-up\n")
    [request] = thread.ask("Where is the subtotal?", answer(thought="Question: easy."))
    assert "made-up" not in request.text


@pytest.mark.parametrize("seconds", [5, 0], ids=["listed in time", "listing timed out"])
def test_a_file_that_a_rule_hides_is_neither_listed_nor_read(world, seconds):
    world.configure('permissions.deny.reads = ["payroll.csv"]')
    limit = f"from dsh_plugins.agent.small import briefing\nbriefing.LISTING_SECONDS = {seconds}\n"
    world.plugin("limit", f"{limit}def apply(ctx): pass\n")
    world.write("payroll.csv", "made-up salary\n")
    [request] = Thread(world).ask("Which salary is highest?", answer(thought="Question: easy."))
    assert "payroll" not in request.text
    assert "made-up" not in request.text


def test_a_short_file_is_written_out_as_plain_code(thread):
    block = f"```\n{FIXED}```"
    first, second, third = thread.ask("Fix add in sums.py", DRAFT, block, answer())
    assert allows(first, DRAFT)
    assert not allows(first, FIX)
    assert "format" not in second.body
    assert third.history[-2] == {"role": "assistant", "content": block}
    assert thread.titles() == ["Read sums.py", "Draft sums.py", "Edit sums.py"]
    assert (thread.sums.read_text(), thread.editor.text()) == (FIXED, "Done.")


def test_a_draft_keeps_the_files_line_endings_and_blank_lines(thread):
    thread.sums.write_bytes(SUMS.replace("\n", "\r\n").encode("utf-8-sig"))
    squeezed = FIXED.replace("\n\n\n", "\n\n")
    thread.ask("Fix add in sums.py", DRAFT, f"Here:\n```python\n{squeezed}```\nOK?", answer())
    assert thread.sums.read_bytes() == FIXED.replace("\n", "\r\n").encode("utf-8-sig")


def test_a_new_file_may_hold_a_code_block(thread):
    readme = "# Sums\n\n```sh\nmake\n```\n\n```\nmake test\n```\n\nThat is all.\n"
    begin = action("write", file_path="README.md")
    thread.ask("Write a README", begin, f"```markdown\n{readme}```", answer())
    assert (thread.world.workspace / "README.md").read_text() == readme


@pytest.mark.parametrize(
    "flawed",
    [
        "I would change the minus to a plus.",
        "```\ndef add(a, b):\n    return a + b\n```",
        "```\ndef add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a *",
        f"```\n{SUMS}```",
    ],
    ids=["no code", "drops the rest", "no end", "no change"],
)
def test_a_flawed_draft_is_sampled_again(thread, flawed):
    thread.ask("Fix add in sums.py", DRAFT, flawed, f"```\n{FIXED}```", answer())
    assert (thread.sums.read_text(), len(thread.editor.questions())) == (FIXED, 1)


def test_a_new_file_with_the_name_of_an_old_one_gets_the_name_in_the_request(thread):
    wrong, right = (action("write", file_path=name) for name in ("sums.py", "count.py"))
    requests = thread.ask("Write count.py for sums.py", wrong, right, "```\nn = 1\n```", answer())
    assert [allows(requests[1], reply) for reply in (wrong, right)] == [False, True]
    assert thread.sums.read_text() == SUMS


def test_a_file_that_was_not_read_cannot_be_drafted(thread):
    _, second = thread.ask("Go on", DRAFT, answer())
    assert "You have not seen all of sums.py" in second.history[-1]["content"]
    assert "a - b" not in second.text


@pytest.mark.parametrize("filler", ["", FILLER], ids=["short", "long"])
def test_a_masked_secret_is_neither_in_the_schema_nor_written_over(world, filler):
    world.env["SHOP_API_KEY"] = secret = "made-up-0123456789abcdef"
    thread = Thread(world, f'KEY = "{secret}"\n\n{SUMS}{filler}')
    request = thread.ask("Fix add in sums.py", FIX, answer())[0]
    assert [allows(request, reply) for reply in (DRAFT, FIX)] == [False, True]
    assert secret not in json.dumps([each.body for each in world.model.requests])
    assert secret in thread.sums.read_text()


def test_a_retry_does_not_take_the_place_of_the_request(thread):
    thread.world.model.script(say("no", status=400))
    with pytest.raises(AgentError):
        thread.editor.prompt(thread.session, "Rename double to twice in sums.py")
    thread.ask("/retry", edit("def double(a):", "def twice(a):"), answer())
    assert "def twice" in thread.sums.read_text()


def test_a_long_file_cannot_be_written_whole(long_thread):
    requests = long_thread.ask("Fix add in sums.py", DRAFT, answer())
    assert "Use `edit`" in requests[-1].history[-1]["content"]
    assert long_thread.sums.read_text() == SUMS + FILLER


def test_an_edit_of_a_long_file_can_name_only_its_lines(long_thread):
    long_thread.world.write("unseen.py", "    return a - b\n")
    request = long_thread.ask("Fix sums.py", FIX, answer())[0]
    assert allows(request, FIX)
    assert not allows(request, edit("    return a-b", "x"))
    assert not allows(request, edit("    return a - b", "x", file_path="unseen.py"))


def test_after_a_line_that_stands_twice_only_its_paragraphs_can_be_named(thread):
    sections = "[db]\nwait = 3\n\n[cache]\nwait = 3\n\n[mail]\nwait = 1\n"
    thread.world.write("app.ini", sections + FILLER)
    vague = edit("wait = 3", "wait = 9", "app.ini")
    exact = edit("[cache]\nwait = 3", "[cache]\nwait = 9", "app.ini")
    first, second, _ = thread.ask("In app.ini, have the cache wait 9", vague, exact, answer())
    assert allows(first, vague)
    assert allows(second, exact)
    assert not allows(second, vague)
    assert not allows(second, edit("wait = 1", "wait = 9", "app.ini"))


def test_a_task_cannot_be_answered_before_anything_is_done(thread):
    search = action("grep", pattern="add")
    first, second, third = thread.ask("Fix add in sums.py", search, FIX, answer())
    assert not allows(first, answer(thought="Task: done."))
    assert not allows(second, answer())
    assert allows(third, answer())


def test_the_model_can_answer_once_the_user_has_said_no(thread):
    thread.editor.answer = lambda _: "reject_once"
    assert allows(thread.ask("Fix add in sums.py", FIX, answer())[-1], answer())


def test_a_broken_edit_is_sampled_again_and_the_model_never_sees_it(thread):
    first, second, _ = thread.ask("Fix add in sums.py", BROKEN, FIX, answer())
    assert second.history == first.history
    assert [each.body["options"]["temperature"] for each in (first, second)] == [0, 0.8]
    assert thread.titles() == ["Read sums.py", "Edit sums.py"]


def test_an_edit_that_stays_broken_is_refused_without_a_question(thread):
    requests = thread.ask("Fix add in sums.py", BROKEN, BROKEN, BROKEN, answer())
    assert "syntax error" in requests[-1].history[-1]["content"]
    assert (thread.sums.read_text(), thread.editor.questions()) == (SUMS, [])


def test_the_named_check_runs_until_it_passes(thread):
    need_sandbox("bubblewrap")
    thread.world.write("test_sums.py", TEST)
    wrong = edit("    return a - b", "    return a * b * 1")
    right = edit("    return a * b * 1", "    return a + b")
    requests = thread.ask("Make `python3 test_sums.py` pass: fix sums.py", wrong, right, answer())
    assert "AssertionError" in requests[0].history[-1]["content"]
    assert [allows(request, answer()) for request in requests[1:]] == [False, True]
    assert thread.titles().count("python3 test_sums.py") == 3
    assert "`python3 test_sums.py` ran without error" in thread.editor.footnotes()[-1]


def test_a_check_that_the_user_refuses_is_not_asked_for_again(thread):
    thread.editor.answer = lambda q: "reject_once" if "python3" in str(q) else "allow_once"
    requests = thread.ask("Make `python3 test_sums.py` pass: fix sums.py", FIX, answer())
    assert thread.titles() == ["Rejected: python3 test_sums.py", "Read sums.py", "Edit sums.py"]
    assert allows(requests[-1], answer())


def test_what_a_rename_leaves_behind_is_the_next_edit(thread):
    thread.world.write("far/away.txt", f"{'filler ' * 400}\nsee double here\n")
    rename = edit("def double(a):", "def twice(a):")
    rest = edit("see double here", "see twice here", "far/away.txt")
    _, second, _ = thread.ask("Rename double to twice", rename, rest, answer())
    assert "far/away.txt:2:see double here" in second.history[-1]["content"]
    assert allows(second, rest)
    assert not allows(second, DRAFT)


def test_a_model_that_gets_nowhere_must_answer_and_the_user_is_told(thread):
    searches = [action("grep", pattern=f"nothing{number}") for number in range(6)]
    last = thread.ask("Fix it", *searches, answer())[-1]
    assert allows(last, answer())
    assert not allows(last, action("grep", pattern="more"))
    assert "The task may be unfinished" in thread.editor.text()


def test_a_side_question_gets_words(thread):
    thread.ask("Fix add in sums.py", FIX, answer())
    [request] = thread.ask("/btw why?", answer("Because."))
    assert not allows(request, FIX)
    assert thread.editor.text().rstrip().endswith("Because.")


def test_words_from_a_server_that_ignored_the_schema_are_shown(thread):
    thread.world.model.script(say("Plain ", "words."))
    thread.editor.prompt(thread.session, "Hello")
    assert thread.editor.text() == "Plain words."


def test_a_hosted_model_keeps_its_own_tool_calls(world):
    world.write("sums.py", SUMS)
    editor, session = world.open("--preset", "small")
    [page] = world.turn(editor, session, call("read", file_path="sums.py"))
    assert page == f"sums.py:\n```\n{SUMS}```"
    assert world.model.requests[0].tool_names == ["read", "write", "edit", "grep", "bash"]


def test_a_long_file_is_shown_a_page_at_a_time(world):
    world.write("long.txt", "".join(f"row {number:04}\n" for number in range(1, 1500)))
    editor, session = world.open("--preset", "small")
    [page] = world.turn(editor, session, call("read", file_path="long.txt", offset=100))
    assert page.endswith("row 0714\n```\n(There is more. Read on with offset=715.)")


def test_a_failing_test_brings_the_file_that_it_calls_and_cannot_be_edited(thread):
    thread.world.write("test_sums.py", TEST)
    request = thread.ask("`python3 test_sums.py` is red", FIX, answer())[0]
    assert allows(request, DRAFT)
    assert not allows(request, action("edit", file_path="test_sums.py"))
    assert not allows(request, answer(thought="Question: it is red."))


def test_asking_why_a_test_fails_can_be_answered(thread):
    thread.world.write("test_sums.py", TEST)
    reply = answer(thought="Question: it subtracts.")
    assert allows(thread.ask("Why does `python3 test_sums.py` fail?", reply)[0], reply)
