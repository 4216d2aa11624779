"""What a plugin adds to the page, and the panels that are made the same way."""

import re
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from harness import call, say
from harness.rewinding import commit_all, git
from harness.web import Served, button, open_panel, run_turn, send

pytestmark = pytest.mark.interop

COOKBOOK = (Path(__file__).parents[2] / "docs/cookbook.md").read_text()
NOTES = dict(re.findall(r"```\w+\n(?:#|//) notes(\.\w+)\n(.*?)```", COOKBOOK, re.DOTALL))
BARE = """
from dsh_acp.seams.web import add_to_page

def apply(ctx):
    async def broken(asked):
        return 1 / 0

    add_to_page(ctx, __file__, broken)
"""


def add(world, name, python, module):
    world.plugin(name, python)
    return world.write(world.home / f"{name}.js", module)


def test_the_cookbooks_panel_and_card(world, page):
    assert sum(text.count("\n") for text in NOTES.values()) < 60
    add(world, "notes", NOTES[".py"], NOTES[".js"])
    page.goto(Served(world).link)
    panel = open_panel(page, "Notes")
    run_turn(world, page, "Note it", call("take_note", text="<b>Mind</b> the gap"))
    expect(page.locator(".card blockquote")).to_have_text("<b>Mind</b> the gap")
    expect(panel.get_by_role("listitem")).to_have_text(["<b>Mind</b> the gap"])
    page.reload()
    expect(page.locator(".card blockquote")).to_be_visible()
    world.model.script(say("Dealt with."))
    button(panel, "Deal with them").click()
    expect(page.locator(".reply").last).to_have_text("Dealt with.")


def test_a_view_comes_changes_and_goes_with_reload(world, page):
    page.goto(Served(world).link)
    run_turn(world, page, "Begin")
    config, tab = world.home / "config.toml", page.get_by_role("link", name="Mine")
    module = add(world, "mine", BARE, "export default (p) => p.view('Mine', () => 'First');")
    for text in ("First", "Second"):
        module.write_text(module.read_text().replace("First", text))
        send(page, "/reload ")
        expect(page.locator(".reply").last).to_contain_text("tarted: mine")
        tab.click()
        expect(page.locator(".view")).to_have_text(text)
        page.get_by_role("link", name="Chat", exact=True).click()
    config.write_text("")
    send(page, "/reload ")
    expect(tab).to_have_count(0)


@pytest.mark.parametrize(
    ("module", "label", "error"),
    [
        ("export default (p) => p.panel('Bad', () => nothing);", "Bad", "nothing is not defined"),
        ("export default (p) => p.panel('Bad', (c) => c.data('broken'));", "Bad", "division by"),
        ("export default (p) => {{", "bad failed", "Unexpected"),
    ],
)
def test_an_error_shows_in_its_own_place_and_the_rest_works(world, page, module, label, error):
    add(world, "bad", BARE, module)
    page.goto(Served(world).link)
    expect(open_panel(page, label).get_by_role("alert")).to_contain_text(error)
    run_turn(world, page, "Still there?")


def test_a_route_needs_the_token_and_a_module_has_no_address_to_guess(world):
    served = Served(world)
    for path, status in (
        ("/parts", 403),
        ("/data/web-plugins/rows", 403),
        ("/plugins/chat.js", 404),
    ):
        with pytest.raises(HTTPError) as refusal:
            build_opener(ProxyHandler({})).open(Request(served.origin + path))
        assert refusal.value.code == status


def test_a_workspaces_module_needs_trust_again_when_it_changes(world, page):
    world.write(".dsh/config.toml", '[plugins.theirs]\nuse = "theirs.py"\n')
    world.write(".dsh/theirs.py", BARE)
    module = world.write(".dsh/theirs.js", "export default (p) => p.panel('Theirs', () => 'Hi');")

    def panels():
        page.reload()
        expect(button(page, "Jobs")).to_be_visible()
        return page.get_by_role("group", name="Panels").text_content()

    page.goto(Served(world).link)
    expect(page.get_by_label("Prompt")).to_be_visible()
    assert "Theirs" not in panels()
    assert world.run("trust", input="y\n").returncode == 0
    assert "Theirs" in panels()
    module.write_text(module.read_text().replace("Hi", "Changed"))
    assert "Theirs" not in panels()


def test_the_plugins_panel_says_why_a_row_waits_and_leads_to_a_provider(world, page):
    world.plugin("lonely", "class Moon: ...\nneeds = (Moon,)\ndef apply(ctx): ...")
    page.goto(Served(world).link)
    panel = open_panel(page, "Plugins")
    first = panel.locator(".plugin").first
    expect(first).to_contain_text("waiting for Moon, which no running plugin provides")
    button(panel.get_by_label("steps", exact=True), "Tools").click()
    expect(first.locator("strong")).to_have_text("tools")
    expect(button(first, "steps")).to_be_visible()


