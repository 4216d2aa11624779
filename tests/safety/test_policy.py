"""The policy's specification: from a line, the grants and the mode to a verdict.

Nothing runs here. `test_read_only_lines.py` shows that the sandbox holds a line to its verdict.
"""

import shlex
import shutil
from pathlib import Path

import msgspec
import pytest

from dsh_acp.seams.boundary import PROTECTED, Boundary
from dsh_acp.seams.processes import Confinement
from dsh_acp.seams.tools import Command, Intent
from dsh_plugins.safety.policy.access import Situation
from dsh_plugins.safety.policy.grants import Permit
from dsh_plugins.safety.policy.judge import judge
from dsh_plugins.safety.policy.places import Places
from dsh_plugins.safety.policy.rules import Permissions
from dsh_plugins.safety.sandbox.temp import TempFolder
from dsh_plugins.system.files import LocalFiles
from harness.git import git

pytestmark = pytest.mark.anyio


class Project(Boundary):
    """A workspace, beside a private file that a link in it leads to."""

    workspace = writable = readable = protected = secret = ()

    def __init__(self, root):
        self.folder = root / "project"
        for name in ("project/src/app.py", "project/d/a", "project/.git/HEAD", "private/notes"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        (self.folder / "d/link").symlink_to(root / "private/notes")
        self.workspace, self.writable = [self.folder], [self.folder]
        self.protected = [self.folder / name for name in PROTECTED]
        self.temp = TempFolder(lambda: True, self.writable.append)
        self.held = []

    async def judge(self, line, mode="ask", rules=None, level="full", **more):
        command = Command(line, self.folder, **{"is_fresh": True, **more})
        places = Places(LocalFiles(), self, self.temp)
        permissions = msgspec.convert(rules or {}, Permissions)
        situation = Situation(mode, permissions, self.held, places, Confinement(level, "Sandbox."))
        return await judge(Intent(line, None, command=command), situation)

    async def verdict(self, line, *how, **more):
        """`reader` is allowed, but only in the sandbox where it can change and reveal nothing."""
        ruling = await self.judge(line, *how, **more)
        is_reader = ruling.verdict.decision == "allow" and ruling.terms.only_reads
        return "reader" if is_reader else ruling.verdict.decision

    async def always(self, line, **more):
        permits = (await self.judge(line, **more)).permits
        assert permits
        self.held += permits


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.temp.remove()


@pytest.mark.parametrize(
    "line",
    [
        "cd src && sed -n '10,40p' app.py 2>&1 | tail -5",
        'grep -rn "alpha\\|beta" src/*.py 2>/dev/null; echo ---',
        "git status --short && git log --oneline | head -5",
        'for f in $(git ls-files); do wc -l "$f"; done',
        "find . -name '*.py' | xargs -n 5 grep -l /api/users",
        "find . -name '*.py' -exec cat {} \\;",
        "awk '/^def/ {print $2}' src/app.py | sort | uniq -c > /tmp/counts",
        "jq '.a // \"/\"' x.json | cut -d/ -f2 | tr / _",
        "git -C src --no-pager diff main..HEAD; git branch -a; git stash list",
        "test -f x && cat x || echo none",
        "node --version",
        "awk -v n=1 '/^def/{print}' a; rg --type py /api/users; jq --arg a b .. x",
        "uniq -f 1 a; xxd -l 64 a; rg /usr src",
        "mkdir -p /tmp/try && cp src/app.py /tmp/try && rm -f /tmp/try/old",
        # These only look like readers. The sandbox makes them fail.
        "sed -n 'w out' a",
        "awk 'BEGIN{system(\"touch x\")}'",
        "cat $(cat path)",
        "diff -r d e",
    ],
)
async def test_a_line_of_readers_runs_unasked_in_the_readers_sandbox(project, line):
    assert await project.verdict(line) == "reader"


@pytest.mark.parametrize(
    "line",
    [
        *("touch a", "ls && rm a", "echo $(rm a)", "echo a > b", "ls | tee b", "./ls"),
        *("uniq a 2024", 'grep -r "" ../private', "find . " + "-exec cat {} + " * 1100),
        *("sed -i s/a/b/ x", "sort -uo x y", "find . -delete", "find . -exec rm {} +"),
        *(
            "ls | xargs rm",
            "git diff --output=x",
            "mv a /tmp/a",
            "cp /tmp/a a",
            "git branch new",
            "git stash",
            "PATH=. ls",
        ),
        *("cat ../private/notes", "cat d/link", "cd .. && ls", "cat < ../private/notes"),
        *("ls ~", "cat $HOME/.profile", "grep -f ../private/notes x", "F=/etc/hosts; cat $F"),
    ],
)
async def test_a_line_asks_if_it_writes_or_names_an_outside_path(project, line):
    assert await project.verdict(line) == "ask"


@pytest.mark.parametrize(
    ("line", "mode", "verdict"),
    [
        ("touch a", "auto", "allow"),
        ("cat ../private/notes", "auto", "reader"),
        ("cat $(cat path)", "auto", "allow"),
        ("echo x > .envrc", "auto", "ask"),
        ("git config core.fsmonitor x", "auto", "ask"),
        ("git config user.name A", "auto", "allow"),
        ("git push -u origin main", "auto", "allow"),
        ("make && git push -u origin main", "auto", "ask"),
        ("npm install", "auto", "allow"),
        ("npx husky init", "auto", "ask"),
        ("touch a", "read-only", "allow"),  # and fails in the sandbox
        ("echo x > .envrc", "full-access", "allow"),
    ],
)
async def test_the_mode_decides(project, line, mode, verdict):
    assert await project.verdict(line, mode) == verdict


@pytest.mark.parametrize("mode", ["read-only", "ask", "auto"])
async def test_with_no_sandbox_even_a_reader_asks(project, mode):
    assert await project.verdict("ls", mode, level="none") == "ask"


@pytest.mark.parametrize(("line", "verdict"), [("ls -l | wc", "allow"), ("cat $(cat a)", "ask")])
async def test_in_a_lasting_shell_only_plain_readers_run_unasked(project, line, verdict):
    assert await project.verdict(line, is_fresh=False) == verdict


COMMIT = "git commit -m \"$(cat <<'EOF'\nRun `rm -rf x`\nEOF\n)\""

# After "always" on the first line, the second runs unasked.
COVERED = [
    ("pytest", "pytest -q tests/a.py::b 2>&1 | tail -20"),
    ("pytest", 'cd src && timeout 60 pytest -x >/dev/null; echo "exit $?"'),
    ("pytest", "source .venv/bin/activate\nCI=1 pytest\ngit status"),
    ("pytest", "time env PYTHONUNBUFFERED=1 pytest > /tmp/log; grep -c FAIL /tmp/log"),
    ("pytest", "pytest $(git diff --name-only) tests/*.py | sed -n '1,9p' | awk '{print $1}'"),
    *(("pytest", f"{way} -q") for way in (".venv/bin/pytest", "python -m pytest", "uv run pytest")),
    ("uv run --frozen python3 -m pytest", "pytest"),
    ("npx vitest run", "node_modules/.bin/vitest --watch=false"),
    ("npm run lint", "npm run -s lint -- --fix"),
    ("make -j4 test lint", "make lint"),
    ("mise run fmt", "mise run lint:full && mise run test:ci 2>&1"),
    ("go test ./...", "go vet ./... && gofmt -w . && make lint && go mod tidy"),
    ("git add a", "git switch -c b && git commit -m x"),
    ("npm test", "npm run test:unit && make lint-fix format-check && zig build && zig build test"),
    *(("git add a", f"git commit {how}") for how in ("-am '-n is new'", "-mfinal", "--all -uno")),
    ("git add a", "git add $(git diff --name-only) && git stash -u -m '-a'"),
    ("gh pr view 1", "gh pr diff 1; gh issue list; gh api user"),
    ("go build ./... && go test ./...", "go test -run X ./a; go build -o /tmp/a ."),
    ("git add a && git commit -m x", f"git -C . add -A && {COMMIT}"),
    ("git commit -m x", "git commit -F - <<'EOF'\nText\nEOF"),
    ("git push", "git push origin main"),
    *(("git checkout -b a", f"git checkout {how}") for how in ("main", "-b src", "-", "v1.2")),
    ("git restore --staged a", "git restore --staged ."),
    *(("cp a b", f"cp {how}") for how in ("src/app.py src/new.py", "-r src d", "src/*.py d/")),
    ("/usr/local/go/bin/go test", "/usr/local/go/bin/go test ./..."),
    ("yarn workspace a test", "yarn workspace b test"),
    ("gh api user", "gh api repos/a/b --jq .name"),
    ("pytest", "pytest | cut -d / -f2 | awk -F / '{print $1}' | grep -v /usr"),
    ("gh pr view 1", "gh pr view 2 --json title"),
    ("echo a > b", "cat src/app.py >> c; sed -i 's/a/b/g' c"),
    ("python a.py", "CI=1 timeout 5 python 'a.py' 2>&1 | tail"),
    ("find . -name '*.tmp' | xargs rm", "find . -name '*.tmp' | xargs rm"),
    ("cat ../private/notes", "grep -r x ../private"),
]

# After "always" on the first line, the second still asks.
NOT_COVERED = [
    *(("pytest", f"pytest {more}") for more in ("&& rm a", "$(rm a)", "`rm a`", "\nrm a", "> a")),
    *(("pytest", f"{name}=x pytest") for name in ("PATH", "LD_PRELOAD", "PYTEST_ADDOPTS")),
    ("pytest", "export PYTHONPATH=x; pytest"),
    ("pytest", "for PATH in .; do pytest; done"),
    ("pytest", "cd .. && pytest"),
    ("pytest", "./pytest"),
    ("pytest", "uv run --with evil pytest"),
    ("pytest", "echo 'import os' > /tmp/t.py; pytest /tmp/t.py"),
    ("pytest", "pytest; x='a[$(rm a)]'; echo $((x))"),
    ("pytest", "pytest; cat <<E\n`rm a`\nE"),
    # Beside a granted command, a reader has the usual sandbox, so it must be plain.
    ("pytest", "pytest; sed -n 'w out' a"),
    ("pytest", "pytest; sed 's/[/]/;s/w out/x/' a"),
    ("pytest", "pytest; awk 'BEGIN{system(\"touch x\")}'"),
    ("pytest", "pytest; awk '{print > \"out\"}' a"),
    ("pytest", "pytest; cat $(cat path)"),
    ("pytest", "pytest; cat path | xargs cat"),
    ("pytest", "pytest; diff -r d e"),
    ("pytest", "pytest; diff d src"),
    ("pytest", "pytest; grep -R x d"),
    ("pytest", "pytest; cat d/*"),
    ("pytest", "pytest; false && cd src; cat ../private/notes"),
    ("pytest", "pytest; printf -v PATH ."),
    ("pytest", "pytest; rg x -S ../private"),
    *(("pytest", f"pytest; grep {how} ../private") for how in ("-r x -F", "-r -- -x", "-rex")),
    *(("pytest", f"pytest; {how} cd d && cat link") for how in ("time", "time -p")),
    ("rm a", "time cd src && rm a"),
    ("cp a b", "cp -r -d ../private x"),
    ("cp a b", "cp ../private/notes ."),
    ("/usr/bin/git -C . status", "/usr/bin/git push -f"),
    ("/usr/bin/git push", "/usr/bin/git push $X"),
    ("yarn workspace a test", "yarn workspace a exec rm -rf src"),
    *(("gh pr view 1", f"gh pr {more}") for more in ("-R a/b merge 1", "create")),
    *(("gh api user", f"gh api repos/a/b {how}") for how in ("-X DELETE", "-fname=c", "$X")),
    ("npm run lint", "npm run deploy"),
    ("npm run lint", "./go test"),
    ("pytest", "ruff check"),
    *(("go test", f"go {more}") for more in ("run .", "generate", "install", "vet -vettool=x")),
    *(("git add a", f"git {more}") for more in ("push", "checkout .", "stash drop", "rm -f a")),
    *(("gh pr view 1", f"gh {more}") for more in ("auth status", "secret list", "api a -X PUT")),
    ("make test", "make test deploy"),
    ("make test", "make test CC=evil"),
    ("make", "make deploy"),
    ("go test", "go test -exec evil"),
    ("go test", "go $X"),
    ("git add a", "git -c core.fsmonitor=x add a"),
    ("git add a", "git -C ../private add a"),
    ("gh pr view 1", "gh pr merge 1"),
    ("python a.py", "python b.py"),
    ("python a.py", "cd src && python a.py"),
    ("python a.py", "cd src; python a.py"),
    ("npx tsx a.ts", "npx tsx b.ts"),
    ("rm a", "rm b"),
    ("newlang -e 'print(1)'", "newlang -e 'print(2)'"),
    # What feeds a command is a part of it.
    ("find . -name '*.tmp' | xargs rm", "find src -type f | xargs rm"),
    ("cat s.sh | sh", "echo 'rm a' | sh"),
    ("sh", "sh < a"),
    ("python3", "python3 <<'E'\nprint()\nE"),
    ("f=a; rm $f", "f=b; rm $f"),
    # No rewind takes these back.
    *(("git reset a", f"git reset {how}") for how in ("--hard", "--har", "$X")),
    *(
        ("git checkout -b a", f"git checkout {how}")
        for how in (".", "-- a", "main -- a", "src", "HEAD src/app.py", "'*.py'", ":/", "-p", "$X")
    ),
    ("git checkout -b a", "cd src && git checkout app.py"),
    ("git checkout -b a", "uv run git -C src checkout app.py"),
    *(("git restore --staged a", f"git restore {how}") for how in (".", "-SW a", "--staged -W a")),
    ("git mv a b", "git mv -f a b"),
    ("git worktree add a", "git worktree remove a"),
    *(
        (f"{program} a b", f"{program} {how}")
        for program in ("cp", "mv", "/bin/mv")
        for how in ("a src/app.py", "b/a d", "b/a d/", "-t d b/a", "a src/*.py", "b/a src/../d -v")
    ),
    ("cp a b", "cp -r d/. src"),
    ("cp a b", "cp d/../src/*.py src"),
    ("git clean -n", "git clean -fd"),
    ("git branch a", "git branch -D a"),
    ("git stash", "git stash drop"),
    *(("npm test", f"npm run {task}") for task in ("build:publish", "test:db:reset", "test:prod")),
    *(("npm test", line) for line in ("make build-and-deploy", "zig build deploy")),
    *((first, "go mod edit -replace a=../b") for first in ("npm test", "go mod tidy")),
    *(("git add a", f"git {how}") for how in ("rm -r .", "rm '*'", "add -f .env", "commit $HOW")),
    *(("git add a", f"git stash {how}") for how in ("-a", "push --all", "-qam x")),
    *(
        ("git add a", f"git commit {how}")
        for how in ("--amend", "-m x --amen", "--no-verify -m x", "-n", "-anm x", "-m x -n")
    ),
    *(("git push", f"git push {how}") for how in ("-f", "-uf", "--force-with-lease", "a +b")),
    ("echo a > b", "echo a > .git/hooks/pre-commit"),
    ("echo a > b", "sed -i '1e rm a' b"),
    ("echo a > b", "sed -i s/a/b/ sub/.git/config"),
    ("echo a > b", "sed -i 's/" + "[^,]*," * 60 + "/x/M' a"),
]


@pytest.mark.parametrize(("granted", "line"), COVERED)
async def test_always_covers(project, granted, line):
    await project.always(granted)
    assert await project.verdict(line) in ("allow", "reader")


@pytest.mark.parametrize(("granted", "line"), NOT_COVERED)
async def test_always_does_not_cover(project, granted, line):
    await project.always(granted)
    assert await project.verdict(line) == "ask"


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("uv run pytest -q | tail", "`pytest` with any arguments, in this workspace"),
        ("gofmt -w . && go test ./... > log", "edits, `gofmt` and builds and checks"),
        ("cd src && python app.py", "this exact command in this workspace"),
        ("python " + "long " * 100, "this exact command in this workspace"),
        ("cat s.sh | sh", "exactly `cat s.sh | sh`, in this workspace"),
    ],
)
async def test_always_says_what_it_grants(project, line, label):
    assert (await project.judge(line)).label == f"Always allow {label}"


