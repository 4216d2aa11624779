"""What a reload, a restart or another tab must not take away."""

import pytest
from playwright.sync_api import expect

from harness import Reply, call, say, wait_for
from harness.web import Served, button, send

pytestmark = pytest.mark.interop


def test_a_stop_an_undo_and_an_error_outlive_a_reload_and_retry_goes_on(world, page):
    world.model.script(
        say(*["word "] * 1000, pause=0.02),
        say("Forget me."),
        Reply(status=400, error="Out of order"),
        say("At last."),
    )
    page.goto(Served(world).link)
    send(page, "Ramble")
    expect(page.locator(".reply")).to_contain_text("word")
    button(page, "Stop").click()
    notices = page.locator(".thread .notice")
    expect(notices).to_have_count(1)
    for count, prompt in enumerate(["Again", "/undo ", "Fail"], start=1):
        send(page, prompt)
        expect(page.locator(".prompt")).to_have_count(count + 1)
        expect(notices).to_have_count(count)
        expect(button(page, "Stop")).to_be_hidden()
    expect(notices.last).to_contain_text("Out of order")
    live = notices.all_text_contents()

    page.reload()
    expect(notices).to_have_text(live)
    button(page, "Retry").click()
    expect(page.locator(".reply").last).to_have_text("At last.")
    expect(button(page, "Retry")).to_have_count(0)


def test_a_draft_and_a_mode_outlive_a_reload_and_a_restart(world, page):
    served = Served(world)
    page.goto(served.link)
    mode, prompt = page.get_by_label("Mode", exact=True), page.get_by_label("Prompt")
    mode.select_option("read-only")
    prompt.fill("Half a thought")
    page.wait_for_function("() => JSON.stringify(localStorage).includes('read-only')")
    page.reload()
    expect(mode).to_have_value("read-only")

    served.stop()
    expect(page.locator(".problem")).to_contain_text("The server has stopped")
    prompt.press("Enter")
    expect(prompt).to_have_value("Half a thought")
    restarted = Served(world)
    button(page, "Try again").click()
    expect(page.locator(".problem")).to_contain_text("It changes at each start")

    page.goto(restarted.link)
    expect(page.locator(".problem")).to_be_hidden()
    expect(mode).to_have_value("read-only")
    world.model.script(call("write", file_path="a.txt", content="a"), say("I cannot."))
    prompt.press("Enter")
    expect(page.locator(".reply")).to_have_text("I cannot.")
    assert "Half a thought" in world.model.requests[0].text
    assert not (world.workspace / "a.txt").exists()


def test_an_old_link_in_a_second_tab_locks_nobody_out(world, page):
    served = Served(world)
    page.goto(served.link)
    expect(page.get_by_label("Prompt")).to_be_visible()
    second = page.context.new_page()
    second.goto(f"{served.origin}/#token=of-an-earlier-start")
    expect(second.get_by_label("Prompt")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Mode", exact=True)).to_be_visible()


def test_a_job_goes_on_behind_a_new_chat_and_its_loss_is_told(world, page):
    line = "until [ -e go ]; do sleep 0.1; done; touch went; sleep 600"
    world.model.script(call("bash", command=line, run_in_background=True), say("Started."))
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Start it")
    expect(page.locator(".session .status")).to_have_text("Job running")
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    expect(page.get_by_label("Mode", exact=True)).to_be_visible()
    world.write("go", "")
    assert wait_for((world.workspace / "went").exists)

    page.get_by_role("link", name="Start it").click()
    expect(page.locator(".reply")).to_have_text("Started.")
    page.reload()
    expect(page.locator(".thread")).to_contain_text("ended when the session was closed")


def test_sending_while_scrolled_up_shows_the_prompt(world, page):
    world.model.script(say("line\n\n" * 200), say("Here."))
    page.goto(Served(world).link)
    send(page, "Say much")
    expect(page.locator(".reply p").last).to_be_in_viewport()
    expect(button(page, "Stop")).to_be_hidden()
    page.locator(".prompt").scroll_into_view_if_needed()
    expect(page.locator(".reply p").last).not_to_be_in_viewport()
    send(page, "And now?")
    expect(page.get_by_text("Here.")).to_be_in_viewport()
