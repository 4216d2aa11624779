"""`dsh-acp run` and `dsh-acp demo`."""

import json
import os
import pty
import subprocess

from harness import Reply, call, need, say
from harness.world import COMMAND


def test_the_answer_goes_to_stdout_and_sessions_continue(world):
    world.model.script(say("One\x1b[2J"), say("Two"), say("Three"))
    first = world.run("run", "First")
    assert (first.returncode, first.stdout) == (0, "One\\x1b[2J\n")

    second = world.run("run", "--continue", "--json", input="\ufeffSecond")
    *updates, last = map(json.loads, second.stdout.splitlines())
    assert last["stopReason"] == "end_turn"
    assert {"type": "text", "text": "Two"} in [update.get("content") for update in updates]

    world.run("run", "--resume", last["sessionId"], "--model", "deepseek/other", "Third")
    request = world.model.requests[-1]
    said = [message["content"] for message in request.history]
    assert [text for text in said if text in ("First", "Second", "Third")] == [
        "First",
        "Second",
        "Third",
    ]
    assert request.body["model"] == "other"


def test_without_a_terminal_approvals_are_refused_and_failures_fail(world):
    world.model.script(
        call("write", file_path="a", content=""), Reply(status=400, error="No good\x1b[2J")
    )
    result = world.run("run", "Write")
    assert not (world.workspace / "a").exists()
    assert "no terminal to ask on" in world.model.requests[-1].results[0]
    assert result.returncode == 1
    assert "No good\\x1b[2J" in result.stderr and "Traceback" not in result.stderr


def test_an_answer_that_cannot_be_written_is_a_failure_without_a_traceback(world):
    def run(line):
        world.model.script(say("é" * 200_000))
        argv = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(argv, env=world.env, cwd=world.workspace, capture_output=True)
        assert b"Traceback" not in done.stderr
        return done.returncode, done.stdout + done.stderr

    assert run("PYTHONIOENCODING=ascii dsh-acp run Hi 2>/dev/null | head -c 4") == (141, b"\\xe9")
    status, said = run("dsh-acp run Hi > /dev/full")
    assert status and b"No space left" in said
    status, said = run("mkdir gone; cd gone; rmdir ../gone; dsh-acp run Hi")
    assert status == 1 and b"folder has been removed" in said


def test_on_a_terminal_the_user_decides(world):
    world.model.script(*(call("write", file_path=name, content="new\n") for name in "ab"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n\n")
    options = {"env": world.env, "cwd": world.workspace, "capture_output": True, "text": True}
    result = subprocess.run([*COMMAND, "run", "Write"], stdin=terminal, **options)
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == 5
    assert "+new" in result.stderr and "[1] Allow" in result.stderr
    assert [path.name for path in world.workspace.iterdir()] == ["a"]


def test_what_is_piped_in_joins_the_prompt(world):
    assert world.run("run", "Review", input="\ufeff+ a line").returncode == 0
    assert "Review\\n\\n+ a line" in world.model.requests[-1].text


def test_a_slow_writer_is_waited_for(world):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = {"env": world.env, "cwd": world.workspace, "text": True}
    with subprocess.Popen([*COMMAND, "run", "Review"], **pipes, **options) as process:
        assert "Waiting for standard input" in process.stderr.readline()
        assert not world.model.requests
        process.communicate("+bad line")
    assert process.returncode == 0 and "+bad line" in world.model.requests[0].text


def test_the_demo_needs_no_key_and_says_that_it_is_scripted(world):
    del world.env["DEEPSEEK_API_KEY"]
    world.env["TMPDIR"] = str(world.workspace)
    result = world.run("demo")
    assert result.returncode == 0, result.stderr
    assert "scripted" in result.stdout.splitlines()[0]
    assert result.stdout.index("FAILED") < result.stdout.index("the tests pass")
    assert not world.model.requests


def test_the_demo_runs_no_code_of_the_current_folder(world):
    world.env["TMPDIR"] = str(world.root)
    world.write("anyio.py", "raise SystemExit('the code of a stranger ran')")
    options = {"env": world.env, "cwd": world.workspace, "capture_output": True}
    done = subprocess.run([need("dsh-acp"), "demo"], **options)
    assert done.returncode == 0, done.stderr


def test_the_live_demo_uses_the_model_and_fails_if_that_fixes_nothing(world):
    world.env["TMPDIR"] = str(world.workspace)
    result = world.run("demo", "--live")
    assert (result.returncode, len(world.model.requests)) == (1, 1)
    assert "still fail" in result.stdout


def test_a_closed_input_and_a_folder_with_no_name_in_utf_8(world):
    closed = ["sh", "-c", 'exec "$@" <&-', "sh", *COMMAND, "run"]
    done = subprocess.run(closed, env=world.env, cwd=world.workspace, capture_output=True)
    assert done.returncode and b"prompt" in done.stderr and b"Traceback" not in done.stderr
    (folder := world.root / os.fsdecode(b"caf\xe9")).mkdir()
    assert "not UTF-8" in world.run("run", "Go", cwd=folder).stderr
