"""The page shows what is so, and an update moves nothing that the user is reading or writing."""

import json
import random
import re
import signal
import time

import pytest
from playwright.sync_api import expect

from harness import Reply, call, say, wait_for
from harness.model import chat_frame
from harness.web import Served, button, row, run_turn, send

pytestmark = pytest.mark.interop

WAIT = "until [ -e {} ]; do sleep 0.05; done"
AT_THE_END = "(box) => box.scrollHeight - box.scrollTop - box.clientHeight < 5"
QUESTION = {"question": "Which?", "options": [{"label": "Postgres"}, {"label": "SQLite"}]}


def until(page, condition, locator):
    page.wait_for_function(condition, arg=locator.element_handle())


def test_output_stays_at_its_end_when_the_command_ends_and_the_view_changes(world, page):
    page.goto(Served(world, "--mode", "auto").link)
    run_turn(world, page, "Go", call("bash", command="seq 120; sleep 0.3; echo FAILED; false"))
    terminal = page.locator(".terminal")
    until(page, AT_THE_END, terminal)
    for view in ("Trajectory", "Chat"):
        page.get_by_role("link", name=view, exact=True).click()
        expect(page.get_by_role("link", name=view, exact=True)).to_have_attribute(
            "aria-current", "page"
        )
    until(page, AT_THE_END, terminal)
    assert terminal.evaluate("(box) => box.scrollTop") > 0


@pytest.mark.parametrize("view", ["Chat", "Trajectory"])
def test_new_output_moves_neither_the_place_nor_the_selection(world, page, view):
    page.goto(Served(world, "--mode", "auto").link)
    world.model.script(
        call("bash", command=f"seq 100; {WAIT.format('go')}; seq 101 200"), say("Ok")
    )
    send(page, "Go")
    page.get_by_role("link", name=view, exact=True).click()
    if view == "Trajectory":
        row(page, "seq 100").click()
    terminal = page.locator(".terminal")
    line = terminal.get_by_text("30", exact=True)
    until(page, f"(box) => box.scrollTop > 0 && ({AT_THE_END})(box)", terminal)
    page.wait_for_timeout(100)
    line.select_text()
    page.wait_for_timeout(100)
    place = terminal.evaluate("(box) => box.scrollTop")
    world.write("go", "")
    expect(terminal).to_contain_text("200")
    expect(page.locator(".view")).to_contain_text("Ok")
    assert terminal.evaluate("(box) => box.scrollTop") == place
    assert page.evaluate("String(getSelection())").strip() == "30"


def test_long_output_shows_its_newest_lines_a_true_count_and_can_be_saved(world, page):
    page.goto(Served(world, "--mode", "auto").link)
    world.model.script(call("bash", command="seq 100000; sleep 600"))
    send(page, "Go")
    terminal = page.locator(".terminal")
    expect(terminal).to_contain_text("99999\n100000")
    button(page, "Stop").click()
    expect(terminal).to_contain_text("Stopped.")
    hidden, first = re.match(r"(\d+) earlier .*\n(\d+)\n", terminal.text_content()).groups()
    assert int(hidden) == int(first) - 1
    with page.expect_download() as download:
        button(page, "Save it all").click()
    assert download.value.path().read_text().split() == [str(n) for n in range(1, 100001)]


def test_a_form_sends_the_answer_that_was_meant(world, page):
    page.goto(Served(world).link)
    world.model.script(call("ask_user_question", questions=[QUESTION]), say("Done."))
    send(page, "Ask")
    page.get_by_label("Postgres").check()
    page.get_by_label("Something else").press_sequentially("MySQL\n")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Postgres")).not_to_be_checked()
    expect(page.locator(".card .status")).to_have_text("Waiting")
    button(page, "Answer").click()
    expect(page.locator(".reply")).to_have_text("Done.")
    assert world.model.requests[-1].results == ["Which?\nMySQL"]


def test_a_form_marks_what_is_required_and_refuses_bad_values(world, page):
    fields = {
        "mail": {"type": "string", "format": "email"},
        "day": {"type": "string", "format": "date"},
        "tags": {"type": "array", "minItems": 1, "items": {"enum": ["red"]}},
    }
    asked = {"message": "Fill", "requestedSchema": {"properties": fields, "required": ["day"]}}
    page.goto(Served(world).link)
    expect(page.get_by_label("Prompt")).to_be_visible()
    page.evaluate(
        """async (asked) => {
          const { form } = await import("/static/form.js");
          document.querySelector(".entries").append(form(asked, (said) => (window.said = said)));
        }""",
        asked,
    )
    expect(page.locator(".required")).to_have_count(2)
    page.get_by_label("mail").fill("nobody")
    for fix in (
        lambda: page.get_by_label("mail").fill("a@example.test"),
        lambda: page.get_by_label("day").fill("2027-01-02"),
        page.get_by_label("red", exact=True).check,
    ):
        button(page, "Answer").click()
        assert page.evaluate("window.said") is None
        fix()
    button(page, "Answer").click()
    content = {"mail": "a@example.test", "day": "2027-01-02", "tags": ["red"]}
    assert page.evaluate("window.said.content") == content


