"""A real local model fixes a failing test in the real Zed. See CONTRIBUTING.md to run it."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import dsh_acp
from harness import wait_for
from harness.zed import ALLOW_ONCE, NEW_THREAD, zed

pytestmark = [pytest.mark.editor, pytest.mark.live, pytest.mark.timeout(900)]

PROJECT = Path(dsh_acp.__file__).parent / "cli/demo/project"


def test_from_login_through_approval_diff_and_closing_line_to_undo(world):
    def logged(type):
        lines = [line for f in world.home.glob("sessions/*/*.jsonl") for line in f.open()]
        events = [json.loads(line) for line in lines if line.endswith("\n")]
        return [event["data"] for event in events if event.get("type") == type]

    def waiting():
        settled = {event["id"] for event in (*logged("tool/start"), *logged("tool/result"))}
        return [card for card in logged("tool/call") if card["id"] not in settled]

    def tests_pass():
        run = subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=world.workspace)
        return run.returncode == 0

    model = os.environ.get("LIVE_OLLAMA") or pytest.skip("LIVE_OLLAMA names no model")
    del world.env["DEEPSEEK_API_KEY"], world.env["DEEPSEEK_BASE_URL"]
    shutil.copytree(PROJECT, world.workspace, dirs_exist_ok=True)
    source = world.workspace / "scores.py"
    before = source.read_text()
    assert world.run("login", "ollama", "--model", model).returncode == 0
    with zed(world, source) as screen:
        screen.press(NEW_THREAD)
        time.sleep(5)  # nothing outside Zed shows when its panel is ready
        screen.send("The tests fail. Find out why, and fix it.")
        while not logged("turn/end"):
            time.sleep(2)
            if cards := waiting():
                screen.screenshot(f"local-{cards[0]['kind']}")
                screen.press(ALLOW_ONCE)
        screen.screenshot("local-done")
        assert tests_pass()
        assert logged("session/footnote")[-1]["text"].startswith("✓")

        screen.send("/undo ")
        wait_for(waiting, 5) and screen.press(ALLOW_ONCE)
        assert wait_for(lambda: source.read_text() == before)
        screen.screenshot("local-undone")
