"""The line that ends a turn in which files changed."""

from pathlib import Path

import pytest

from dsh_acp.seams import events
from dsh_acp.seams.changes import ABSENT, Change, FilesChanged, State
from dsh_acp.seams.messages import Text
from dsh_plugins.changes.closing.line import Setting, closing_line
from harness import call, say, wait_for
from harness.git import git

TEST = "from a import one\n\n\ndef test_one():\n    assert one == 1\n"


def write(name, text="one = 1\n"):
    return call("write", file_path=name, content=text)


def bash(line):
    return call("bash", command=line)


class Log:
    def __init__(self):
        self.lists, self.states, self.events = {}, {}, [events.RequestSent("model", "hash")]

    def change(self, names, call="edit"):
        """A name such as `a=1` gives the file that content, and any other a new one."""
        key = str(len(self.events))
        self.lists[key] = []
        for name, _, content in (name.partition("=") for name in names):
            state = State("file", 0o644, content or key)
            self.lists[key].append(Change(name, self.states.get(name, ABSENT), state))
            self.states[name] = state
        self.events.append(FilesChanged(call, key))

    def run(self, line, status, parts=(), changes=(), output=None):
        id = str(len(self.events))
        card = events.ToolCalled(id, "bash", "Run", workdir="/project", command=line)
        self.events += [card, events.ToolStarted(id)]
        if changes:
            self.change(changes, id)
        if output is None:  # as `pytest -qq` has it
            output = "..    [100%]" if "pytest" in line else ""
        exits = tuple(events.Exit(*part) for part in parts)
        result = events.ToolFinished(id, (Text(output),), status != 0, status, statuses=exits)
        self.events.append(result)


def line_after(steps):
    """A step is the names of the files that change, or the arguments of `Log.run`."""
    log = Log()
    for step in steps:
        if isinstance(step, str):
            log.change(step.split())
        else:
            log.run(*step)
    records = [events.Record(seq, 0, event) for seq, event in enumerate(log.events)]
    return closing_line(records, Setting([Path("/project")], log.lists.get))


def printing(line, output, status=0):
    return line, status, (), (), output


def within(folder, line, status):
    return f"cd {folder} && {line}", status, [(f"cd {folder}", 0), (line, status)]


@pytest.mark.parametrize(
    ("steps", "line"),
    [
        (
            ["a b c", ("pytest -q", 0)],
            "✓ 3 files changed. `pytest -q` passed after the last change.",
        ),
        (["a", ("npm test", 1)], "✗ 1 file changed. `npm test` failed after the last change."),
        (
            ["a", ("pytest", 0), "b c"],
            "○ 3 files changed. 2 of them changed after `pytest` passed.",
        ),
        (["a"], "○ 1 file changed. Nothing was run after the last change."),
        (
            ["a", ("git diff", 0), ("pytest --version", 0)],
            "○ 1 file changed. No test or check was run after the last change.",
        ),
        (
            ["a", ("python3 a.py", 0)],
            "○ 1 file changed. `python3 a.py` ran without error after the last change.",
        ),
        (
            ["a", ("pytest", None)],
            "○ 1 file changed. `pytest` did not finish after the last change.",
        ),
        (
            ["a", ("(pytest) | tail", 0)],
            "○ 1 file changed. `pytest` ran with an unknown result after the last change.",
        ),
        (
            ["a", ("pytest | head", 0, [("pytest", 141), ("head", 0)])],
            "○ 1 file changed. `pytest` did not finish after the last change.",
        ),
        (
            ["a", ("cd x && pytest", 1)],
            "✗ 1 file changed. `cd x && pytest` failed after the last change.",
        ),
        (
            ["a", ("pytest", 1), ("uv run mypy", 0)],
            "✗ 1 file changed. `pytest` failed and `uv run mypy` passed after the last change.",
        ),
        (
            ["a", ("pytest -x", 1), "a", ("pytest", 0)],
            "✓ 1 file changed. `pytest` passed after the last change.",
        ),
        (
            ["a", ("pytest", 1), "a", ("mypy", 0)],
            "○ 1 file changed. `mypy` passed after the last change. "
            "It changed after `pytest` failed.",
        ),
        (
            [("pytest && sed -i s/a/b/ a", 0, (), ["a"])],
            "○ 1 file changed. `pytest` passed while the files were changing.",
        ),
        (
            ["a", ("pytest", 127)],
            "○ 1 file changed. `pytest` could not be run after the last change.",
        ),
        ([("black .", 0, (), ["a"])], "○ 1 file changed. Nothing was run after the last change."),
        ([("pytest", 0, (), ["__pycache__/a.pyc"])], ""),
        (
            ["a", printing("pytest -q", "214 passed, 3 skipped in 1.20s")],
            "✓ 1 file changed. `pytest -q` passed after the last change (214 passed).",
        ),
        (
            ["a", within("api", "pytest", 1), within("web", "pytest", 0)],
            "✗ 1 file changed. `pytest` in `api` failed and `pytest` in `web` passed after the "
            "last change.",
        ),
        (
            ["a", ("pytest", 1), ("pytest", 0)],
            "✗ 1 file changed. `pytest` both failed and passed after the last change.",
        ),
        (
            ["a", printing("pytest", "2 skipped in 0.01s")],
            "○ 1 file changed. `pytest` found nothing to run after the last change.",
        ),
        (
            ["a", ("npm run type-check", 0), printing("pre-commit run", "ruff.......Passed")],
            "✓ 1 file changed. `npm run type-check` and `pre-commit run` passed after the last "
            "change.",
        ),
    ],
)
def test_it_claims_no_more_than_the_log_shows(steps, line):
    assert line_after(steps) == line


