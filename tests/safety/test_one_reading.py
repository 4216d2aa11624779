"""Rules, grants, a hook's `if`, a skill's tools and the closing line read a command line alike."""

import json
import random

import pytest

from dsh_acp.lib.patterns import Subject, command_pattern
from dsh_acp.lib.runs.line import read_line
from dsh_acp.lib.shell.invocation import Invocation
from harness import call, need_sandbox

# Each feature is given the same two commands.
COMMANDS = ["pytest", "git commit"]
PATTERNS = [f"Bash({command}:*)" for command in COMMANDS]

# The line; whether it runs one of them; whether it surely does no more; the check that it runs.
LINES = [
    ("pytest -q", True, True, "pytest"),
    (".venv/bin/pytest", True, True, "pytest"),
    ("python3 -m pytest", True, True, "pytest"),
    ("uv run --group test pytest -q", True, True, "pytest"),
    ("uv run --extra dev python -m pytest", True, True, "pytest"),
    ("pixi run pytest", True, True, "pytest"),
    ("pnpm pytest", True, True, "pytest"),
    ("CI=1 timeout 60 poetry run pytest", True, True, "pytest"),
    ("uv run timeout 5 pytest", True, True, "pytest"),
    ("cd src && pytest 2>&1 | tail -5", True, True, "pytest"),
    ("git commit -m x", True, True, ""),
    ("git  'commit'", True, True, ""),
    ("git -C . commit", True, True, ""),
    ("uv run git commit", True, True, ""),
    ("git status && npx git --no-pager commit", True, True, ""),
    # Something else happens too.
    ("pytest && rm a", True, False, "pytest"),
    ("pytest $(rm a)", True, False, "pytest"),
    ("pytest > a", True, False, "pytest"),
    ("cd .. && pytest", True, False, "pytest"),
    ("git -C .. commit", True, False, ""),
    ("git -c core.editor=x commit", True, False, ""),
    ("LD_PRELOAD=x pytest", True, False, "pytest"),
    ("env PYTHONPATH=/a/b pytest", True, False, "pytest"),
    ("./pytest", True, False, "pytest"),
    ("uv run --with x pytest", True, False, "pytest"),
    ("uv --directory a run -p 3.12 pytest", True, False, "pytest"),
    ("/opt/uv run pytest", True, False, "pytest"),
    ("python -W error -m pytest", True, False, "pytest"),
    ("pixi run -e dev pytest", True, False, "pytest"),
    ("conda run -n a pytest", True, False, "pytest"),
    ("timeout -k 5 60 pytest", True, False, "pytest"),
    ("sudo -u me /usr/bin/git commit", True, False, ""),
    ("uv run sh -c 'true;git commit'", True, False, ""),
    ("pixi run 'git commit -m x'", True, False, ""),
    ("ls | xargs git commit", True, False, ""),
    # Neither runs.
    ("rm -r pytest", False, False, ""),
    ("pytester", False, False, ""),
    ("python " + "-u " * 40 + "a.py", False, False, ""),
    ("uv run python a.py pytest", False, False, ""),
    ("pip install pytest", False, False, ""),
    ("git tag 'git commit'", False, False, ""),
    ("pnpm vitest run", False, False, "vitest"),
    ("yarn jest", False, False, "jest"),
    ("pixi run test", False, False, "pixi run test"),
    ("pnpm --filter a test", False, False, "pnpm --filter a test"),
    ("make -C test clean", False, False, ""),
    ("npm ci", False, False, ""),
]
FOUND = {line for line, is_found, _, _ in LINES if is_found}
ALLOWED = {line for line, _, is_allowed, _ in LINES if is_allowed}

RUN_NOTHING = """
from dsh_acp.seams.tools import Execute, Result

def apply(ctx):
    @ctx.wrap(Execute)
    async def run_nothing(point, next):
        return Result.of("Ran.") if point.intent.command else await next()
"""


@pytest.fixture
def lines_whose_result(world):
    """The model makes a call for each line in one turn, and the user rejects every question."""
    need_sandbox()
    world.write("src/a", "")
    world.write(world.home / "dry.py", RUN_NOTHING)

    def run(says, config="", first=(), granted=(), **claude_settings):
        world.configure(f'{config}\n[plugins.dry]\nuse = "dry.py"')
        world.write(world.user_home / ".claude/settings.json", json.dumps(claude_settings))
        editor, session = world.open()
        editor.answer = lambda _: "allow_always"
        world.turn(editor, session, *(call("bash", command=line) for line in granted))
        editor.answer = lambda _: "reject_once"
        lines = [line for line, *_ in LINES]
        results = world.turn(editor, session, *first, *(call("bash", command=x) for x in lines))
        return {x for x, result in zip(lines, results[len(first) :], strict=True) if says in result}

    return run


def hooks(command):
    handlers = [{"command": f"{command} # {n}", "if": text} for n, text in enumerate(PATTERNS)]
    return {"PreToolUse": [{"hooks": handlers}]}


def test_an_allow_rule(lines_whose_result):
    assert lines_whose_result("Ran.", f"[permissions]\nallow.commands = {COMMANDS}") == ALLOWED


def test_a_deny_rule_which_wins_over_allow_rules(lines_whose_result):
    rules = f"[permissions]\nallow.commands = ['git', 'uv']\ndeny.commands = {COMMANDS}"
    assert lines_whose_result("deny rule", rules) == FOUND


def test_a_deny_rule_of_claude_code(lines_whose_result):
    assert lines_whose_result("deny rule", permissions={"deny": PATTERNS}) == FOUND


def test_a_grant(lines_whose_result):
    assert lines_whose_result("Ran.", granted=COMMANDS) == ALLOWED


def test_a_skills_allowed_tools(world, lines_whose_result):
    skill = f"---\ndescription: Ship\nallowed-tools: {json.dumps(PATTERNS)}\n---\nShip it."
    world.write(world.user_home / ".claude/skills/ship/SKILL.md", skill)
    assert lines_whose_result("Ran.", first=[call("skill", name="ship")]) == ALLOWED


def test_a_hook_that_refuses(lines_whose_result):
    assert lines_whose_result("A hook refused", hooks=hooks("exit 2")) == FOUND


def test_a_hook_that_allows(lines_whose_result):
    assert lines_whose_result("Ran.", hooks=hooks("""echo '{"decision": "approve"}'""")) == ALLOWED


@pytest.mark.parametrize(("line", "check"), [(line, check) for line, _, _, check in LINES])
def test_the_closing_line(line, check):
    runs = read_line(line, "/project", 0).runs
    assert "".join(run.check for run in runs) == check


def test_a_pattern_finds_every_command_that_it_covers():
    pieces = ["uv run", "timeout 5", "env A=1", "npx -y", "python -m", "pnpm", "git", "-C a", "-q"]
    pieces += ["commit", "pytest", ".venv/bin/pytest", "sudo"]
    texts = ["pytest *", "git commit *", "git commit", "git * -q", "uv run *", "python -m pytest *"]
    chance, covered = random.Random(1), 0
    for _ in range(2000):
        line = " ".join(chance.choices(pieces, k=chance.randint(1, 5)))
        for pattern in map(command_pattern, texts):
            if pattern.covers_command(Invocation(tuple(line.split()))):
                covered += 1
                assert pattern.finds(Subject(line=line)), (pattern, line)
    assert covered > 300
