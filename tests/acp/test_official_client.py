"""The main job, driven by the protocol's own Python client."""

import subprocess

import pytest

import acp
from acp import schema
from harness import call, say, together
from harness.world import COMMAND


def text(words):
    return schema.TextContentBlock(type="text", text=words)


class Client:
    def __init__(self):
        self.updates, self.asked = [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=options[0].option_id)
        )

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]


@pytest.mark.anyio
async def test_fix_a_test_then_come_back_after_a_kill(world):
    subprocess.run(["git", "init", "-q"], cwd=world.workspace, check=True)
    source = world.write("add.py", "def add(a, b):\n    return a - b\n")
    world.write("check.py", "from add import add\nassert add(1, 2) == 3\nprint('passed')\n")
    world.model.script(
        together(
            call("todo_write", todos=[{"content": "Fix add", "status": "in_progress"}]),
            call("read", file_path="add.py"),
        ),
        call("edit", file_path="add.py", old_string="a - b", new_string="a + b"),
        call("bash", command="python check.py"),
        say("Fixed.", reasoning="It passes."),
    )
    cwd, live, loaded = str(world.workspace), Client(), Client()
    prompt = [
        text("Fix this: "),
        schema.ResourceContentBlock(type="resource_link", name="add.py", uri=source.as_uri()),
        schema.EmbeddedResourceContentBlock(
            type="resource",
            resource=schema.TextResourceContents(uri="zed:///agent/diagnostics", text="a hint"),
        ),
    ]
    async with acp.spawn_agent_process(live, *COMMAND, env=world.env) as (agent, process):
        assert (await agent.initialize(1)).agent_capabilities.load_session
        session = (await agent.new_session(cwd=cwd)).session_id
        assert (await agent.prompt(session_id=session, prompt=prompt)).stop_reason == "end_turn"
        process.kill()

    assert source.read_text().endswith("a + b\n")
    assert str(source) in world.model.requests[0].text and "a hint" in world.model.requests[0].text
    assert world.model.requests[-1].results[-1] == "passed"
    edit, command = live.asked
    assert (edit.kind, edit.title, edit.locations[0].path) == ("edit", "Edit add.py", str(source))
    assert "a - b" in edit.content[0].old_text and "a + b" in edit.content[0].new_text
    assert (command.kind, command.title) == ("execute", "python check.py")
    assert live.of("plan")[0].entries[0].content == "Fix add"
    assert live.of("usage_update")[-1].used == 1020

    async with acp.spawn_agent_process(loaded, *COMMAND, env=world.env) as (agent, _):
        await agent.initialize(1)
        [listed] = (await agent.list_sessions(cwd=cwd)).sessions
        await agent.load_session(cwd=cwd, session_id=listed.session_id)
        await agent.prompt(session_id=session, prompt=[text("Thanks")])
        await agent.close_session(session)
        await agent.resume_session(session_id=session, cwd=cwd)
        await agent.delete_session(session)
        assert not (await agent.list_sessions(cwd=cwd)).sessions
    assert [update.content for update in loaded.of("user_message_chunk")] == prompt
    assert loaded.of("tool_call") == live.of("tool_call")
    replies = [m for m in world.model.requests[-1].history if m["role"] == "assistant"]
    assert replies[-1]["reasoning_content"] == "It passes."
