"""Of edits that meet in one file, each lands or is refused, and the record says which."""

import random
import re
import threading
import time

import pytest

from harness import Editor, call, say, together

WRITERS = 6
LINES = "".join(f"old {number}\n" for number in range(WRITERS))


class SlowToSave(Editor):
    def _serve(self, method, params):
        if method == "fs/write_text_file":
            time.sleep(0.05)
        return super()._serve(method, params)


def launch(world, through_editor):
    editor = world.start("--mode", "auto", kind=SlowToSave, buffers={} if through_editor else None)
    editor.initialize()
    return editor


def script_writers(rng, round):
    """Writer N changes line N in one or two files. Returns their files, and then their results."""
    files = [rng.sample(["a", "b"], rng.choice([1, 2])) for _ in range(WRITERS)]
    delays = [rng.choice([0, 0, 0.002, 0.03]) for _ in range(WRITERS)]
    meeting, results = threading.Barrier(WRITERS, timeout=30), {}

    def reply(request):
        prompt = [m["content"] for m in request.history if m["role"] == "user"]
        task = re.findall(rf"Writer (\d) of round {round}", str(prompt))
        if not task:
            return say("Done.")
        number = int(task[-1])
        if request.results:
            results[number] = request.results[-1]
            return say("Done.")
        meeting.wait()
        time.sleep(delays[number])
        hunks = (f"*** Update File: {f}\n@@\n-old {number}\n+new {number}\n" for f in files[number])
        return call("apply_patch", input=f"*** Begin Patch\n{''.join(hunks)}*** End Patch")

    return files, results, [reply] * (2 * WRITERS + 1)


def check(world, files, results):
    landed = {number for number, text in results.items() if text.startswith("Changed")}
    assert len(results) == WRITERS and landed
    assert all("Read it again" in results[number] for number in results.keys() - landed)
    assert not any("reformatted" in text for text in results.values())
    for name in "ab":
        lines = [
            f"{'new' if number in landed and name in files[number] else 'old'} {number}"
            for number in range(WRITERS)
        ]
        assert (world.workspace / name).read_text().splitlines() == lines
    return landed


@pytest.mark.parametrize("through_editor", [False, True])
def test_threads_of_two_processes(world, through_editor):
    editors, rng = [launch(world, through_editor) for _ in range(2)], random.Random(1)
    for round in range(4):
        for name in "ab":
            world.write(name, LINES)
        threads = [(editor, editor.new_session()) for editor in editors * (WRITERS // 2)]
        files, results, replies = script_writers(rng, round)
        world.model.script(*replies[:-1])
        turns = [
            editor.start_prompt(session, f"Writer {number} of round {round}")
            for number, (editor, session) in enumerate(threads)
        ]
        assert all(turn.result(60)["stopReason"] == "end_turn" for turn in turns)
        recorded = {n for n, (_, id) in enumerate(threads) if world.log(id, "files/changed")}
        assert recorded == check(world, files, results)


@pytest.mark.parametrize("through_editor", [False, True])
def test_subagents(world, through_editor):
    editor, rng = launch(world, through_editor), random.Random(2)
    for round in range(3):
        for name in "ab":
            world.write(name, LINES)
        session = editor.new_session()
        files, results, replies = script_writers(rng, round)
        tasks = (f"Writer {number} of round {round}" for number in range(WRITERS))
        start = together(*(call("subagent", description="Edit", prompt=task) for task in tasks))
        world.model.script(start, *replies)
        editor.prompt(session, "Go")
        check(world, files, results)
        editor.prompt(session, "/undo")
        assert [(world.workspace / name).read_text() for name in "ab"] == [LINES, LINES]
