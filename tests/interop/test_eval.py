"""The task runner tells a right answer from a wrong one. The model is scripted."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness import call, say, together

pytestmark = [pytest.mark.interop, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[2]
TASKS = sorted(ROOT.glob("benchmarks/tasks/*.toml"))


@pytest.mark.parametrize(("answer", "solved"), [("solution", 1), ("files", 0)])
def test_each_task_is_solved_by_its_solution_and_not_by_a_useless_edit(world, answer, solved):
    script = []
    for task in TASKS:
        files = tomllib.loads(task.read_text("utf-8"))[answer]
        reads = [call("read", file_path=name) for name in files]
        writes = [
            call("write", file_path=name, content=f"{files[name]}# Fixed.\n") for name in files
        ]
        script += [together(*reads, *writes), say("Fixed.")]
    world.model.script(*script)
    env = {**world.env, "PYTHONPATH": str(ROOT / "tests")}
    table = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/evaluate.py"], env=env, text=True
    )
    *rows, total = (line.strip("| ").split(" | ") for line in table.splitlines()[2:])
    assert [row[:3] for row in rows] == [[task.stem, str(solved), "2"] for task in TASKS]
    assert total[:3] == ["all 20", str(20 * solved), "40"] and total[4] == "40,800"