async def test_the_card_has_the_whole_scope_of_always(project):
    reason = (await project.judge("cd src && python app.py && go vet")).verdict.reason
    scope = "exactly `python app.py` from `src` and the usual commands that build, test, lint "
    scope += "and format"
    assert f'"Always" allows {scope}, in this workspace.' in reason


async def test_the_question_names_only_what_is_not_yet_granted(project):
    await project.always("pytest")
    reason = (await project.judge("ruff check && pytest | tail; rm a")).verdict.reason
    assert reason.startswith("Not yet allowed: `ruff check`, `rm a`.")


async def test_a_script_in_the_temp_folder_gets_no_always(project):
    assert not (await project.judge("sh /tmp/try.sh")).permits


@pytest.mark.parametrize(
    ("kind", "words", "line", "verdict"),
    [
        ("exact", "xargs rm", "find src -type f | xargs rm", "ask"),
        ("exact", "sh", "echo 'rm a' | sh", "ask"),
        ("exact", "make test", "make test", "allow"),
        ("prefix", "ruff", "ruff check .", "allow"),
        ("prefix", "git branch", "git branch -D a", "ask"),
        ("prefix", "git stash", "git stash drop", "ask"),
    ],
)
async def test_a_grant_of_the_first_release_covers_no_more_than_it_said(
    project, kind, words, line, verdict
):
    stored = {"kind": kind, "words": shlex.split(words), "reach": "sandbox", "workdir": "."}
    project.held.append(msgspec.convert(stored, Permit))
    assert await project.verdict(line) == verdict


