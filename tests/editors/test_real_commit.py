"""From a prompt to a commit in real Zed, with two threads in one file and a scripted model."""

import json
import time

import pytest

from harness import call, say, wait_for
from harness.rewinding import commit_all, git
from harness.zed import ALLOW_ONCE, NEW_THREAD, zed

pytestmark = [pytest.mark.editor, pytest.mark.timeout(400)]

SOURCE = """def mean(scores):
    return sum(scores) / len(scores)


def best(scores):
    return sorted(scores)[-1]


def worst(scores):
    return sorted(scores)[0]
"""
GUARD = "    if not scores:\n        return 0\n"


def edit(old, new):
    return call("edit", file_path="scores.py", old_string=old, new_string=new)


def test_two_threads_and_one_commit(world):
    def count(type):
        lines = [line for f in world.home.glob("sessions/*/*.jsonl") for line in f.open()]
        return sum(json.loads(line).get("type") == type for line in lines if line.endswith("\n"))

    def send(prompt, picture, asks=False):
        turns, questions = count("turn/end"), count("user/asked")
        screen.send(prompt)
        if asks:
            assert wait_for(lambda: count("user/asked") > questions, 60)
            time.sleep(3)  # nothing outside Zed shows when it has drawn the question
            screen.screenshot(f"{picture}-question")
            screen.press(ALLOW_ONCE)
        assert wait_for(lambda: count("turn/end") > turns, 60)
        screen.screenshot(picture)

    world.configure('mode = "auto"')
    file, read = world.write("scores.py", SOURCE), call("read", file_path="scores.py")
    commit_all(world)
    world.model.summary = say("Use max for the best score")
    world.model.script(
        read,
        edit("    return sum", f"{GUARD}    return sum"),
        say("An empty list now gives 0."),
        read,
        edit("sorted(scores)[-1]", "max(scores)"),
        edit("sorted(scores)[0]", "min(scores)"),
        say("Neither sorts any more."),
        call("bash", command="sed -i 's/return 0/return None/' scores.py"),
        say("It gives None."),
    )
    with zed(world, file) as screen:
        screen.press(NEW_THREAD)
        time.sleep(5)  # nothing outside Zed shows when its panel is ready
        send("Let mean take an empty list", "commit-1")
        screen.press(NEW_THREAD)
        time.sleep(5)
        send("Do not sort in best and worst", "commit-2")
        send("/diff ", "commit-3")
        send("/undo scores.py:12", "commit-4", asks=True)
        send("/commit ", "commit-5", asks=True)
        committed = SOURCE.replace("sorted(scores)[-1]", "max(scores)")
        assert git(world, "show", "HEAD:scores.py").decode() == committed
        assert file.read_text() == committed.replace("    return sum", f"{GUARD}    return sum")
        send("/worktree none", "commit-6")
        send("Give None for an empty list", "commit-7")
        assert "None" not in file.read_text()
        send("/worktree merge", "commit-8", asks=True)  # it rewrites the first thread's line
        send("!git status -s", "commit-9")
        send("/status ", "commit-10")
    assert "return None" in file.read_text()