@pytest.mark.parametrize(
    "asking", [call("ask_user_question", questions=[QUESTION]), call("bash", command="touch a")]
)
def test_a_question_that_a_reload_ended_reads_stopped(world, page, asking):
    page.goto(Served(world).link)
    world.model.script(asking)
    send(page, "Ask")
    expect(page.locator(".question")).to_be_visible()
    page.reload()
    expect(page.locator(".card .status")).to_have_text("Stopped")
    expect(page.locator(".card")).not_to_contain_text(re.compile("No answer|it ran"))
    assert len(world.model.requests) == 1


def test_each_tab_keeps_its_own_draft_and_a_closed_tabs_comes_back(world, page):
    link = Served(world).link
    page.goto(link)
    page.get_by_label("Prompt").fill("Half a thought")
    other = page.context.new_page()
    other.goto(link)
    expect(other.get_by_label("Prompt")).to_have_value("")
    run_turn(world, other, "Something else")
    page.reload()
    expect(page.get_by_label("Prompt")).to_have_value("Half a thought")
    page.close()
    other.get_by_role("link", name="New chat").click()
    other.reload()
    expect(other.get_by_label("Prompt")).to_have_value("Half a thought")


def test_a_reminder_fires_behind_another_chat(world, page):
    page.goto(Served(world).link)
    run_turn(world, page, "Remind me", call("reminder_set", text="Tea", after_seconds=3))
    world.model.script(say("Tea time."))
    page.get_by_role("link", name="New chat").click()
    expect(page.locator(".session .status")).to_have_text("Reminder set")
    expect(page.locator(".session .status")).to_have_count(0)
    assert "Reminder 1 is due: Tea" in world.model.requests[-1].text


def test_a_prompt_shows_while_the_server_does_not_answer(world, page):
    served = Served(world)
    page.goto(served.link)
    expect(button(page, "Jobs")).to_be_visible()
    world.model.script(say("Here."))
    served.process.send_signal(signal.SIGSTOP)
    try:
        send(page, "Anybody?")
        expect(page.locator(".sending")).to_have_text("Anybody?Sending…")
    finally:
        served.process.send_signal(signal.SIGCONT)
    expect(page.locator(".reply")).to_have_text("Here.")
    expect(page.locator(".sending")).to_have_count(0)


def test_a_killed_turn_lasts_until_its_last_output_which_stays_and_cannot_be_forked(world, page):
    editor, session = world.open("--mode", "auto")
    world.model.script(call("bash", command="for n in $(seq 99); do echo line$n; sleep 0.1; done"))
    editor.start_prompt(session, "Count")
    assert wait_for(lambda: list(world.home.glob("sessions/*/*.jsonl")))
    assert wait_for(lambda: "line15" in world.log_file(session).read_text())
    editor.crash()
    page.goto(Served(world).link)
    page.get_by_role("link", name="Count").click()
    expect(row(page, "Turn 1").locator(".figure").first).to_have_text(re.compile(r"^\d\.\d s$"))
    button(page, "Fork").click()
    expect(page.get_by_role("alert")).to_contain_text("no finished turn")
    world.launch().reopen(session)
    expect(row(page, "Turn 1")).to_contain_text("interrupted")
    row(page, "seq 99").click()
    expect(page.locator(".terminal")).to_contain_text("line15")


def test_a_turn_that_another_client_begins_never_reads_killed(world, page):
    editor, session = world.open()
    world.turn(editor, session, prompt="First")
    editor.crash()
    page.goto(Served(world).link)
    page.get_by_role("link", name="First").click()
    expect(row(page, "Turn 1")).to_be_visible()
    page.evaluate(
        """new MutationObserver(() => (window.killed ||= /killed/.test(document.body.innerText)))
          .observe(document.body, { subtree: true, childList: true })"""
    )
    editor = world.launch()
    editor.reopen(session)
    world.model.script(say(*["word "] * 1000, pause=0.02))
    editor.start_prompt(session, "Second")
    expect(row(page, "Turn 2")).to_contain_text("running")
    assert page.evaluate("window.killed") is False


def test_a_double_click_forks_once(world, page):
    page.goto(Served(world).link)
    run_turn(world, page, "Original")
    button(page, "Fork").dblclick(delay=150)
    expect(page.get_by_role("heading", level=1)).to_have_text("Original (fork)")
    assert len(list(world.home.glob("sessions/*/*.jsonl"))) == 2


