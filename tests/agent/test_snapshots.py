"""What the model is given at first, kept as files so that a change to it shows in review.

After a change that you meant, `make snapshots` rewrites them.
"""

import json
import re
from pathlib import Path

import pytest

from harness import World, need_sandbox

SNAPSHOTS = Path(__file__).parents[1] / "fixtures/snapshots"
PRESETS = ["standard", "minimal", "ptc", "creator"]


@pytest.fixture(scope="module")
def first_requests(tmp_path_factory):
    """The first request of each preset, in a project that brings out every optional tool."""
    need_sandbox("bubblewrap")
    with World(tmp_path_factory.mktemp("snapshots")) as world:
        world.write("AGENTS.md", "Be kind.")
        world.write(".claude/skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\nRead it.")
        world.configure(f'[plugins.searxng]\nurl = "{world.model.url}"')
        world.configure('[lsp.python]\ncommand = ["jedi-language-server"]\nextensions = [".py"]')
        del world.env["DSH_ACP_LSP"]
        editor = world.launch(elicitation={"form": {}})
        requests = {}
        for preset in PRESETS:
            session = editor.new_session()
            editor.choose(session, "preset", preset)
            world.turn(editor, session)
            requests[preset] = json.loads(on_any_machine(world))
    return requests


def on_any_machine(world):
    """The latest request, less its date, its paths and the name of the system."""
    text = json.dumps(world.model.requests[-1].body).replace(str(world.root), "<root>")
    text = re.sub(r"Today is [\d-]+", "Today is <date>", text)
    return re.sub(r"System: .*?\. Commands run", "System: <system>. Commands run", text)


@pytest.fixture
def matches_snapshot(pytestconfig):
    def check(name, text):
        path = SNAPSHOTS / name
        if pytestconfig.getoption("rewrite_snapshots"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8"), "If you meant this, run `make snapshots`."

    return check


@pytest.mark.parametrize("preset", PRESETS)
def test_the_system_prompt_and_the_first_reminders(first_requests, matches_snapshot, preset):
    messages = first_requests[preset]["messages"]
    text = "\n".join(f"=== {message['role']} ===\n{message['content']}\n" for message in messages)
    matches_snapshot(f"{preset}-prompt.txt", text)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_tools_schemas(first_requests, matches_snapshot, preset):
    """Other presets give a tool only by name if it is the same as in the standard one."""
    tools = [tool["function"] for tool in first_requests[preset]["tools"]]
    if preset != "standard":
        standard = [tool["function"] for tool in first_requests["standard"]["tools"]]
        tools = [tool["name"] if tool in standard else tool for tool in tools]
    matches_snapshot(f"{preset}-tools.json", json.dumps(tools, indent=2, ensure_ascii=False) + "\n")
