"""The page and the export, in a real Chromium."""

import json
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from harness import Reply, call, say, wait_for
from harness.web import Served, button, row, send

pytestmark = pytest.mark.interop

HOSTILE = (
    '</script><!--<script>document.title="run"</script><img id=made src=x onerror=alert(1)>'
    "</style><b id=made>{log}&amp;"
)


def test_chat_approve_and_inspect_a_step(world, page):
    file = world.write("a.txt", "one\n")
    served, urls = Served(world), []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda socket: urls.append(socket.url))
    page.goto(served.origin)
    expect(page.get_by_text("Open the link that")).to_be_visible()
    page.goto(served.link)
    expect(page.get_by_label("Mode", exact=True)).to_have_value("ask")
    assert page.url == f"{served.origin}/"

    question = {"question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]}
    world.model.script(
        Reply(["Reading."], [("read", {"file_path": "a.txt"})], reasoning="Look first."),
        call("todo_write", todos=[{"content": "Count on", "status": "in_progress"}]),
        call("edit", file_path="a.txt", old_string="one", new_string="two"),
        call("bash", command="touch b.txt"),
        call("ask_user_question", questions=[question]),
        say("It is **t", "wo** now:\n\n- `a`\n  1. b\n\n| x |\n|---|\n| y |", cached=500),
    )
    send(page, "Count to two")
    expect(page.locator(".patch .added")).to_have_text("1+two")
    expect(page.locator(".thought")).to_contain_text("Look first.")
    expect(page.locator(".plan li")).to_have_text("Count on")
    expect(button(page, "Allow")).to_be_enabled()
    page.keyboard.press("Enter")
    assert file.read_text() == "one\n"
    button(page, "Allow").press("Enter")
    page.get_by_role("group", name="touch b.txt").get_by_text("Reject", exact=True).click()
    page.get_by_label("Blue").check()
    button(page, "Answer").click()
    expect(page.locator(".reply strong")).to_have_text("two")
    expect(page.locator(".reply ul ol li")).to_have_text("b")
    expect(page.locator(".reply td")).to_have_text("y")
    assert file.read_text() == "two\n" and not (world.workspace / "b.txt").exists()
    assert world.model.requests[-1].results[-1] == "Which?\nBlue"

    page.get_by_role("link", name="Trajectory").click()
    expect(row(page, "touch b.txt")).to_contain_text("rejected")
    expect(row(page, "Edit a.txt").locator("i.approval")).to_have_count(1)
    expect(row(page, "Step 6")).to_contain_text("50%")
    row(page, "Step 1").click()
    for key in ("ArrowLeft", "ArrowDown"):  # folds the step's call away, and goes to the next step
        page.keyboard.press(key)
    details = page.get_by_label("Details")
    expect(details.get_by_role("heading", level=2)).to_contain_text("Step 2")
    expect(details).to_contain_text("Matches the logged hash")
    system, *_, result = world.model.requests[1].history
    system_prompt = details.locator("details", has_text="System prompt")
    system_prompt.click()
    assert system_prompt.locator("pre").text_content() == system["content"]
    with page.expect_download() as download:
        button(page, "Save JSON").click()
    saved = json.loads(download.value.path().read_text())
    assert [tool["name"] for tool in saved["tools"]] == world.model.requests[1].tool_names
    assert saved["messages"][-1]["content"][0]["text"] == result["content"]

    page.get_by_role("link", name="Chat", exact=True).click()
    page.reload()
    expect(page.locator(".reply strong")).to_have_text("two")
    assert all(served.host in url and served.token not in url.split("#")[0] for url in urls)


def test_stop_pickers_commands_and_search_in_a_narrow_window(world, page):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(Served(world).link)
    world.model.script(say(*["word "] * 1000, pause=0.02))
    send(page, "Ramble about walruses")
    expect(page.locator(".reply")).to_contain_text("word word")
    button(page, "Stop").click()
    expect(page.locator(".thread .notice")).to_have_text("Stopped.")

    world.model.script(call("bash", command="touch never"))
    send(page, "Ask me")
    expect(button(page, "Allow")).to_be_visible()
    button(page, "Stop").click()
    expect(button(page, "Allow")).to_have_count(0)

    page.get_by_label("Mode", exact=True).select_option("auto")
    world.model.script(call("bash", command="touch made; printf '\\033[31m红\\033[0m'"))
    send(page, "Go on")
    expect(page.locator(".terminal").last).to_have_text("红")
    expect(button(page, "Stop")).to_be_hidden()
    send(page, "/rew")
    expect(page.get_by_label("Prompt")).to_have_value("/rewind ")
    page.keyboard.type("3 conversation\n")
    page.get_by_role("link", name="Trajectory").click()
    expect(row(page, "Go on")).to_contain_text("rewound")
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    button(page, "Sessions").click()
    page.get_by_label("Search sessions").fill("penguins")
    expect(page.get_by_text("Nothing was found in this folder.")).to_be_visible()
    page.get_by_label("Search sessions").fill("walrus")
    expect(page.locator(".session .excerpt")).to_contain_text("walruses")

    # A chat that is left gives its session up.
    session = page.url.split("/")[-2]
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    world.launch().reopen(session)


def test_a_session_is_followed_while_an_editor_runs_it(world, page):
    world.write("a.txt", "one\n")
    editor, session = world.open("--preset", "ptc")
    world.turn(editor, session, prompt="Begin")
    page.goto(Served(world).link)
    page.get_by_role("link", name="Begin").click()
    expect(page.get_by_role("treeitem")).to_have_count(2)

    program = "await read(file_path='a.txt')\nawait subagent(description='Helper', prompt='Help')"
    world.model.script(
        call("run_code", code=program, description="Outer program"),
        call("run_code", code="await bash(command='touch b')", description="Inner program"),
        say("Helped."),
        say(*["word "] * 1000, pause=0.02),
    )
    turn = editor.start_prompt(session, "Delegate")
    expect(row(page, "word word")).to_contain_text("running")
    levels = {"Outer program": 3, "Read a.txt": 4, "Helped.": 6, "Inner program": 7, "touch b": 8}
    for text, level in levels.items():
        expect(row(page, text)).to_have_attribute("aria-level", str(level))
    editor.cancel(session)
    turn.result(20)
    expect(row(page, "Delegate").first).to_contain_text("stopped")
    spent = sum(usage["input"] for usage in world.log(session, "request/usage"))
    expect(page.locator(".totals")).to_contain_text(f"{spent // 1000}k in")

    page.get_by_role("link", name="Chat", exact=True).click()
    expect(page.get_by_text("open in another window or process")).to_be_visible()
    editor.request("session/close", sessionId=session)
    button(page, "Try again").click()
    expect(page.locator(".prompt")).to_have_text(["Begin", "Delegate"])


def test_hostile_text_stays_text_on_the_page_and_in_the_export(world, page):
    world.write("<img id=made>.txt", HOSTILE)
    editor, session = world.open("--mode", "auto")
    links = "[a](javascript:alert(1)) [b](data:text/html,x) ![c](http://127.0.0.1:1/c.png)"
    world.model.script(
        Reply([HOSTILE], [("read", {"file_path": "<img id=made>.txt"})], reasoning=HOSTILE),
        call("write", file_path="<b id=made>", content=HOSTILE),
        call("bash", command=f"echo '{HOSTILE}'"),
        call("todo_write", todos=[{"content": HOSTILE, "status": "pending"}]),
        say(f"{links}\n\n# {HOSTILE}\n\n{'>' * 20} deep\n\n{'**a [_b `' * 3000}"),
    )
    assert editor.prompt(session, HOSTILE) == "end_turn"
    editor.crash()
    urls = []
    page.on("request", lambda request: urls.append(request.url))

    def inspect_every_row():
        expect(page.get_by_role("treeitem")).to_have_count(11)
        for item in page.get_by_role("treeitem").all():
            item.click()
            assert page.locator("#made").count() == 0
        row(page, "Step 2").click()
        expect(page.locator(".request")).to_contain_text(HOSTILE)
        assert page.title().startswith("</script>")

    served = Served(world)
    page.goto(served.link)
    page.locator(".session").click()
    inspect_every_row()
    page.get_by_role("link", name="Chat", exact=True).click()
    for place in (".prompt", ".thought p", ".terminal", ".plan li", ".reply h3"):
        expect(page.locator(place)).to_have_text(HOSTILE)
    expect(page.locator(".reply a")).to_have_text(["c"])
    assert page.locator("#made, .thread img").count() == 0
    assert all(url.startswith(served.origin) for url in urls)

    file = world.root / "export.html"
    assert world.run("sessions", "export", session, "-o", file).returncode == 0
    page.goto("about:blank")  # or the page would go on asking for its list
    urls.clear()
    page.goto(file.as_uri())
    inspect_every_row()
    assert urls == [file.as_uri()]


def test_the_export_shows_images_retries_and_a_request_that_was_tampered_with(world, page):
    world.configure(f'[providers.eyes]\napi = "chat"\nbase_url = "{world.model.url}"')
    editor, session = world.open("--model", "eyes/scripted")
    Image.new("RGB", (7, 5)).save(png := BytesIO(), "PNG")
    image = {"type": "image", "mimeType": "image/png", "data": b64encode(png.getvalue()).decode()}
    world.model.script(say("Half", "way", cut_after=2), say("Seen."))
    editor.request("session/prompt", sessionId=session, prompt=[image])
    world.turn(editor, session, prompt="Second")
    world.verifies = False
    log = world.log_file(session)
    log.write_text(log.read_text().replace("Second", "Other"))
    world.run("sessions", "export", session, "-o", file := world.root / "export.html")

    page.goto(file.as_uri())
    expect(row(page, "Step 1")).to_contain_text("2 attempts")
    expect(row(page, "Step 2")).to_contain_text("mismatch")
    row(page, "Step 1").click()
    expect(page.locator(".request img")).to_have_js_property("naturalWidth", 7)
    expect(page.get_by_label("Details")).to_contain_text("Failed attempt")


def test_without_a_key_and_when_the_server_stops_the_page_says_so(world, page):
    key = world.env.pop("DEEPSEEK_API_KEY")
    page.goto(Served(world).link)
    expect(page.locator(".problem")).to_contain_text("dsh-acp login")

    world.env["DEEPSEEK_API_KEY"] = key
    served = Served(world)
    page.goto(served.link)
    world.model.script(call("bash", command="touch never"))
    send(page, "Go")
    expect(button(page, "Allow")).to_be_visible()
    served.process.terminate()
    expect(page.get_by_text("Disconnected")).to_be_visible()
    assert served.process.communicate(timeout=20)[1] == ""
    assert world.log(page.url.split("/")[-2], "turn/end")
    assert not (world.workspace / "never").exists()
    assert not (world.home / "diagnostics.log").exists()


def test_an_interrupted_turn_an_undo_and_a_redo(world, page):
    editor, session = world.open("--mode", "auto")
    world.model.script(
        call("write", file_path="a.txt", content="one"),
        call("subagent", description="Helper", prompt="Help"),
        say(*["word "] * 1000, pause=0.02),
    )
    editor.start_prompt(session, "Write it")
    assert wait_for(lambda: len(world.model.requests) == 3)
    editor.crash()
    page.goto(Served(world).link)
    page.get_by_role("link", name="Write it").click()
    turn = page.get_by_role("treeitem").first

    def seconds():
        number, unit = turn.locator(".figure").first.text_content().split()
        return float(number) / {"ms": 1000, "s": 1}[unit]

    expect(turn).to_contain_text("killed")
    until_the_crash = seconds()
    for command, exists, name in (("/undo", False, "rewound"), ("/redo", True, "Turn 1")):
        page.get_by_role("link", name="Chat", exact=True).click()
        send(page, f"{command} ")
        page.locator(".question .primary").click()
        expect(button(page, "Stop")).to_be_hidden()
        assert (world.workspace / "a.txt").exists() == exists
        page.get_by_role("link", name="Trajectory").click()
        expect(turn).to_contain_text(name)
    expect(turn).to_contain_text("interrupted")
    assert seconds() <= until_the_crash
    expect(row(page, "killed")).to_have_count(0)
