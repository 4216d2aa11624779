"""The examples and the tables of docs/plugins.md, and the events of docs/log-format.md."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_acp.kernel import Point
from dsh_acp.seams import agent, changes, sandbox, tools
from harness import call, say

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plugins.md").read_text()


@pytest.fixture
def examples(world):
    for name, text in re.findall(r"```\w+\n# (\S+\.(?:py|toml))\n(.*?)```", PAGE, re.DOTALL):
        world.write(world.home / name, text)


def python(world, *arguments):
    options = {"env": world.env, "cwd": world.home, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, *arguments], check=True, **options).stdout


def test_the_first_plugin_answers(world, examples):
    results = world.turn(*world.open(), call("ticket", number=7))
    assert results == ["ABC-7: the login page is slow"]


def test_the_test_of_the_first_plugin_passes(world, examples):
    own_temp = f"--basetemp={world.root}/temp"  # or it would clean up after earlier runs
    assert "1 passed" in python(world, "-m", "pytest", "-q", own_temp, "test_tickets.py")


def test_the_sdk_example_runs(world, examples):
    world.model.script(call("stock", item="tea"), say("There are 12."))
    assert python(world, "first.py") == "There are 12.\n"
    assert world.model.requests[-1].results == ["12"]


def test_the_rule_of_the_questions_example_holds(world, examples):
    world.configure('[plugins.no-deploys]\nuse = "no_deploys.py"')
    [result] = world.turn(*world.open(), call("bash", command="make deploy"))
    assert "deny rule" in result


def test_the_table_of_stages_is_true():
    modules = (agent, changes, sandbox, tools)
    points = {name: kind for module in modules for name, kind in vars(module).items()}
    stages = {name: getattr(kind, "stages", Point.stages) for name, kind in points.items()}
    rows = re.findall(r"^\| `(\w+)` \| (.*\bouter, .*) \|$", PAGE, re.MULTILINE)
    ordered = {name: ", ".join(each) for name, each in stages.items() if each != Point.stages}
    assert dict(rows) == ordered


def test_the_log_format_names_every_type_of_event():
    sources = [*(ROOT / "plugins/dsh_plugins").rglob("*.py"), *(ROOT / "dsh_acp").rglob("*.py")]
    text = "".join(path.read_text() for path in sources)
    types = set(re.findall(r'^    type = "(.*)"', text, re.MULTILINE))
    page = (ROOT / "docs/log-format.md").read_text()
    assert {"user/prompt", "goal/set"} <= types
    assert [type for type in types if f"| `{type}` |" not in page] == []