def test_search_finds_any_letter_case_and_a_stopped_reply_and_forgets_what_is_deleted(world, page):
    editor, session = world.open()
    world.model.script(say("zeppelin ", *["word "] * 1000, pause=0.02))
    turn = editor.start_prompt(session, "Öl kaufen")
    assert wait_for(lambda: "word" in editor.text())
    editor.cancel(session)
    turn.result(20)
    page.goto(Served(world).link)
    for words in ("öl", "zeppelin"):
        page.get_by_label("Search sessions").fill(words)
        expect(page.locator(".session .excerpt mark")).to_have_text(re.compile(words, re.I))
    for _ in range(2):
        page.locator(".session").click()
        button(page.get_by_label("Details"), "Close").click()
    editor.request("session/delete", sessionId=session)
    expect(page.locator(".session")).to_have_count(0)


@pytest.mark.parametrize("api", ["chat", "messages", "responses"])
def test_tokens_and_cost_are_those_of_each_wires_stream(world, page, api):
    price = "price = { input = 10, cached = 1, output = 100 }"
    world.configure(f'[providers.p]\napi = "{api}"\nbase_url = "{world.model.url}"\n{price}')
    page.goto(Served(world, "--model", "p/scripted").link)
    world.model.script(say("Hi.", tokens=5000, cached=4000))
    send(page, "Hello")
    page.get_by_role("link", name="Trajectory").click()
    figures = row(page, "Step 1").locator(".figure.usage")
    expect(figures).to_have_text(["5k", "80%", "20", "$0.0160"])  # 1000 * 10 + 4000 + 20 * 100


def test_a_reply_without_usage_makes_the_cost_a_floor(world, page):
    page.goto(Served(world).link)
    run_turn(world, page, "Priced")
    world.model.script(Reply(raw=[chat_frame({"content": "Free?"}, "stop"), b"data: [DONE]\n\n"]))
    send(page, "Again")
    page.get_by_role("link", name="Trajectory").click()
    expect(page.locator(".total").filter(has_text="Cost")).to_contain_text("≥ $")


# Feeds batches to a timeline as they come, and gives each node's kind, label, times and children.
FOLLOW = """async (id) => {
  const { Timeline } = await import("/static/timeline.js");
  const { connect } = await import("/static/server.js");
  const { endOf } = await import("/static/times.js");
  const tree = (node) => [
    node.kind, node.label, node.start, endOf(node), node.usage ?? null, node.output ?? null,
    node.children.filter(({ hidden }) => !hidden).map(tree),
  ];
  const live = new Timeline();
  connect(`/sessions/${id}/log`, (news) => news.forEach((batch) => live.feed(batch)), () => {});
  window.treeOf = (batches) => {
    const timeline = batches ? new Timeline() : live;
    for (const batch of batches ?? []) timeline.feed(batch);
    return timeline.root.children.map(tree);
  };
}"""


@pytest.mark.parametrize("seed", range(2))
def test_a_followed_session_equals_its_export_and_children_lie_within_parents(world, page, seed):
    rng = random.Random(seed)
    editor, session = world.open("--mode", "auto")
    helper = {"description": "Helper", "prompt": "Help"}
    world.turn(editor, session, call("subagent", **helper), say("Helped."))
    page.goto(Served(world).link)
    expect(page.get_by_label("Prompt")).to_be_visible()
    page.evaluate(FOLLOW, session)
    inner = call("bash", command="echo a; sleep 0.25; echo b")
    kinds = ["new", "follow-up", "follow-up", "job", "kill", "killed follow-up"]
    for kind in rng.sample(kinds, len(kinds)):
        delegation = call("subagent", **helper, **({"resume": 1} if "follow-up" in kind else {}))
        if kind == "job":
            world.turn(editor, session, call("bash", command="sleep 600", run_in_background=True))
        elif "kill" in kind:
            asked = len(world.model.requests)
            world.model.script(delegation, say(*["word "] * 1000, pause=0.02))
            editor.start_prompt(session, "Go")
            assert wait_for(lambda asked=asked: len(world.model.requests) == asked + 2)
            time.sleep(rng.uniform(0.1, 0.4))
            editor.crash()
            editor = world.launch("--mode", "auto")
            editor.reopen(session)
        else:
            world.turn(editor, session, delegation, inner, say("Helped."))
    exported = world.run("sessions", "export", session).stdout
    whole = page.evaluate(
        "(batches) => treeOf(batches)",
        json.loads(exported.partition('id="log">')[2].partition("</script>")[0]),
    )
    wait_for(lambda: page.evaluate("treeOf()") == whole)
    assert page.evaluate("treeOf()") == whole
    agents = []

    def check(node):
        kind, _, start, end, *_, children = node
        agents.extend([sum(child[0] == "step" for child in children)] * (kind == "agent"))
        for child in children:
            assert start <= child[2] <= child[3] <= end, (node[:4], child[:4])
            check(child)

    for turn in whole:
        check(turn)
    assert sorted(agents) == [1, 1, 1, 2, 2, 2]