LONG = f"pytest {'tests/' * 12}"
STASHED = [("git stash", 0), ("pytest", 0), ("git stash pop", 0)]
LINT = ("make lint", 0)
MARKS = {
    "✓": [
        ["a=1", ("pytest", 0), "a=2", ("pytest", 1), "a=1"],
        ["a", ("pytest a.py", 0), "a", ("pytest -q", 0)],
        ["a", ("pytest", 127), ("python3 -m pytest", 0)],
        ["a", ("python3 try.py", 1), "a", ("pytest", 0)],
        [("sed -i s/a/b/ a && pytest", 0, (), ["a"])],
        ["a", ("bash -c 'cd api && pytest'", 0)],
        ["a", ("(cd api && pytest)", 1), "a", ("(cd api && pytest)", 0)],
        ["a", ("source .venv/bin/activate && pytest && git add -A", 0)],
        ["a", printing("go test ./...", "?   \tm\t[no test files]\nok  \tm/a\t0.1s")],
        ["a", printing("pytest", "1 passed, 1 xfailed in 0.1s")],
        ["a", printing("npm test", "Tests:       1 skipped, 2 passed, 3 total")],
    ],
    "✗": [
        ["a", (f"{LONG}a.py", 1), (f"{LONG}b.py", 0)],
        ["a", ("pytest", 1), ("git stash && pytest; git stash pop", 0, STASHED)],
        ["a", printing("make -i test", "make: [Makefile:2: test] Error 1 (ignored)")],
        ["a", printing("npm test", "1 failed, 2 passed in 0.1s")],
        ["a", printing("npm test", "      Tests  1 failed | 2 passed (3)")],
        ["a", printing("ruff check --exit-zero", "Found 2 errors.")],
        ["a", ("./run_tests.sh", 1), LINT],
        ["a", ("./run_tests.sh -h db", 1), LINT],
        ["a", ("source run_tests.sh", 1), LINT],
        ["a", ("command pytest", 1), LINT],
        ["a", ("bash -c 'pytest -q'", 1), LINT],
        ["a", ("out=$(pytest -q)", 1), LINT],
        ["a", ("ls | xargs -n 1 pytest", 123, [("ls", 0), ("xargs -n 1 pytest", 123)]), LINT],
    ],
    "○": [
        ["a", ("git stash && pytest; git stash pop", 0, STASHED)],
        ["a=1", "a=0", ("pytest", 0), "a=1"],
        ["b=0", "a b=1", ("pytest", 0), "b=0"],
        ["a", within("api", "pytest", 0), "a", within("web", "pytest", 0)],
        ["a", ("pytest a.py", 1), "a", ("pytest b.py", 0)],
        ["a", ("MODE=slow pytest", 1), "a", ("pytest", 0)],
        ["a", ("./run_tests.sh", 1), "a", LINT],
        ["a", within("/elsewhere", "pytest", 0)],
        ["a", ("echo $(pytest)", 0), LINT],
        ["a", ("bash -c 'pytest; true'", 0), LINT],
        ["a", printing("pytest >/dev/null", "")],
        ["a", printing("make test >/dev/null", "")],
        ["a", printing("python3 -m unittest", "Ran 0 tests in 0.000s\n\nOK")],
        ["a", printing("python3 -m unittest", "Ran 2 tests in 0.000s\n\nOK (skipped=2)")],
        ["a", printing("node --test", "# tests 0\n# pass 0\n# fail 0")],
        ["a", printing("go test -run X", "ok  \tm\t0.1s [no tests to run]")],
        ["a", printing("cargo test", "test result: ok. 0 passed; 0 failed; 1 ignored")],
        ["a", printing("make test", "make: Nothing to be done for 'test'.")],
        ["a", printing("pre-commit run", "ruff...(no files to check)Skipped")],
        *(["a", (f"pytest {flag}", 0)] for flag in ("-h", "-V", "--fixtures", "--setup-plan")),
        *(["a", (line, 0)] for line in ("make -n test", "make build-clean", "cargo test --no-run")),
        ["a", ("npm run test --if-present", 0)],
    ],
}


@pytest.mark.parametrize(("mark", "steps"), [(m, s) for m, cases in MARKS.items() for s in cases])
def test_the_mark_follows_the_rule(mark, steps):
    assert line_after(steps).startswith(mark)


