"""How replies and commands are drawn, and what can be done with a session."""

from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from harness import Reply, call, say
from harness.model import chat_frame
from harness.web import Served, button, row, send

pytestmark = pytest.mark.interop

PASTE = """(input, base64) => {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([bytes], "shot.png", { type: "image/png" }));
  input.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


def test_a_command_shows_its_screen_its_status_and_its_changes(world, page):
    line = r"printf '10%%\r100%%\nold\n\033[A\033[K\033[31mred\033[0m'; echo b > a.txt; exit 3"
    world.write("a.txt", "a\n")
    world.model.script(call("bash", command=line), say("```py\nif a:\n    b\n```\n- [x] src/*.py"))
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Go")
    expect(page.locator(".card .exit")).to_have_text("exit 3")
    expect(page.locator(".terminal .ansi-1")).to_have_text("red")
    assert page.locator(".terminal").text_content() == "100%\nred"
    expect(page.locator(".card .patch .added")).to_have_text("1+b")
    expect(page.locator(".reply .keyword")).to_have_text("if")
    expect(page.locator(".reply .task input")).to_be_checked()
    expect(page.locator(".footnote")).to_contain_text("1 file changed")
    send(page, "/diff ")
    expect(page.locator(".reply .inserted").last).to_have_text("+b")


def test_the_patch_of_a_command_that_changes_many_files_is_folded(world, page):
    world.model.script(call("bash", command="echo new | tee a b c d"), say("Done."))
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Go")
    expect(page.locator(".changes li")).to_have_count(4)
    expect(page.locator(".changes .inserted")).to_have_count(0)
    page.get_by_text("The changes", exact=True).click()
    expect(page.locator(".changes .inserted")).to_have_count(4)


def test_a_side_question_is_answered_while_the_turn_runs(world, page):
    world.model.script(call("bash", command="sleep 600"), say("It sleeps."))
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Go")
    expect(page.locator(".card .status")).to_have_text("Running")
    send(page, "/btw what is it doing?")
    expect(page.locator(".reply")).to_contain_text("It sleeps.")
    expect(page.locator(".card .status")).to_have_text("Running")


def test_thinking_stays_open_while_a_step_streams(world, page):
    editor, session = world.open()
    words = [chat_frame({"content": f"word{number} "}) for number in range(1000)]
    thought = chat_frame({"reasoning_content": "Let me see."})
    world.model.script(Reply(raw=[thought, *words], pause=0.05))
    page.goto(Served(world).link)
    editor.start_prompt(session, "Ponder")
    page.get_by_role("link", name="Ponder").click()
    row(page, "word0").click()
    page.locator(".inspector .thought summary").click()
    reply = page.locator(".inspector section > .markdown")
    for _ in range(2):
        expect(reply).not_to_have_text(reply.text_content())
    expect(page.get_by_text("Let me see.")).to_be_visible()


def test_a_session_says_what_it_is_and_can_be_exported_and_forked(world, page):
    editor, session = world.open()
    editor.request(
        "session/set_config_option", sessionId=session, configId="thinking", value="high"
    )
    world.model.script(say("It is **bold**."))
    editor.prompt(session, "Original")
    page.goto(Served(world).link)
    page.get_by_role("link", name="Original").click()
    expect(page.locator(".about")).to_contain_text(f"{world.workspace}{session}")
    expect(page.locator(".totals")).to_contain_text("Thinkinghigh")
    with page.expect_download() as download:
        button(page, "Export").click()
    download.value.save_as(file := world.root / "saved.html")

    button(page, "Fork").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Original (fork)")
    expect(page.locator(".reply strong")).to_have_text("bold")

    page.goto(file.as_uri())
    expect(page.locator(".about")).to_contain_text(session)
    row(page, "Step 1").click()
    expect(page.locator(".inspector .markdown strong")).to_have_text("bold")


def test_a_pasted_image_reaches_the_model(world, page):
    world.configure(f'[providers.eyes]\napi = "chat"\nbase_url = "{world.model.url}"')
    world.configure("images = true")
    Image.new("RGB", (7, 5)).save(png := BytesIO(), "PNG")
    world.model.script(say("Seen."))
    page.goto(Served(world, "--model", "eyes/scripted").link)
    page.get_by_label("Prompt").evaluate(PASTE, b64encode(png.getvalue()).decode())
    expect(page.locator(".attachments img")).to_be_visible()
    send(page, "What is this?")
    expect(page.locator(".reply")).to_have_text("Seen.")
    expect(page.locator(".prompt img")).to_have_js_property("naturalWidth", 7)
    assert "data:image/png" in world.model.requests[0].text
