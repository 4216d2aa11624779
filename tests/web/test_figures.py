"""The Trajectory's times, counts and costs, against the log."""

import json
import time

import pytest
from playwright.sync_api import expect

from harness import Reply, call, say, wait_for
from harness.internet import Internet
from harness.web import Served, button, row, send

pytestmark = pytest.mark.interop

# For each turn and step, its kind, how long it took, and its phases.
TIMES = """async (batches) => {
  const { Timeline } = await import("/static/timeline.js");
  const { endOf, phaseTimes } = await import("/static/times.js");
  const timeline = new Timeline();
  for (const batch of batches) timeline.feed(batch);
  const all = (node) => node.children.flatMap((child) => [child, ...all(child)]);
  return all(timeline.root)
    .filter(({ kind }) => kind === "turn" || kind === "step")
    .map((node) => [node.kind, endOf(node) - node.start, phaseTimes([node])]);
}"""


def times_in(world, page, session):
    exported = world.run("sessions", "export", session).stdout
    batches = json.loads(exported.partition('id="log">')[2].partition("</script>")[0])
    times = page.evaluate(TIMES, batches)
    for _, took, phases in times:
        assert sum(phases.values()) == took and min(phases.values()) >= 0
    return times


def last_wait(world, session):
    *_, asked, answered = (line for line in world.log(session) if line["type"] == "user/asked")
    return answered["time"] - asked["time"]


def test_a_question_from_a_running_command_is_not_tool_time(world, page):
    Internet(world)
    world.model.script(call("bash", command="curl -s http://pypi.test/"), say("Done."))
    page.goto(Served(world, "--mode", "auto").link)
    send(page, "Fetch it")
    button(page.get_by_role("group", name="wants to reach"), "Reject").click()
    expect(page.locator(".reply")).to_have_text("Done.")
    session = page.url.split("/")[-2]
    _, (_, _, step), _ = times_in(world, page, session)
    assert step["approval"] == last_wait(world, session) >= 600


def test_a_subagents_question_is_approval_time_and_its_steps_count(world, page):
    world.model.script(
        Reply(status=429, retry_after="1"),
        call("subagent", description="Helper", prompt="Help"),
        call("bash", command="touch a"),
        say("Helped."),
        say("Done."),
    )
    page.goto(Served(world).link)
    send(page, "Delegate")
    expect(button(page, "Allow")).to_be_visible()
    page.get_by_role("link", name="Trajectory").click()
    expect(row(page, "touch a")).to_contain_text("waiting for you")
    time.sleep(1)
    page.get_by_role("link", name="Chat", exact=True).click()
    button(page, "Allow").click()
    expect(button(page, "Stop")).to_be_hidden()
    page.get_by_role("link", name="Trajectory").click()
    expect(page.locator(".totals")).to_contain_text("1 turn, 4 steps")

    session = page.url.split("/")[-2]
    waited = last_wait(world, session)
    turn, step, childs_step, *_ = (phases for *_, phases in times_in(world, page, session))
    assert waited >= 1000 and step["retrying"] >= 1000
    assert turn["approval"] == step["approval"] == waited
    assert childs_step["approval"] == waited


def test_the_clock_runs_in_a_quiet_command_and_stops_at_a_kill(world, page):
    editor, session = world.open("--mode", "auto")
    world.model.script(
        call("subagent", description="Helper", prompt="Help"), call("bash", command="sleep 600")
    )
    editor.start_prompt(session, "Wait")
    assert wait_for(lambda: len(world.model.requests) == 2)
    page.goto(Served(world).link)
    page.get_by_role("link", name="Wait").click()
    command = row(page, "sleep 600")
    expect(command).to_contain_text("running")
    clock = command.locator(".figure").first
    for _ in range(2):
        expect(clock).not_to_have_text(clock.text_content())

    editor.crash()
    expect(command).to_contain_text("killed")
    killed = times_in(world, page, session)
    world.launch().reopen(session)
    expect(row(page, "Turn 1")).to_contain_text("interrupted")
    assert times_in(world, page, session) == killed


def test_a_cost_with_unpriced_requests_is_not_shown_as_the_total(world, page):
    world.configure(f'[providers.local]\napi = "chat"\nbase_url = "{world.model.url}"')
    editor, session = world.open()
    world.turn(editor, session, prompt="Priced")
    editor.request(
        "session/set_config_option", sessionId=session, configId="model", value="local/scripted"
    )
    world.turn(editor, session)
    page.goto(Served(world).link)
    page.get_by_role("link", name="Priced").click()
    cost = page.locator(".total").filter(has_text="Cost")
    expect(cost).to_contain_text("≥ $")
    expect(cost).to_contain_text("1 of 2 requests unpriced")
