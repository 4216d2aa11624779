"""Harbor's own ACP runner and trajectory models, with the scripted model."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_acp import __version__
from harness import Reply, call, say
from harness.world import COMMAND

pytestmark = [pytest.mark.interop, pytest.mark.timeout(300)]

ENTRY = json.loads((Path(__file__).parents[2] / "benchmarks/harbor.json").read_text())
CHECK = """
import sys
from harbor.models.trajectories import Trajectory
Trajectory.model_validate_json(sys.stdin.read())
"""


@pytest.fixture(scope="module")
def harbor(tmp_path_factory):
    """A folder to import from. The runner and the models need none of Harbor's other packages."""
    folder = tmp_path_factory.mktemp("harbor")
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--ignore-requires-python"]
    packages = ["harbor==0.26.0", "agent-client-protocol==0.12.1"]
    subprocess.run(
        [sys.executable, "-m", "pip", *install, "--target", folder, *packages], check=True
    )
    return folder


def test_the_runner_solves_a_task_and_reads_the_tokens(world, harbor):
    assert ENTRY["version"] == __version__
    command = shlex.join([*COMMAND, *ENTRY["distribution"]["uvx"]["args"]])
    launcher = world.write(world.root / "launch", f"#!/bin/sh\nexec {command}\n")
    launcher.chmod(0o755)
    writing = Reply(calls=call("write", file_path="a", content="42\n").calls, tokens=100, cached=40)
    world.model.script(writing, call("bash", command="cp a ../answer"), say("Done."))
    runner = [sys.executable, "-P", harbor / "harbor/agents/installed/acp_runner.py"]
    options = ["--instruction", "Answer", "--logs-dir", world.root, "--launcher", launcher]
    env = world.env | {"PYTHONPATH": str(harbor)}
    subprocess.run([*runner, *options], cwd=world.workspace, env=env, check=True)
    summary = json.loads((world.root / "acp-summary.json").read_text())
    assert (world.root / "answer").read_text() == "42\n"
    assert summary["permissions_requested"] == 0
    usage = summary["prompt_response"]["usage"]
    assert (usage["inputTokens"], usage["cachedReadTokens"]) == (2100, 40)
    assert usage["totalTokens"] == usage["inputTokens"] + usage["outputTokens"] > 2100


def test_an_export_with_a_subagent_passes_harbors_models(world, harbor):
    world.write("a", "text")
    editor, session = world.open()
    task = call("subagent", description="Look", prompt="Read a")
    broken = Reply(calls=[("read", "{not JSON")])
    world.model.script(task, call("read", file_path="a"), say("It is text."), broken, say("Done."))
    editor.prompt(session, "What is a?")
    exported = world.run("sessions", "export", session, "--format", "atif").stdout
    env = {"PYTHONPATH": str(harbor)}
    subprocess.run([sys.executable, "-c", CHECK], input=exported, text=True, env=env, check=True)

    trajectory = json.loads(exported)
    spoken = [step for step in trajectory["steps"] if step["source"] != "system"]
    assert [step["message"] for step in spoken] == ["What is a?", "", "", "Done."]
    [result] = spoken[1]["observation"]["results"]
    [child] = trajectory["subagent_trajectories"]
    assert result["content"].startswith("It is text.")
    assert result["subagent_trajectory_ref"] == [{"trajectory_id": child["trajectory_id"]}]
    assert [step["metrics"]["prompt_tokens"] for step in spoken[1:]] == [1000] * 3
    assert trajectory["final_metrics"]["total_prompt_tokens"] == 5000
