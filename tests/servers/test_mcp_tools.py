"""The tools of a workspace's MCP server, which is built on the official SDK."""

import json
import sys
from pathlib import Path

import pytest

from harness import World, alive, call, say, wait_for

SHOP = {
    "command": sys.executable,
    "args": [str(Path(__file__).with_name("mcp_server.py"))],
    "env": {"SHOP": "${WHERE}-${UNSET:-east}"},
}
WHO = call("mcp__shop__who_am-i")


class Shop:
    """A session in a workspace that names the server."""

    def __init__(self, world):
        world.env["WHERE"] = "Paris"
        entries = {"shop": SHOP, "needy": {"command": "${UNSET}"}}
        world.write(".mcp.json", "\ufeff" + json.dumps({"mcpServers": entries}))
        self.world = world
        self.editor, self.session = world.open()

    def trust(self):
        self.type("/trust")
        assert wait_for(lambda: self.type("/mcp") and "`shop` has" in self.editor.text(), 60)

    def type(self, text):
        return self.editor.prompt(self.session, text)

    def do(self, reply):
        [result] = self.world.turn(self.editor, self.session, reply)
        return result

    def next_request(self):
        self.world.turn(self.editor, self.session)
        return self.world.model.requests[-1]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The server is slow to start, so the tests that leave the session usable share it."""
    with World(tmp_path_factory.mktemp("shop")) as world:
        shop = Shop(world)
        shop.trust()
        yield shop


def test_a_server_runs_only_while_its_workspace_is_trusted(world):
    shop = Shop(world)
    assert "mcp__" not in str(shop.next_request().tool_names) and len(shop.editor.family()) == 1
    shop.trust()
    pid = int(shop.do(WHO).split()[0])
    shop.type("/trust off")
    assert wait_for(lambda: not alive(pid))


def test_a_call_is_approved_and_answered(shop):
    asked = len(shop.editor.questions())
    assert shop.do(call("mcp__shop__add", a=2, b=3)) == "5"
    assert len(shop.editor.questions()) == asked + 1


def test_bad_arguments_come_back_as_the_result(shop):
    assert "valid" in shop.do(call("mcp__shop__add", a="two"))


def test_the_server_gets_its_variables_and_not_the_key(shop):
    assert shop.do(WHO).split()[1:] == ["Paris-east", "None"]


def test_a_server_that_lacks_a_variable_is_named(shop):
    shop.next_request()
    assert "`needy` is skipped: it needs the variable UNSET" in shop.editor.text()


def test_the_servers_instructions_reach_the_model(shop):
    assert "euros" in str([m for m in shop.next_request().history if m["role"] == "user"])


def test_a_picture_reaches_the_model(shop):
    shop.do(call("mcp__shop__picture"))
    assert "data:image/png" in shop.world.model.requests[-1].text


def test_resources_are_listed_and_read_after_approval(shop):
    asked = len(shop.editor.questions())
    assert "shop://hours: Opening hours" in shop.do(call("mcp_resource", server="shop"))
    assert shop.do(call("mcp_resource", server="shop", uri="shop://hours")) == "Nine to five"
    assert len(shop.editor.questions()) == asked + 2


def test_a_long_result_is_cut(shop):
    assert "bytes left out" in shop.do(call("mcp__shop__long", size=200_000))


def test_a_tool_that_the_server_adds_is_offered(shop):
    shop.do(call("mcp__shop__grow"))
    assert wait_for(lambda: "mcp__shop__grown" in shop.next_request().tool_names)


def test_stop_reaches_the_server(shop):
    shop.world.model.script(call("mcp__shop__hang"))
    turn = shop.editor.start_prompt(shop.session, "Wait")
    assert wait_for((shop.world.workspace / "hanging").exists)
    shop.editor.cancel(shop.session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert wait_for((shop.world.workspace / "cancelled").exists)


def test_a_subagent_uses_its_parents_server(shop):
    who, model = shop.do(WHO), shop.world.model
    task = call("subagent", description="Ask", prompt="Who?")
    model.script(task, WHO, lambda asked: say(asked.results[-1]))
    shop.type("Delegate")
    assert model.requests[-1].results[-1].startswith(who)


def test_a_program_calls_the_tools_as_typed_functions(world):
    shop = Shop(world)
    shop.trust()
    shop.editor.choose(shop.session, "preset", "ptc")
    assert "2" in shop.do(call("run_code", code="await mcp__shop__add(a=1, b=1)"))
    sdk = world.model.requests[-1].history[0]["content"]
    assert "async def mcp__shop__add(*, a: int, b: int) -> str:" in sdk


def test_the_cards_look_the_same_after_a_load(world, looks_the_same_after_a_load):
    shop = Shop(world)
    shop.trust()
    for reply in (WHO, call("mcp__shop__picture"), call("mcp__shop__add", a="two")):
        shop.do(reply)
    looks_the_same_after_a_load(shop.editor, shop.session)
