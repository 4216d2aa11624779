"""A whole session in the real Zed, with a scripted model. See CONTRIBUTING.md to run it."""

import json
import time

import pytest

from harness import call, say, wait_for
from harness.zed import ALLOW_ONCE, NEW_THREAD, NEXT_MODE, zed

pytestmark = [pytest.mark.editor, pytest.mark.timeout(300)]

SOURCE = """def mean(scores):
    return sum(scores) / len(scores)


print(mean([]))
"""


def test_unsaved_text_a_command_a_slash_command_and_a_mode(world):
    def logged(type):
        lines = [line for f in world.home.glob("sessions/*/*.jsonl") for line in f.open()]
        events = [json.loads(line) for line in lines if line.endswith("\n")]
        return [event["data"] for event in events if event.get("type") == type]

    def until(type, count):
        assert wait_for(lambda: len(logged(type)) >= count, 30), f"no {type} number {count}"

    def approve(number, screenshot):
        until("tool/call", number)
        screen.screenshot(screenshot)
        screen.press(ALLOW_ONCE)
        until("tool/result", number)

    file = world.write("scores.py", SOURCE)
    fix = "    if not scores:\n        return 0\n    return sum"
    options = [{"label": "Return 0", "description": "As now"}, {"label": "Raise an error"}]
    world.model.script(
        call("read", file_path="scores.py"),
        call("edit", file_path="scores.py", old_string="    return sum", new_string=fix),
        call("bash", command="python3 scores.py"),
        say("The mean of no scores is now 0. Your unsaved note is still there."),
        call("ask_user_question", questions=[{"question": "And for None?", "options": options}]),
        say("Noted."),
    )
    with zed(world, file) as screen:
        screen.press("ctrl+End")
        screen.type("# unsaved: an empty class must not crash")
        screen.press(NEW_THREAD)
        time.sleep(5)  # nothing outside Zed shows when its panel is ready
        screen.send("Do what my note says")
        approve(2, "edit")
        assert "unsaved: an empty class" in world.model.requests[1].results[0]
        assert fix in file.read_text() and "# unsaved" in file.read_text()
        approve(3, "command")
        until("turn/end", 1)
        assert logged("tool/result")[-1]["exit_code"] == 0
        screen.screenshot("done")

        screen.send("Anything else?")
        approve(4, "question")
        until("turn/end", 2)
        assert world.model.requests[-1].results[-1] == "And for None?\nReturn 0"

        screen.send("/help ")
        until("command/answer", 1)
        screen.press(NEXT_MODE)
        assert wait_for(lambda: {"id": "mode", "value": "auto"} in logged("option/set"))
        screen.screenshot("help")
