"""A question takes only the input that was meant for it, and shows what it is about."""

import json

import pytest
from playwright.sync_api import expect

from harness import call, say
from harness.model import together
from harness.rewinding import commit_all, git
from harness.web import Served, button, run_turn, send

pytestmark = pytest.mark.interop

# The second click of a double click, at the worst moment and in the worst place.
CLICK_THE_NEXT_QUESTION = """() => new MutationObserver(() => {
  document.querySelector(".question[aria-label*=precious] .primary")?.click();
}).observe(document.body, { childList: true, subtree: true })"""
SHOW_A_FORM = """async (asked) => {
  const { form } = await import("/static/form.js");
  const keep = (response) => (window.answer = JSON.stringify(response));
  document.querySelector(".entries").append(form(asked, keep));
}"""


def test_a_double_click_approves_only_the_first_of_two_calls(world, page):
    precious = world.write("precious.txt", "Keep me")
    first, second = call("bash", command="mkdir first"), call("bash", command="rm precious.txt")
    world.model.script(together(first, second), say("Done."))
    page.goto(Served(world).link)
    page.evaluate(CLICK_THE_NEXT_QUESTION)
    send(page, "Tidy up")
    button(page, "Allow").dblclick()
    question = page.get_by_role("group", name="rm precious.txt")
    expect(question.locator(".primary")).to_be_enabled()
    question.locator(".primary").dispatch_event("click", {"detail": 2})  # a slow one
    assert "`" not in question.text_content()
    button(question, "Reject").click()
    expect(page.locator(".card .status")).to_have_text(["Done", "Rejected"])
    assert precious.exists() and (world.workspace / "first").is_dir()
    assert "Do not try" not in page.locator(".thread").text_content()


def test_a_question_leaves_the_typing_alone_and_escape_stops_the_turn(world, page):
    world.model.script(call("bash", command="touch never"))
    page.goto(Served(world).link)
    send(page, "Go")
    expect(button(page, "Allow")).to_be_visible()
    page.keyboard.type("and then")
    expect(page.get_by_label("Prompt")).to_have_value("and then")
    button(page, "Reject").focus()
    page.keyboard.press("Escape")
    expect(page.locator(".thread .notice")).to_have_text("Stopped.")
    assert not (world.workspace / "never").exists()


def test_a_reject_can_come_with_its_reason(world, page):
    world.model.script(call("bash", command="touch never"), say("Understood."))
    page.goto(Served(world).link)
    send(page, "Go")
    button(page, "Reject and say why").click()
    page.get_by_label("What should happen instead?").fill("Call it otherwise")
    button(page, "Answer").click()
    expect(page.locator(".reply").last).to_have_text("Understood.")
    assert "Call it otherwise" in world.model.requests[-1].results[0]


def test_a_commit_is_shown_and_asked_about(world, page):
    commit_all(world)
    world.configure('mode = "auto"')
    page.goto(Served(world).link)
    run_turn(world, page, "Go", call("write", file_path="a", content="new\n"))
    send(page, "/commit Add a")
    expect(page.locator(".thread")).to_contain_text("+++ b/a")
    button(page.get_by_role("group", name="Commit this"), "Commit").click()
    expect(page.locator(".thread")).to_contain_text("Committed")
    assert git(world, "show", "HEAD:a") == b"new\n"


def test_a_form_gives_each_kind_of_field_its_type(world, page):
    properties = {
        "count": {"type": "integer", "minimum": 1},
        "size": {"type": "string", "enum": ["small", "large"], "default": "large"},
        "wrapped": {"type": "boolean"},
        "note": {"type": "string"},
    }
    asked = {
        "message": "The server `desk` asks",
        "requestedSchema": {"properties": properties, "required": ["count"]},
    }
    page.goto(Served(world).link)
    expect(page.get_by_label("Mode", exact=True)).to_be_visible()
    page.evaluate(SHOW_A_FORM, asked)
    expect(page.locator("form code")).to_have_text("desk")
    button(page, "Answer").click()
    assert page.evaluate("window.answer") is None
    page.get_by_label("count").fill("3")
    button(page, "Answer").click()
    content = json.loads(page.evaluate("window.answer"))["content"]
    assert content == {"count": 3, "size": "large", "wrapped": False}


def test_a_change_of_only_line_endings_or_the_last_newline_shows(world, page):
    world.write("a.txt", "one\n")
    world.write("b.txt", "two\n")
    world.model.script(
        together(call("read", file_path="a.txt"), call("read", file_path="b.txt")),
        call("bash", command="sed -i 's/$/\\r/' a.txt"),
        call("write", file_path="b.txt", content="two"),
        say("Done."),
    )
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Go")
    expect(page.locator(".patch .ending")).to_have_text(["LF", "CRLF", "No newline at the end"])
