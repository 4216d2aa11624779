"""`/check`, `run --check` and a goal's check, with the real runners."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dsh_plugins.changes.checks.tests import compared
from harness import call, interop, need, need_sandbox, say, wait_for
from harness.git import git

NODE_MODULES = Path(__file__).parents[1] / "interop/node_modules"
IGNORED = "__pycache__\n.pytest_cache\ntarget\nCargo.lock\nnode_modules\n.venv\n"
SHOWN = "2 new tests fail without the change and pass with it."


class Project:
    """`double` adds 2 until the thread fixes it, so a test of it passes only for the number 2."""

    def __init__(self, files, source, tests, opening, test, closing=""):
        self.files, self.source, self.tests = files, source, tests
        self._opening, self._test, self._closing = opening, test, closing

    def testing(self, **numbers):
        tests = (
            self._test.replace("NAME", name).replace("N", str(n)) for name, n in numbers.items()
        )
        return self._opening + "".join(tests) + self._closing

    def create(self, world):
        for name, content in {".gitignore": IGNORED, **self.files}.items():
            world.write(name, content)
        world.write(self.tests, self.testing(old=2))
        # Python takes an edit of the same size within the same second for no change.
        os.utime(world.workspace / self.source, (time.time() - 5,) * 2)
        for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
            git(world.workspace, *arguments)

    def fix(self, **numbers):
        return (
            call("read", file_path=self.tests),
            call("write", file_path=self.tests, content=self.testing(**numbers)),
            call("edit", file_path=self.source, old_string="x + 2", new_string="2 * x"),
        )


PYTHON = {"calc.py": "def double(x):\n    return x + 2\n"}
PYTEST = Project(
    PYTHON,
    "calc.py",
    "test_calc.py",
    "from calc import double\n",
    "\n\ndef test_NAME():\n    assert double(N) == N + N\n",
)
JAVASCRIPT = {"calc.js": "export const double = (x) => x + 2;\n"}
CRATE = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'}
RUST = "pub fn double(x: i32) -> i32 {\n    x + 2\n}\n"
RUST_TEST = "    #[test]\n    fn NAME() {\n        assert_eq!(double(N), N + N);\n    }\n"
PROJECTS = {
    "unittest": Project(
        PYTHON,
        "calc.py",
        "tests/test_calc.py",
        "import unittest\nfrom calc import double\n\n\nclass Calc(unittest.TestCase):\n",
        "    def test_NAME(self):\n        self.assertEqual(double(N), N + N)\n",
    ),
    "vitest": Project(
        JAVASCRIPT | {"package.json": '{"type": "module", "scripts": {"test": "vitest"}}'},
        "calc.js",
        "calc.test.js",
        'import { expect, test } from "vitest";\nimport { double } from "./calc.js";\n',
        'test("NAME (x)", () => {\n  expect(double(N)).toBe(N + N);\n});\n',
    ),
    "node": Project(
        JAVASCRIPT | {"package.json": '{"type": "module", "scripts": {"test": "node --test"}}'},
        "calc.js",
        "calc.test.js",
        'import test from "node:test";\nimport { equal } from "node:assert";\n'
        'import { double } from "./calc.js";\n',
        "test('NAME', () => equal(double(N), N + N));\n",
    ),
    "go": Project(
        {
            "go.mod": "module calc\n\ngo 1.19\n",
            "calc.go": "package calc\n\nfunc Double(x int) int { return x + 2 }\n",
        },
        "calc.go",
        "calc_test.go",
        'package calc\n\nimport "testing"\n',
        "\nfunc Test_NAME(t *testing.T) {\n\tif Double(N) != N+N {\n\t\tt.Fail()\n\t}\n}\n",
    ),
    "cargo": Project(
        CRATE | {"src/lib.rs": RUST},
        "src/lib.rs",
        "tests/calc.rs",
        "use calc::double;\n",
        RUST_TEST,
    ),
    "cargo, beside the code": Project(
        CRATE,
        "src/lib.rs",
        "src/lib.rs",
        f"{RUST}\n#[cfg(test)]\nmod tests {{\n    use super::*;\n",
        RUST_TEST,
        "}\n",
    ),
}


def checked(world, editor, session, command="/check"):
    """The logged verdict. It must take no request, and leave the files and no copy behind."""
    requests, status = len(world.model.requests), git(world.workspace, "diff")
    editor.prompt(session, command, timeout=300)
    assert (len(world.model.requests), git(world.workspace, "diff")) == (requests, status)
    assert not list(world.root.glob("*-worktrees/*/*"))
    verdict = world.log(session, "check/verdict")[-1]
    assert verdict["text"] in editor.text()
    return verdict


def after(world, *calls, command="/check"):
    world.configure('mode = "auto"')
    editor, session = world.open()
    world.turn(editor, session, *calls)
    return checked(world, editor, session, command)


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_new_tests_that_show_the_fix(world, sandbox):
    if sandbox != "auto":
        need_sandbox(sandbox)
    world.configure(f'sandbox.provider = "{sandbox}"')
    PYTEST.create(world)
    verdict = after(world, *PYTEST.fix(old=2, three=3, four=4))
    assert verdict["text"] == f"✓ `python3 -m pytest -q` passed (3 passed).\n\n{SHOWN}"


def test_a_new_test_that_passes_without_the_change_and_one_that_is_gone(world):
    PYTEST.create(world)
    verdict = after(world, *PYTEST.fix(new=2))
    assert "The new test passes without the change too, so it does not show" in verdict["text"]
    assert verdict["deleted"] == ["test_calc.py::test_old"]


@pytest.mark.parametrize("runner", ["unittest", *interop(*list(PROJECTS)[1:])])
def test_each_runner(world, runner):
    if runner.startswith("cargo"):
        sysroot = subprocess.check_output([need("rustc"), "--print", "sysroot"], text=True)
        world.env["PATH"] = f"{sysroot.strip()}/bin:{world.env['PATH']}"
    if runner == "vitest":
        assert (NODE_MODULES / "vitest").exists(), "`make interop` installs it"
        others = shutil.ignore_patterns("pyright", "typescript", "@typescript", "*oxlint", "acpx")
        shutil.copytree(NODE_MODULES, world.workspace / "node_modules", True, others)
    PROJECTS[runner].create(world)
    verdict = after(world, *PROJECTS[runner].fix(old=2, three=3, four=4, two=2))
    assert verdict["verdict"] == "passed" and SHOWN in verdict["text"], verdict["text"]
    assert "1 new test passes without the change too" in verdict["text"]


@pytest.mark.parametrize("is_inside", [True, False])
def test_an_editable_install_leads_to_the_copy_or_the_answer_is_not_known(world, is_inside):
    source = {"src/calc.py": PYTHON["calc.py"]}
    project = Project(source, "src/calc.py", "tests/test_calc.py", PYTEST._opening, PYTEST._test)
    project.create(world)
    venv = (world.workspace if is_inside else world.root) / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/*/site-packages")
    (site / "calc.pth").write_text(f"{world.workspace}/src\n{Path(pytest.__file__).parents[1]}\n")
    world.env["PATH"] = f"{venv}/bin:{world.env['PATH']}"
    verdict = after(world, *project.fix(old=2, three=3, four=4))
    assert verdict["verdict"] == "passed"
    assert (SHOWN if is_inside else "is not known") in verdict["text"]


def test_a_test_that_reaches_for_the_original_changes_nothing_and_shows_nothing(world):
    PYTEST.create(world)
    original = str(world.workspace / "calc.py")
    test = (
        f"def test_it():\n    assert '2 * x' in open({original!r}).read()\n"
        f"    if 'the-change' in __file__:\n        open({original!r}, 'w').close()\n"
    )
    new = call("write", file_path="test_new.py", content=test)
    assert "is not known" in after(world, *PYTEST.fix(old=2), new)["text"]


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("test -f calc.py", "passed"),
        ("test -f missing", "failed"),
        ("pytest -q -k nothing", "unknown"),
        ("pytest --help", "unknown"),
        ("no-such-program", "unknown"),
        ("python3 -c 'exit(1)' | cat", "failed"),
    ],
)
def test_a_given_command(world, command, verdict):
    PYTEST.create(world)
    assert after(world, command=f"/check {command}")["verdict"] == verdict


def test_the_policy_decides_and_the_model_hears_of_a_failure(world):
    PYTEST.create(world)
    world.configure('checks = ["python3 -c \'exit(\\"broken\\")\'"]')
    editor, session = world.open()
    editor.answer = lambda _: "reject_once"
    assert "was not allowed to run" in checked(world, editor, session)["text"]
    editor.answer = lambda _: "allow_once"
    assert checked(world, editor, session)["verdict"] == "failed"
    world.turn(editor, session)
    assert "ended with:\n```\nbroken" in world.log(session, "context/reminder")[1]["text"]
    assert "The user ran /check" in world.model.requests[-1].text


def test_each_run_in_a_copy_is_asked_about_in_ask_mode(world):
    PYTEST.create(world)
    editor, session = world.open()
    world.turn(editor, session, *PYTEST.fix(old=2, three=3, four=4))
    earlier = len(editor.questions())
    assert SHOWN in checked(world, editor, session)["text"]
    assert len(editor.questions()) == earlier + 3


def test_what_is_found_in_the_project_and_the_thread(world, opened):
    editor, session = opened
    editor.prompt(session, "/check list")
    assert "No check was found" in editor.text()
    PYTEST.create(world)
    scripts = {"test": "echo no test specified", "lint": "eslint --fix", "typecheck": "tsc"}
    world.write("package.json", "\ufeff" + json.dumps({"scripts": scripts}))
    world.write("sub/Makefile", "lint:\n\ttrue\n")
    lines = ["pytest -k old", "cd sub && make lint", "cd sub && pytest --typo"]
    world.turn(editor, session, *(call("bash", command=line) for line in lines))
    editor.prompt(session, "/check list")
    assert "\n\n- `npm run typecheck`\n- `pytest -q`\n- `make lint` in `sub`\n\n" in editor.text()


def test_stop_removes_the_copy(world, opened):
    editor, session = opened
    PYTEST.create(world)
    slow = "import time\n\n\ndef test_it():\n    time.sleep(60 * ('the-change' in __file__))\n"
    world.turn(*opened, *PYTEST.fix(old=2), call("write", file_path="test_b.py", content=slow))
    turn = editor.start_prompt(session, "/check")
    assert wait_for(lambda: any("test_b.py::" in card["title"] for card in editor.cards()))
    editor.cancel(session)
    assert turn.result(30)["stopReason"] == "cancelled"
    assert not list(world.root.glob("*-worktrees/*/*"))


@pytest.mark.parametrize(
    ("path", "test", "skipped"),
    [
        ("test_a.py", "def test_a(): pass\n", "@pytest.mark.skip\ndef test_a(): pass\n"),
        ("a.test.ts", "it('a', f)\n", "it.skip('a', f)\n"),
        ("a_test.go", "func TestA(t T) {\n}\n", "func TestA(t T) {\n\tt.Skip()\n}\n"),
        ("src/a.rs", "#[test]\nfn a() {\n}\n", "#[test]\n#[ignore]\nfn a() {\n}\n"),
    ],
)
def test_a_skip_is_pointed_out(path, test, skipped):
    changed = compared(path, test, skipped)
    assert changed.skips_more and len(changed.changed) == 1 and not changed.deleted
    assert not compared(path, skipped, skipped).skips_more


def test_run_exits_with_the_verdict(world):
    assert world.run("run", "--check").returncode == 4
    PYTEST.create(world)
    world.model.script(*PYTEST.fix(old=2, three=3)[:2], say("Added a test."))
    done = world.run("run", "--mode", "auto", "--check", "Go")
    assert (done.returncode, done.stdout) == (3, "Added a test.\n")
    world.model.script(PYTEST.fix()[2], say("Mended."))
    done = world.run("run", "--continue", "--check", "--json", "Go on")
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["check"]) == (0, "passed")


@pytest.mark.parametrize("goal", ["Fix it", "Fix it --check pytest -q", "--check 'pytest -q'"])
def test_a_goal_is_not_complete_while_its_check_fails(world, opened, goal):
    editor, session = opened
    PYTEST.create(world)
    *add_a_test, fix = PYTEST.fix(old=2, three=3)
    done = call("update_goal", status="complete")
    early, _, late = world.turn(*opened, *add_a_test, done, fix, done, prompt=f"/goal {goal}")[2:]
    assert early.startswith("The goal is not met") and "1 failed" in early
    assert late.startswith("Noted") and "Goal, complete, and its checks pass" in editor.text()
    assert editor.footnotes()[-1].startswith("✓")
    assert [each["status"] for each in world.log(session, "goal/set")] == ["active", "complete"]


def test_a_goal_without_a_check_says_so(world, opened):
    world.write("Makefile", "test:\n\tfalse\n")
    world.turn(*opened, call("update_goal", status="complete"), prompt="/goal Write --check off")
    assert "Goal, complete, on the model's word alone: Write" in opened[0].text()
