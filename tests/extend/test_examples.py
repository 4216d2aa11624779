"""The example plugins, and the examples in the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_acp.testing import scripted_session
from harness import call, say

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


@pytest.mark.interop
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


@pytest.mark.interop
def test_the_package_is_found_by_its_entry_point(world):
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", world.root / "site"]
    subprocess.run([*install, EXAMPLES / "clock"], check=True)
    world.env["PYTHONPATH"] = str(world.root / "site")
    world.configure('[plugins.clock]\nuse = "clock"')
    assert re.match(r"\d{4}-\d\d-\d\dT", world.turn(*world.open(), call("clock"))[0])


@pytest.mark.interop
def test_the_examples_in_the_manual_run(world):
    manual = (ROOT / "docs/plugins.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\S+\.(?:py|toml))\n(.*?)```", manual, re.DOTALL):
        world.write(world.home / name, text)
    editor, session = world.open()
    assert world.turn(editor, session, call("ticket", number=7)) == [
        "ABC-7: the login page is slow"
    ]

    def python(*arguments):
        options = {"env": world.env, "cwd": world.home, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, *arguments], check=True, **options).stdout

    assert "1 passed" in python("-m", "pytest", "-q", "test_tickets.py")
    world.model.script(call("stock", item="tea"), say("There are 12."))
    assert python("first.py") == "There are 12.\n"
    assert world.model.requests[-1].results == ["12"]


@pytest.mark.interop
def test_the_manual_lists_every_seam_point_and_event():
    manual = (ROOT / "docs/plugins.md").read_text()
    for file in (ROOT / "dsh_acp/seams").glob("[!_]*.py"):
        names = re.findall(r"^class (\w+)\((?:Point|Event|Protocol)\b", file.read_text(), re.M)
        assert [name for name in (file.stem, *names) if f"`{name}`" not in manual] == []
