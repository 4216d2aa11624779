"""Each way in which `dsh-acp run` can end: its exit status, and the last line of `--json`."""

import json
import os
import signal
import subprocess

import pytest

from harness import Reply, call, need_sandbox, say
from harness.world import COMMAND

FIELDS = {"sessionId", "stopReason", "reason", "error", "answer", "changedFiles", "checks"}
FIELDS |= {"refusals", "steps", "usage", "cost"}
WRITE = call("write", file_path="a.txt", content="new\n")
LOOK = Reply(text=["Let me look first."], calls=[("glob", {"pattern": "*"})])
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
AUTO = ("--mode", "auto")


def ending(world, *arguments):
    done = world.run("run", "--json", *arguments)
    assert "Traceback" not in done.stderr
    last = json.loads(done.stdout.splitlines()[-1])
    assert last.keys() >= FIELDS
    return done.returncode, last


def job(command):
    return call("bash", command=command, run_in_background=True)


def test_completed_work_is_described_in_full(world):
    world.model.script(WRITE, say("Written."))
    status, last = ending(world, *AUTO, "Go")
    assert (status, last["reason"], last["stopReason"]) == (0, "completed", "end_turn")
    assert (last["answer"], last["changedFiles"], last["steps"]) == ("Written.", ["a.txt"], 2)
    assert last["usage"] == {"inputTokens": 2000, "outputTokens": 40, "cachedReadTokens": 0}
    costs = [usage["cost"] for usage in world.log(last["sessionId"], "request/usage")]
    assert last["cost"] == pytest.approx(sum(costs)) and last["cost"] > 0


def test_a_continued_session_reports_only_this_run(world):
    world.model.script(WRITE, say("No."), say("Hello."))
    world.run("run", "Go")
    status, last = ending(world, "--continue", "Hi")
    assert (status, last["refusals"], last["steps"], last["answer"]) == (0, [], 1, "Hello.")


def test_a_refused_edit(world):
    world.model.script(WRITE, say("I could not."))
    status, last = ending(world, "Go")
    assert (status, last["reason"], last["stopReason"]) == (5, "refused", "end_turn")
    assert [each["tool"] for each in last["refusals"]] == ["write"] and not last["changedFiles"]


def test_a_refusal_that_is_made_good_does_not_count(world):
    program = "await write(file_path='a.txt', content='new')"
    world.model.script(WRITE, call("run_code", code=program), say("Done."))
    status, last = ending(world, *AUTO, "--preset", "ptc", "Go")
    assert (status, last["refusals"], last["changedFiles"]) == (0, [], ["a.txt"])


def test_allow_lets_only_what_it_names_through(world):
    world.model.script(WRITE, call("write", file_path="b.md", content=""), say("Done."))
    _, last = ending(world, "--allow", "writes:*.txt", "--allow", "make test", "Go")
    assert last["changedFiles"] == ["a.txt"] and len(last["refusals"]) == 1


@pytest.mark.parametrize(
    ("replies", "arguments", "expected"),
    [
        ([LOOK, LOOK], ["--max-steps", "1", "Go"], (6, "max_steps", "max_turn_requests")),
        ([LOOK, LOOK], ["--max-cost", "0.000001", "Go"], (6, "max_cost", "max_turn_requests")),
        ([say("Half", stop="max_tokens")], ["Go"], (6, "max_tokens", "max_tokens")),
        ([say("Late", pause=60)], ["--timeout", "2", "Go"], (6, "timeout", "cancelled")),
        ([say("No", stop="refusal")], ["Go"], (7, "blocked", "refusal")),
        ([call("update_goal", status="blocked")], ["/goal Ship"], (7, "blocked", "end_turn")),
        ([Reply(status=401)], ["Go"], (1, "error", "error")),
    ],
    ids=["steps", "cost", "tokens", "timeout", "declined", "goal", "401"],
)
def test_a_turn_that_is_cut_short(world, replies, arguments, expected):
    world.model.script(*replies)
    status, last = ending(world, *arguments)
    assert (status, last["reason"], last["stopReason"]) == expected
    assert "look first" not in last["answer"] and bool(last["error"]) == (status == 1)
    assert last["sessionId"] or last["reason"] == "timeout"


def test_a_goal_out_of_rounds(world):
    world.configure("[plugins.goal]\nrounds = 1")
    status, last = ending(world, "/goal Ship")
    assert (status, last["reason"]) == (6, "max_rounds")


@pytest.mark.parametrize(
    ("event", "command"),
    [("UserPromptSubmit", "exit 2"), ("PostToolUse", """echo '{"continue": false}'""")],
)
def test_a_hook_that_stops_the_work(world, event, command):
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
    world.write(world.home / "hooks.json", json.dumps(hooks))
    world.model.script(LOOK)
    status, last = ending(world, "Go")
    assert (status, last["reason"]) == (7, "blocked")