def test_the_jobs_panel_and_the_cards_show_each_jobs_true_state(world, page):
    page.goto(Served(world, "--mode", "auto").link)
    panel, states = open_panel(page, "Jobs"), page.locator(".card .status")
    lines = ["echo up; sleep 600", "until [ -e go ]; do sleep 0.1; done; echo broke; exit 7"]
    run_turn(world, page, "Go", *(call("bash", command=x, run_in_background=True) for x in lines))
    expect(states).to_have_text(["Running", "Running"])
    world.model.script(say("It broke."))
    world.write("go", "")
    expect(states).to_have_text(["Running", "Failed"])
    expect(page.locator(".card").last).to_contain_text("exit 7")
    expect(panel.locator(".terminal")).to_have_text(["broke", "up"])
    button(panel, "Stop").click()
    expect(panel.locator(".status")).to_have_text(["Exit status 7.", "Killed."])
    expect(page.locator(".reply").last).to_have_text("It broke.")
    page.reload()
    expect(states).to_have_text(["Stopped", "Failed"])
    expect(page.locator(".card .terminal").last).to_contain_text("broke")


def test_a_job_that_another_preset_ends_is_told_of(world, page):
    page.goto(Served(world, "--mode", "auto").link)
    run_turn(world, page, "Go", call("bash", command="sleep 600", run_in_background=True))
    expect(page.locator(".session .status")).to_have_text("Job running")
    page.get_by_label("Preset", exact=True).select_option("minimal")
    expect(page.locator(".thread .notice")).to_contain_text("its tools restarted")
    expect(page.locator(".session .status")).to_have_count(0)


def test_the_changes_panel_takes_back_a_hunk_checks_and_commits(world, page):
    path = world.write("my file.txt", "one\n2\n3\n4\n5\n6\n7\n8\nnine\n")
    world.write("test_it.py", "import unittest\nclass T(unittest.TestCase):\n def test(s): pass\n")
    world.write(".gitignore", "__pycache__\n")
    commit_all(world)
    for key, value in (("user.name", "A"), ("user.email", "a@example.test")):
        git(world, "config", key, value)
    world.configure('checks = ["python3 -m unittest"]')
    page.goto(Served(world, "--mode", "auto").link)
    panel = open_panel(page, "Changes")
    for old, new in (("one", "1"), ("nine", "9")):
        edit = call("edit", file_path="my file.txt", old_string=old, new_string=new)
        run_turn(world, page, f"Write {new}", edit)
    expect(panel.locator(".gap .label")).to_have_text(["“Write 1”", "“Write 9”"])
    button(panel, "Check").click()
    expect(panel).to_contain_text("1 passed")
    button(panel, "Take back").first.click()
    page.locator(".question .primary").click()
    expect(panel.locator(".gap .label")).to_have_text(["“Write 9”"])
    expect(panel).to_contain_text("Files have changed since the last check")
    assert path.read_text() == "one\n2\n3\n4\n5\n6\n7\n8\n9\n"
    world.model.script(say("Write nine as a digit"))
    button(panel, "Commit").click()
    page.locator(".question .primary").click()
    expect(page.locator(".reply").last).to_contain_text("Committed")
    assert git(world, "status", "--short") == b""


def test_the_jobs_panel_opens_a_jobs_port(world, page):
    page.goto(Served(world, "--mode", "auto").link)
    panel = open_panel(page, "Jobs")
    world.write("index.html", "The shop")
    server = call("bash", command="python3 -m http.server 8123", run_in_background=True)
    run_turn(world, page, "Serve it", server)
    button(panel, "Open port 8123").click()
    shop = page.context.new_page()
    shop.goto(panel.get_by_role("link").get_attribute("href"))
    expect(shop.locator("body")).to_have_text("The shop")


def test_the_compare_panel_shows_each_attempts_diff_and_trajectory(world, page):
    world.write("a.txt", "one\n")
    commit_all(world)
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, call("bash", command="echo two > a.txt"), prompt="Make it two")
    first, second = (call("bash", command=f"echo {word} > a.txt") for word in ("two", "deux"))
    world.model.script(first, say("Done."), second, say("Done."))
    choices = ("--runs", "2", "--check", "grep -q two a.txt")
    assert world.run("sessions", "rerun", session, *choices).returncode == 0
    served = Served(world)
    page.goto(served.link)
    expect(page.get_by_label("Prompt")).to_be_visible()
    page.goto(f"{served.origin}/#/{session}/trajectory")
    panel = open_panel(page, "Compare")
    expect(panel.locator(".patch .added")).to_have_text(["1+two", "1+deux"])
    expect(panel.locator(".patch .file")).to_have_text(["a.txt", "a.txt"])
    expect(panel.locator(".bar .status")).to_have_text(["Checks passed", "Checks failed"])
    expect(panel.get_by_role("treeitem").filter(has_text="echo deux")).to_be_visible()
