"""Subagents that work in a copy of the workspace, and return a patch."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import Editor, call, interop, need, need_sandbox, say, wait_for


@pytest.fixture
def repository(world, git):
    """Makes a folder a repository with a commit, and with changes since."""

    def make(folder):
        for name in ("a", "deleted"):
            world.write(folder / name, "committed\n")
        git(folder, "init", "-q")
        git(folder, "add", ".")
        (folder / "module").mkdir()
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
        git(folder, "commit", "-qm", "The first")
        (folder / "deleted").unlink()
        for name, text in {"a": "edited\n", "it's\nnew": "", ".gitignore": "x", "x": ""}.items():
            world.write(folder / name, text)
        return lambda: [git(folder, *c.split()) for c in ("status -s", "for-each-ref", "diff")]

    return make


def applying(request):
    return call("bash", command=re.search("`(git apply .*?)`", request.results[-1])[1])


@pytest.mark.parametrize("on_a_target", [False, True])
def test_a_worktree_has_the_uncommitted_work_and_its_patch_applies(
    world, repository, target, prefix, on_a_target
):
    folder = target(prefix) if on_a_target else world.workspace
    state = repository(folder)
    before, seen = state(), []
    editor, session = world.open("--mode", "auto")
    script = (
        r"pwd; git log --format=%s; ls -b; echo more >>a; printf '\0\1' >bin; git add -A;"
        "git -c user.name=t -c user.email=t@example.com commit -qm Mine; git branch side"
    )

    def last_words(request):
        seen.extend([request.results[0], state()])
        return say("I did it.")

    world.model.script(
        call("subagent", description="Work", prompt="Work", isolation="worktree"),
        call("bash", command=script),
        call("write", file_path=str(world.workspace / "by tool"), content="x\n"),
        last_words,
        applying,
    )
    editor.prompt(session, "Go")
    copy, *listing = seen[0].splitlines()
    assert listing == ["The first", "a", "it's\\nnew", *([] if on_a_target else ["module", "x"])]
    assert seen[1] == before
    answer = world.model.requests[-1].results[0]
    assert answer.startswith("I did it.") and " edited\n+more" in answer
    made = [(folder / name).read_bytes() for name in ("a", "bin", "by tool")]
    assert made == [b"edited\nmore\n", b"\0\1", b"x\n"]
    assert not Path(copy).exists() and "Protected files" not in editor.text()
    assert on_a_target or not editor.questions()


@pytest.mark.parametrize("route", ["prefix", *interop("sshd")])
def test_a_workflow_spreads_over_targets(world, repository, target, route, request):
    for name in ("one", "two"):
        target(request.getfixturevalue(route), name, move=False)
    state = repository(world.workspace)
    before = state()
    script = """import asyncio
