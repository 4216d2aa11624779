"""pydantic models as a plugin's settings, a tool's parameters and the SDK's answer."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from pydantic import BaseModel

from dsh_acp.sdk import Failure, open_session
from harness import call, say

MANUAL = (Path(__file__).parents[2] / "docs").glob("*.md")
[TICKETS] = re.findall(r"(# drafts\.py\n.*?)```", "".join(p.read_text() for p in MANUAL), re.S)


def test_a_tool_gets_its_arguments_and_settings_as_models(world):
    world.plugin("tickets", TICKETS, 'project = "API"')
    results = world.turn(*world.open(), call("draft_ticket", ticket={"title": "Slow"}))
    assert results == ["API P3: Slow"]
    [tool] = [t for t in world.model.requests[0].body["tools"] if "draft_ticket" in str(t)]
    ticket = tool["function"]["parameters"]["properties"]["ticket"]
    assert ticket["properties"]["priority"]["maximum"] == 5
    assert ticket["required"] == ["title"] == list(ticket["properties"])[:1]


def test_the_model_hears_which_field_is_wrong(world):
    world.plugin("tickets", TICKETS)
    [result] = world.turn(*world.open(), call("draft_ticket", ticket={"title": "a", "priority": 9}))
    assert "`ticket.priority`: Input should be less than or equal to 5" in result


@pytest.mark.parametrize(
    ("setting", "problem"),
    [('project = "web"', "`project`: String should match"), ('projet = "A"', "mean `project`")],
)
def test_a_wrong_setting_is_named(world, setting, problem):
    world.plugin("tickets", TICKETS, setting)
    done = world.run("config")
    assert problem in done.stdout + done.stderr


def test_the_configs_schema_has_the_settings(world):
    world.plugin("tickets", TICKETS)
    schema = json.loads(world.run("config", "--schema").stdout)
    with pytest.raises(jsonschema.ValidationError, match="does not match"):
        jsonschema.validate({"plugins": {"tickets": {"project": "web"}}}, schema)


class Tree(BaseModel):
    size: int
    branches: list["Tree"] = []


@pytest.mark.anyio
class TestTheSdk:
    @pytest.fixture(autouse=True)
    def environment(self, world, monkeypatch):
        monkeypatch.setattr("os.environ", world.env)

    async def test_an_answer_that_does_not_fit_is_asked_for_again(self, world):
        world.model.script(say('{"size": "big"}'), say('Here:\n```json\n{"size": 3}\n```'))
        async with open_session(world.workspace) as agent:
            assert await agent.ask("How big?", Tree) == Tree(size=3)
        assert "valid integer" in world.model.requests[-1].text

    async def test_it_gives_up_after_three_answers(self, world):
        world.model.script(*[say("Big.")] * 3)
        async with open_session(world.workspace) as agent:
            with pytest.raises(Failure, match="does not fit Tree"):
                await agent.ask("How big?", Tree)

    async def test_a_tool_may_take_and_give_a_model_that_holds_itself(self, world):
        def first_branch(tree: Tree) -> Tree:
            """The first branch."""
            return tree.branches[0]

        world.model.script(
            call("first_branch", tree={"size": 2, "branches": [{"size": 1}]}), say(".")
        )
        async with open_session(world.workspace, tools=[first_branch]) as agent:
            await agent.ask("Go")
        assert world.model.requests[-1].results == ['{"size":1,"branches":[]}']