def test_an_error_before_any_session(world):
    del world.env["DEEPSEEK_API_KEY"]
    status, last = ending(world, "Go")
    assert (status, last["reason"], last["sessionId"]) == (1, "error", None)
    assert "dsh-acp login" in last["error"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [("true", (0, "completed")), ("false", (3, "check_failed")), ("nope", (4, "check_unknown"))],
)
def test_the_checks(world, command, expected):
    need_sandbox("bubblewrap")
    world.configure(f'checks = ["{command}"]')
    world.model.script(say("Fixed."))
    status, last = ending(world, *AUTO, "--check", "Go")
    assert (status, last["reason"]) == expected and last["answer"] == "Fixed."
    assert last["checks"] == [{"command": command, "outcome": last["check"]}]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal(world, number):
    world.model.script(WRITE, say("One", "Two", "Three", "Four", "Five", pause=0.5))
    options = {"env": world.env, "cwd": world.workspace, "stdin": subprocess.DEVNULL, "text": True}
    command = [*COMMAND, "run", "--json", *AUTO, "Go"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        next(line for line in process.stdout if '"One"' in line)
        process.send_signal(number)
        last = json.loads(process.stdout.readlines()[-1])
    assert (process.returncode, last["reason"]) == (128 + number, "interrupted")
    assert last["changedFiles"] == ["a.txt"] and last["cost"] is None
    assert world.log(last["sessionId"], "turn/end") == [{"reason": "cancelled"}]


def test_a_pipe_that_never_ends(world):
    silent, held_open = os.pipe()
    with open(silent) as pipe, open(held_open, "w"):
        options = {"env": world.env, "cwd": world.workspace, "capture_output": True}
        command = [*COMMAND, "run", "--json", "--timeout", "0.2", "Review"]
        done = subprocess.run(command, stdin=pipe, **options)
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (6, "timeout")
    assert not world.model.requests


def test_a_job_is_waited_for_and_the_model_hears_of_it(world):
    need_sandbox("bubblewrap")
    world.model.script(job("sleep 1; exit 7"), say("Started."), say("They fail."))
    status, last = ending(world, *AUTO, "Go")
    assert (status, last["answer"]) == (0, "They fail.")
    assert "Exit status 7" in world.model.requests[-1].text


def test_a_job_that_outlasts_the_wait(world):
    need_sandbox("bubblewrap")
    shorter = "from dsh_acp.lib import runner; runner.JOB_SECONDS = 0.2"
    program = f"{shorter}; from dsh_acp.cli import main; main()"
    world.model.script(job("sleep 60"), say("Started."))
    options = {"env": world.env, "cwd": world.workspace, "capture_output": True, "input": b""}
    done = subprocess.run([COMMAND[0], "-c", program, "run", "--json", *AUTO, "Go"], **options)
    last = json.loads(done.stdout.splitlines()[-1])
    assert (done.returncode, last["reason"]) == (6, "jobs_running")


def test_an_answer_is_mended_until_it_fits_the_schema(world):
    world.write("schema.json", "\ufeff" + json.dumps(SCHEMA))
    world.model.script(say('{"n": "one"}'), say('Here:\n```json\n{"n": 1}\n```'))
    done = world.run("run", "--output-schema", "schema.json", "Count")
    assert (done.returncode, done.stdout) == (0, '{"n": 1}\n')
    assert "'one' is not of type 'integer'" in world.model.requests[-1].text


def test_an_answer_that_never_fits_the_schema(world):
    world.write("schema.json", json.dumps(SCHEMA))
    status, last = ending(world, "--output-schema", "schema.json", "Count")
    assert (status, last["reason"], last["steps"]) == (8, "invalid_output", 3)
    assert "output" not in last


@pytest.mark.parametrize("text", ["{", '{"type": 7}', "[]"])
def test_a_bad_schema_costs_no_request(world, text):
    world.write("schema.json", text)
    status, last = ending(world, "--output-schema", "schema.json", "Count")
    assert status == 1 and "schema.json is not" in last["error"] and not world.model.requests


@pytest.mark.parametrize("flag", ["--timeout=0", "--max-steps=0", "--allow=Bash(npm test)"])
def test_a_bad_flag(world, flag):
    done = world.run("run", flag, "Go")
    assert (done.returncode, done.stdout) == (2, "")


def test_standard_output_is_the_answer_alone(world):
    world.configure('[plugins.broken]\nuse = "missing.py"')
    world.model.script(LOOK, say("It is empty."))
    done = world.run("run", "--thinking", "high", "Go")
    assert done.stdout == "It is empty.\n"
    assert "Let me look first." in done.stderr and "missing.py" in done.stderr
    assert world.model.requests[0].body["reasoning_effort"] == "high"


def test_in_plan_mode_the_answer_is_the_plan(world):
    world.model.script(call("exit_plan_mode", plan="1. Do it."), say("I could not ask."))
    done = world.run("run", "--mode", "plan", "Go")
    assert (done.returncode, done.stdout) == (0, "1. Do it.\n")


@pytest.mark.parametrize("command", ["/undo 99", "/stauts", "!false"])
def test_a_slash_command_that_fails(world, command):
    status, last = ending(world, *AUTO, command)
    assert (status, last["reason"]) == (1, "error")
    assert last["error"] not in ("", last["answer"])