@pytest.mark.parametrize(
    ("line", "reach", "verdict"),
    [
        ("npm install 2>&1 | tail -5", "network", "allow"),
        ("npm install", "unsandboxed", "ask"),
        ("npm install more", "network", "ask"),
        ("CI=1 npm install", "network", "ask"),
        ("ls", "network", "ask"),
    ],
)
async def test_a_grant_to_leave_the_sandbox_is_exact(project, line, reach, verdict):
    await project.always("npm install", reach="network")
    assert await project.verdict(line, reach=reach) == verdict


async def test_asking_for_an_outside_path_is_a_question_even_in_auto(project):
    sibling = project.folder.parent / "sibling"
    ruling = await project.judge("make", "auto", writable=(sibling,))
    assert (ruling.verdict.decision, ruling.terms.approved) == ("ask", (sibling,))


async def test_asking_for_a_path_is_refused_in_read_only(project):
    assert await project.verdict("make", "read-only", writable=(Path("/a"),)) == "deny"


@pytest.mark.parametrize(
    "line",
    [
        *("cat .env", "cat < .env", "echo x > .env", "ls && echo x >> src/.env"),
        *("cd src; head ../.env", "sh -c 'cat < .env'", "while read a; do :; done < .env"),
    ],
)
async def test_a_deny_rule_sees_arguments_and_redirections(project, line):
    assert await project.verdict(line, "full-access", {"deny": {"reads": [".env"]}}) == "deny"


