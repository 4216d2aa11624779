"""The example plugins."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_acp.testing import scripted_session
from harness import call

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "plugins/examples"


@pytest.mark.anyio
async def test_the_tool(tmp_path):
    (tmp_path / "a.txt").write_text("one two three")
    async with scripted_session(tmp_path, str(EXAMPLES / "word_count.py")) as agent:
        assert (await agent.call("word_count", file_path="a.txt")).text == "3 words"
        assert (await agent.call("word_count", file_path="missing")).failed


@pytest.mark.anyio
async def test_the_policy(tmp_path):
    async with scripted_session(tmp_path, str(EXAMPLES / "no_lock_edits.py")) as agent:
        assert "is generated" in (await agent.call("write", file_path="uv.lock", content="")).text
        await agent.call("write", file_path="a.py", content="")
    assert [path.name for path in tmp_path.iterdir()] == ["a.py"]


def test_the_loop_and_the_store_together(world):
    world.use_example("loop")
    world.use_example("store")
    editor, session = world.open()
    world.turn(editor, session)
    assert "Follow this plan:\\nA short summary" in world.model.requests[0].text
    editor.crash()
    editor = world.launch()
    editor.reopen(editor.request("session/list")["sessions"][0]["sessionId"])
    assert editor.text() == "Done."
    assert not list(world.home.glob("sessions/*/*.jsonl"))


def test_the_package_is_found_by_its_entry_point(world):
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", world.root / "site"]
    subprocess.run([*install, EXAMPLES / "clock"], check=True)
    world.env["PYTHONPATH"] = str(world.root / "site")
    world.configure('[plugins.clock]\nuse = "clock"')
    assert re.match(r"\d{4}-\d\d-\d\dT", world.turn(*world.open(), call("clock"))[0])
