"""Whatever a turn does, it never gets a ✓ where running its checks again would fail.

The process, bash, git, make and the jobs are real. A check passes if its folder's `state` says so.
"""

import random
import subprocess
from collections import Counter

import pytest

from harness import call
from harness.git import git

FOLDERS = ("api", "web")
RECIPE = """\
test:
\t@grep -q good state || { echo '1 failed in 0.1s'; exit 1; }
\t@grep -q bad state || echo '1 passed in 0.1s'
"""
WAYS = [
    "cd {0} && make test",
    "cd {0}; make test 2>&1 | tail -3",
    "cd {0} && make -i test",
    "make -C {0} test",
    "(cd {0} && make test)",
    "bash -c 'cd {0} && make test'",
    "out=$(cd {0} && make test)",
    "echo test | xargs make -C {0}",
    "cd {0} && ../run_tests.sh",
    "cd {0} && make test || true",
    "git stash -q && make -C {0} test; git stash pop -q",
]


class Model:
    """Makes up the calls of turns, and remembers which folders each of them checks."""

    def __init__(self, seed):
        self.rng, self.jobs, self.edits = random.Random(seed), 0, 0

    def turn(self):
        self.checked = set()
        steps = [self.edit, self.check, self.check, self.check, self.job, self.stashed]
        calls = self.edit()
        for _ in range(self.rng.randint(1, 4)):
            calls += self.rng.choice(steps)()
        return calls

    def edit(self):
        self.edits += 1
        path = f"{self.rng.choice(FOLDERS)}/state"
        content = f"{self.rng.choice(['good', 'good', 'bad'])} {self.edits}"
        if self.rng.random() < 0.3:
            return [call("bash", command=f"echo {content} > {path}")]
        return [call("read", file_path=path), call("write", file_path=path, content=content)]

    def check(self, **more):
        folder = self.rng.choice(FOLDERS)
        self.checked.add(folder)
        if self.rng.random() < 0.4:
            return [call("bash", command="make test", workdir=folder, **more)]
        ways = WAYS[:-1] if more else WAYS  # a job's stash would race with the edits
        return [call("bash", command=self.rng.choice(ways).format(folder), **more)]

    def job(self):
        self.jobs += 1
        start = self.check(run_in_background=True)
        meanwhile = self.edit() if self.rng.random() < 0.3 else []
        return [*start, *meanwhile, call("job_output", job_id=self.jobs, wait_seconds=30)]

    def stashed(self):
        away, back = (call("bash", command=f"git stash {how} -q") for how in ("push", "pop"))
        return [away, *self.check(), back]


@pytest.mark.parametrize("seed", range(4))
def test_no_turn_gets_a_tick_that_its_checks_would_deny(world, opened, seed):
    for folder in FOLDERS:
        world.write(f"{folder}/Makefile", RECIPE)
        world.write(f"{folder}/state", "good")
    world.write("run_tests.sh", "#!/bin/sh\ngrep -q good state\n").chmod(0o755)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(world.workspace, *arguments)
    editor, session = opened
    model, marks = Model(seed), Counter()
    for _ in range(25):
        git(world.workspace, "checkout", ".")
        git(world.workspace, "stash", "clear")
        calls, earlier = model.turn(), len(editor.footnotes())
        world.turn(editor, session, *calls)
        for line in editor.footnotes()[earlier:]:
            marks[line[0]] += 1
            for folder in model.checked if line[0] == "✓" else ():
                again = subprocess.run(["make", "-s", "test"], cwd=world.workspace / folder)
                assert again.returncode == 0, (line, [each.calls for each in calls])
    assert set(marks) == {"✓", "○", "✗"}
