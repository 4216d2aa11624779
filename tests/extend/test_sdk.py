"""The agent inside a Python program."""

import anyio
import pytest
from pydantic import BaseModel

from dsh_acp.sdk import Failure, Incomplete, open_session
from dsh_acp.seams import events
from harness import Reply, call, say

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def environment(world, monkeypatch):
    monkeypatch.setattr("os.environ", world.env)


async def test_functions_approvals_events_and_resume(world):
    def add(a: int, b: int = 1) -> dict:
        """Add two numbers."""
        return {"sum": a + b}

    async def only_a(card):
        return card.arguments["file_path"] == "a"

    writes = (call("write", file_path=name, content="") for name in "ab")
    world.model.script(call("add", a=2), *writes, say("Three."), Reply(status=400, error="Nope"))
    async with open_session(world.workspace, tools=[add], approve=only_a) as agent:
        seen = [event async for event in agent.stream("Go")]
        with pytest.raises(Failure, match="Nope"):
            await agent.ask("Again")
    assert seen[-1] == events.TurnEnded("end_turn") and events.Chunk("Three.") in seen
    assert world.model.requests[1].results == ['{"sum":3}']
    assert [path.name for path in world.workspace.iterdir()] == ["a"]

    world.model.script(say("Still here."))
    async with open_session(world.workspace, resume=agent.id) as again:
        assert await again.ask("Hello") == "Still here."
    assert "Three." in world.model.requests[-1].text


async def test_a_due_reminder_starts_a_turn_by_itself(world):
    async with open_session(world.workspace) as agent:
        world.model.script(call("reminder_set", text="Wake up", after_seconds=1))
        following = agent.events()
        await agent.ask("Go")
        async for event in following:
            if isinstance(event, events.TurnEnded) and "is due" in world.model.requests[-1].text:
                break
    assert len(world.log(agent.id, "user/prompt")) == 1


async def test_the_minimal_profile(world):
    async with open_session(world.workspace, profile="sdk-minimal") as agent:
        await agent.ask("Go")
    assert world.model.requests[0].tool_names == ["bash", "str_replace_editor"]


async def test_ask_raises_at_a_cap_and_does_not_blame_the_json(world):
    class Verdict(BaseModel):
        ok: bool

    look = Reply(text=["No problems so far."], calls=[("glob", {"pattern": "*"})])
    world.model.script(*[look] * 6)
    config = {"plugins": {"step-limit": {"max_steps": 2}}}
    async with open_session(world.workspace, config=config) as agent:
        for answer in (None, Verdict):
            with pytest.raises(Incomplete, match="limit of steps") as raised:
                await agent.ask("Review", answer)
            assert raised.value.reason == "max_steps"
    assert len(world.model.requests) == 4


async def test_cancelling_ask_stops_the_turn(world):
    world.model.script(Reply(calls=[("write", {"file_path": "a", "content": ""})], pause=5))
    async with open_session(world.workspace, config={"mode": "auto"}) as agent:
        with anyio.move_on_after(0.5):
            await agent.ask("Go")
        assert world.log(agent.id, "turn/end") == [{"reason": "cancelled"}]
        assert await agent.ask("Again")
    assert not list(world.workspace.iterdir())