def test_tests_that_ran_without_the_change_do_not_count(world, opened):
    world.write("test_a.py", TEST)
    world.write("a.py", "one = 1\n")
    world.write(".gitignore", "__pycache__\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(world.workspace, *arguments)
    breaking = call("edit", file_path="a.py", old_string="1", new_string="22")
    stashed = bash("git stash -q && pytest -q; git stash pop -q")
    assert "1 passed" in world.turn(*opened, breaking, stashed)[1]
    assert opened[0].footnotes() == [
        "○ 1 file changed. `pytest -q` passed, but other commands may have changed the files "
        "for it."
    ]


def test_a_scratch_file_is_no_change_and_a_job_counts(world, opened):
    world.write("test_a.py", TEST)
    job = call("bash", command="pytest -q | tail -1", run_in_background=True)
    wait = call("job_output", job_id=1, wait_seconds=60)
    world.turn(*opened, write("a.py", "one = 2\n"), job, wait, write("/tmp/scratch.py"))
    assert opened[0].footnotes() == ["✗ 1 file changed. `pytest -q` failed after the last change."]


def test_a_file_that_the_user_saves_after_the_check_is_not_checked(world, opened):
    editor, session = opened
    world.write("test_a.py", TEST)
    world.model.script(write("a.py"), bash("pytest -q"), say(*["word "] * 20, pause=0.05))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: "word" in editor.text())
    world.write("a.py", "one = 2\n")
    turn.result(30)
    [line] = editor.footnotes()
    assert line.startswith("○") and line.endswith("You or another program also changed `a.py`.")


def test_a_failure_behind_a_pipe_is_no_pass(world, opened, looks_the_same_after_a_load):
    editor, session = opened
    world.write("test_a.py", TEST)
    _, output = world.turn(
        editor, session, write("a.py", "one = 2\n"), bash("pytest -q 2>&1 | tail -1")
    )
    assert output.startswith("1 failed in")
    assert editor.footnotes() == ["✗ 1 file changed. `pytest -q` failed after the last change."]
    assert len(world.model.requests) == 3
    looks_the_same_after_a_load(editor, session)


def test_statuses_are_kept_in_the_readers_sandbox(world):
    editor, session = world.open()
    world.turn(editor, session, bash("ls missing | wc -l"))
    assert not editor.questions()
    assert [each["status"] for each in world.log(session, "tool/result")[0]["statuses"]] == [2, 0]


def test_a_turn_that_changes_nothing_and_an_undo_have_no_line(world, opened):
    editor, session = opened
    world.turn(editor, session, write("a.py"))
    world.turn(editor, session, bash("true"))
    editor.prompt(session, "/rewind 1")
    assert not (world.workspace / "a.py").exists()
    assert len(editor.footnotes()) == 1


def test_a_stopped_turn_has_its_line(world, opened):
    editor, session = opened
    world.model.script(bash("echo x > a.txt; sleep 60"))
    turn = editor.start_prompt(session, "Go")
    assert wait_for((world.workspace / "a.txt").exists)
    editor.cancel(session)
    turn.result(30)
    assert editor.footnotes() == ["○ 1 file changed. Nothing was run after the last change."]


def test_run_keeps_it_out_of_standard_output(world):
    world.model.script(write("a.py"), say("It is written."))
    done = world.run("run", "--mode", "auto", "Go")
    assert done.stdout == "It is written.\n"
    assert "1 file changed. Nothing was run" in done.stderr


@pytest.mark.parametrize(
    "doubtful",
    [("pytest", None), printing("pytest", ""), printing("pytest", "no tests ran in 0s", 5)],
)
def test_only_a_later_pass_stands_in_for_a_run_with_no_result(doubtful):
    assert line_after(["a", ("pytest", 0), doubtful])[0] == "○"
    assert line_after(["a", doubtful, ("pytest", 0)])[0] == "✓"


@pytest.mark.parametrize(
    "line",
    [
        *("make -C /tmp/other test", "make -C../other test", "make -C a -C ../../other test"),
        *("make --directory=/tmp/other test", 'make -C "$OTHER" test', "pnpm --dir ../other test"),
        *("npm --prefix ../other test", "npm test --prefix ../other", "go test ../other/..."),
        *("pytest /tmp/other", "pytest -q ../other/test_a.py::test_b", "pytest ~/other"),
        *("pytest $HOME/other", "uv run --directory ../other pytest", "tsc -p ../other"),
        *("cargo test --manifest-path ../other/Cargo.toml", "python -m pytest /tmp/other"),
    ],
)
def test_a_pass_that_is_pointed_at_another_folder_gets_no_tick(line):
    assert line_after(["a", printing(line, "1 passed in 0.1s")])[0] == "○"


@pytest.mark.parametrize(
    "line",
    [
        *("make -C api test", 'make -C "$PWD" test', "pytest /project/tests", "pytest a/../tests"),
        *("/opt/env/bin/python -m pytest", "uv run --python /usr/bin/python3 pytest"),
        *("pytest --junitxml /tmp/a.xml --basetemp=/tmp/b", "go build -o /tmp/a ./..."),
    ],
)
def test_an_outside_path_that_is_not_checked_keeps_the_tick(line):
    assert line_after(["a", printing(line, "1 passed in 0.1s")])[0] == "✓"