async def test_a_rule_for_writes_sees_only_writing(project):
    rules = {"deny": {"writes": ["src/**"]}}
    assert await project.verdict("echo x > src/a", "auto", rules) == "deny"
    assert await project.verdict("cat < src/a", "auto", rules) == "reader"


@pytest.mark.parametrize("line", ["sed -i s/a/b/ src/app.py", "echo x | tee -a src/app.py"])
async def test_a_rule_for_writes_sees_the_commands_that_count_as_edits(project, line):
    assert await project.verdict(line, "auto", {"deny": {"writes": ["src/**"]}}) == "deny"


async def test_a_nul_in_a_line_is_refused_in_plain_words(project):
    assert "cannot hold a NUL" in (await project.judge('cat "a\0b"')).verdict.reason


async def test_an_install_does_not_ask_in_a_worktree_where_husky_is_set_up(project):
    repository = project.folder.parent / "repository"
    git(project.folder.parent, "init", "-q", repository.name)
    git(repository, "config", "core.hooksPath", ".husky/_")
    shutil.rmtree(project.folder)
    git(repository, "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty", "-mA")
    git(repository, "worktree", "add", str(project.folder))
    (project.folder / ".husky/_").mkdir(parents=True)
    (project.folder / "package.json").write_text('{"scripts": {"prepare": "husky"}}')
    assert await project.verdict("npm install", "auto") == "allow"


async def test_a_deny_rule_sees_the_line_after_a_long_pipe(project):
    line = 'git diff x | grep -A3 "y" | head -20\ngit push 2>&1 | tail'
    assert await project.verdict(line, "auto", {"deny": {"commands": ["git push"]}}) == "deny"


async def test_an_allow_rule_applies_within_a_line(project):
    rules = {"allow": {"commands": ["make test"]}}
    assert await project.verdict("cd src && make test 2>&1 | tail", "ask", rules) == "allow"
