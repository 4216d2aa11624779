"""Search, on the page and on the command line."""

import os
from contextlib import closing

import pytest
from playwright.sync_api import expect

from dsh_acp.seams.archive import words_in
from dsh_acp.seams.events import Prompted, Record, Titled
from dsh_acp.seams.messages import Text
from dsh_acp.seams.records import to_line
from dsh_acp.seams.store import Header
from dsh_plugins.sessions.jsonl import JsonlStore
from harness import call
from harness.web import Served, button


def store_session(world, number, cwd):
    """One about a walrus. The higher its number, the later it was written."""
    store, header = JsonlStore(world.home / "sessions"), Header(1, f"s{number}", str(cwd), 1)
    events = [Titled(f"Number {number}"), Prompted((Text("Feed the walrus"),))]
    with closing(store.create(header)) as journal:
        journal.append([to_line(Record(seq, 1, event)) for seq, event in enumerate(events)])
    os.utime(world.log_file(header.id), (1000 + number, 1000 + number))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('"walrus"', ["walrus"]),
        ("“old walrus” 'tusk' `ice`", ["old walrus", "tusk", "ice"]),
        ('get("a") it\'s "key":', ['get("a")', "it's", '"key":']),
        ('""', ['""']),
    ],
)
def test_quotes_hold_words_together_and_are_not_searched_for(text, words):
    assert words_in(text) == words


@pytest.mark.interop
def test_the_latest_of_many_matches_come_first_and_the_rest_can_be_had(world, page):
    for number in range(60):
        store_session(world, number, world.workspace)
    world.run("sessions", "search", "walrus")
    editor = world.launch()
    editor.reopen("s0")
    world.turn(editor, "s0", prompt="On to other things")
    latest = [0, *range(59, 0, -1)]

    found = world.run("sessions", "search", '"walrus"')
    assert [line.split()[0] for line in found.stdout.splitlines()[::2]] == [
        f"s{number}" for number in latest[:20]
    ]
    assert "There are more" in found.stderr

    page.goto(Served(world).link)
    page.get_by_label("Search sessions").fill("walrus")
    titles = page.locator(".session .title")
    for shown in (20, 40):
        expect(page.get_by_text(f"the latest {shown}. There are more")).to_be_visible()
        button(page, "Show more").click()
    expect(titles).to_have_text([f"Number {number}" for number in latest])
    expect(button(page, "Show more")).to_have_count(0)


@pytest.mark.interop
def test_a_hit_opens_at_its_match_and_no_hit_points_to_the_other_folders(world, page):
    store_session(world, 1, world.user_home)
    world.write("plain.txt", "nothing\n")
    world.write("zoo.txt", "filler\n" * 200 + "a Narwhal swims\n")
    editor, session = world.open()
    reads = [call("read", file_path="plain.txt", limit=number + 1) for number in range(20)]
    world.turn(editor, session, *reads, call("read", file_path="zoo.txt"))
    page.goto(Served(world).link)
    page.get_by_label("Search sessions").fill('"narwhal"')
    page.locator(".excerpt mark").get_by_text("Narwhal").click()
    selected = page.get_by_role("treeitem", selected=True)
    expect(selected).to_contain_text("zoo.txt")
    expect(selected).to_be_in_viewport()
    expect(page.locator(".inspector mark")).to_be_in_viewport()

    page.get_by_label("Search sessions").fill("walrus")
    button(page, "Look in the other folders").click()
    expect(page.locator(".session .title")).to_have_text("Number 1")