await asyncio.gather(*[
    agent(f"Step {n}", schema={"type": "integer"}, isolation=place)
    for n, place in enumerate(["one", "two", "worktree"])
])"""

    def step(asked):
        number = re.search(r"Step (\d)", asked.text)[1]
        return (
            say(number) if asked.results else call("bash", command=f"echo $ON_THE_BOX >f{number}")
        )

    editor, session = world.open("--mode", "auto")
    world.model.script(call("workflow", script=script), *[step] * 6)
    editor.prompt(session, "Go")
    last = world.model.requests[-1]
    assert last.results == ["[0, 1, 2]"] and state() == before
    assert "can name these targets: " in last.text
    assert last.text.count("git apply") == 3 and last.text.count("+yes") == 2
    titles = sorted(question["toolCall"]["title"] for question in editor.questions())
    assert titles[:2] == ["Copy the workspace to one", "Copy the workspace to two"]
    assert len(titles) == 4  # the command in the worktree has a sandbox


def test_the_users_own_hook_works_on_the_copy(world, repository):
    state = repository(world.workspace)
    hook = {"command": 'echo tidy >>"$CLAUDE_PROJECT_DIR/a"; echo here >>a'}
    world.write(world.home / "hooks.json", json.dumps({"SubagentStop": [{"hooks": [hook]}]}))
    before, isolated = state(), call("subagent", description="W", prompt="W", isolation="worktree")
    [result] = world.turn(*world.open("--mode", "auto"), isolated, say("Nothing to do."))
    assert "+tidy\n+here" in result and state() == before


COMMIT = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm Mine"


@pytest.mark.parametrize("on_a_target", [False, True])
@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("mkdir out; echo 1 >out/x", "`out"),
        (f"git checkout -qb side; echo 1 >b; {COMMIT}; git checkout -q -", "the commit `"),
        (f"git init -q inner; cd inner; echo 1 >b; {COMMIT}", "`inner`"),
    ],
)
def test_a_copy_with_what_no_patch_holds_is_kept_and_named(
    world, repository, target, prefix, on_a_target, script, named
):
    folder = target(prefix) if on_a_target else world.workspace
    repository(folder)
    editor, session = world.open("--mode", "full-access")
    isolated = call("subagent", description="Work", prompt="Work", isolation="worktree")
    world.model.script(isolated, call("bash", command=script), say("I did it."), say("Done."))
    editor.prompt(session, "Go")
    [answer] = world.model.requests[-1].results
    kept = re.search(r"is kept in `(?:box:)?(.*?)`, because", answer)[1]
    assert named in answer and "changed no file" not in answer and Path(kept).is_dir()
    assert kept in json.dumps(world.log(session, "session/notice"))


def test_after_a_kill_the_user_and_the_model_are_told_where_the_copy_is(world, repository):
    repository(world.workspace)
    editor, session = world.open("--mode", "auto")
    isolated = call("subagent", description="Work", prompt="Work", isolation="worktree")
    world.model.script(isolated, call("bash", command="echo half >b; echo ready; sleep 99"))
    editor.start_prompt(session, "Go")
    assert wait_for(lambda: list(world.root.glob("*-worktrees/*/*/b")))
    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    world.turn(editor, session)
    [notice] = [each["text"] for each in world.log(session, "session/notice")]
    assert Path(re.search("kept in `(.*)`", notice)[1], "b").read_text() == "half\n"
    assert notice in world.model.requests[-1].text


def test_stop_keeps_the_patch_and_what_cannot_work_says_why(world, repository, target, prefix):
    target(prefix, move=False)
    editor, session = world.open()

    def isolated(where):
        return call("subagent", description="Work", prompt="Work", isolation=where)

    editor.answer = lambda _: "reject_once"
    results = world.turn(editor, session, *map(isolated, ["worktree", "box", "nowhere"]))
    assert "needs a git repository" in results[0] and "did not allow" in results[1]
    assert "No plugin offers the isolation `nowhere`" in results[2]

    repository(world.workspace)
    editor.choose(session, "mode", "auto")
    world.model.script(isolated("worktree"), call("bash", command="echo half >b; pwd; sleep 99"))
    turn = editor.start_prompt(session, "Go")
    assert wait_for(lambda: any("/copy-" in o["text"] for o in world.log(session, "tool/output")))
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    editor.choose(session, "mode", "read-only")
    assert "Nothing can change" in world.turn(editor, session, isolated("worktree"))[0]
    assert "+half" in world.model.requests[-1].text


def test_a_socket_that_goes_as_the_sandbox_starts_does_not_fail_the_command(world):
    """The machine's sockets come and go, and bubblewrap fails if one that it must cover is gone."""
    need_sandbox("bubblewrap")
    gone, real = world.root / "gone.sock", shutil.copy(need("bwrap"), world.root / "real")
    script = f'#!/bin/sh\ncase "$*" in *gone.sock*hello*) rm {gone};; esac\nexec {real} "$@"\n'
    late = world.write(world.root / "bwrap", script)
    late.chmod(0o755)
    prefix = [real, "--dev-bind", "/", "/", "--bind", late, need("bwrap")]
    editor = world.start(kind=lambda command, *rest: Editor([*prefix, *command], *rest))
    editor.initialize()
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(gone))
        [result] = world.turn(
            editor, editor.new_session(), call("bash", command="echo hello | tee made")
        )
    assert result.strip() == "hello" and not gone.exists()
