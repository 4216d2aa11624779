"""A project's own set-up, and rewind, on a target."""

import json
import sys
from pathlib import Path

import pytest

from harness import call
from harness.threads import Thread, numbered

MCP_SERVER = Path(__file__).parents[1] / "servers/mcp_server.py"


def hooks(command):
    hook = {"matcher": "Write", "hooks": [{"type": "command", "command": command}]}
    return json.dumps({"hooks": {"PostToolUse": [hook]}})


def skill(name):
    return f"---\nname: {name}\ndescription: The skill {name}\n---\nSee notes.txt"


def test_instructions_skills_hooks_and_rewind(world, target, prefix):
    far, own = target(prefix), world.user_home / ".claude"
    world.write(far / "AGENTS.md", "FROM-THERE")
    world.write("AGENTS.md", "FROM-HERE")
    world.write(far / ".claude/skills/theirs/SKILL.md", skill("theirs"))
    world.write(own / "skills/mine/SKILL.md", skill("mine"))
    notes = world.write(own / "skills/mine/notes.txt", "my notes")
    world.write(".claude/settings.json", hooks("echo ${ON_THE_BOX:-no} >project-hook"))
    world.write(own / "settings.json", hooks("echo ${ON_THE_BOX:-no} >own-hook"))
    world.write(far / "a", "old")
    editor, session = world.open()
    editor.prompt(session, "/trust")
    theirs, _, mine, *_ = world.turn(
        editor,
        session,
        call("skill", name="theirs"),
        call("skill", name="mine"),
        call("read", file_path=str(notes)),
        call("read", file_path="a"),
        call("write", file_path="a", content="new"),
        call("bash", command="touch by-command"),
    )
    told = world.model.requests[-1].text
    assert "FROM-THERE" in told and "FROM-HERE" not in told
    assert "See notes.txt" in theirs and mine == "1\tmy notes"
    assert (far / "project-hook").read_text() == "yes\n"
    assert (world.workspace / "own-hook").read_text() == "no\n"

    assert (far / "a").read_text() == "new"
    editor.prompt(session, "/undo")
    assert (far / "a").read_text() == "old" and (far / "by-command").exists()
    assert "they run on `box`" in editor.text()


@pytest.mark.interop
def test_a_projects_mcp_server_runs_there_and_the_users_here(world, target, sshd):
    far, command = target(sshd), {"command": sys.executable, "args": [str(MCP_SERVER)]}
    world.write(".mcp.json", json.dumps({"mcpServers": {"theirs": command}}))
    editor = world.launch()
    session = editor.new_session(mcpServers=[{"name": "mine", "env": [], **command}])
    editor.prompt(session, "/trust")

    def both_run():
        editor.prompt(session, "/mcp")
        return "`theirs` has" in editor.text() and "`mine` has" in editor.text()

    assert any(both_run() for _ in range(10))  # each waits a few seconds
    asked = (call(f"mcp__{name}__who_am-i") for name in ("theirs", "mine"))
    pids = [answer.split()[0] for answer in world.turn(editor, session, *asked)]
    assert [Path(f"/proc/{pid}/cwd").resolve() for pid in pids] == [far, world.workspace]
    assert [int(pid) in editor.family() for pid in pids] == [False, True]


def test_a_commit_on_a_target_has_only_the_threads_edit(world, target, prefix, git):
    far = target(prefix)
    world.write(far / "a.txt", numbered(9))
    for words in ("init -q", "config user.name t", "config user.email t@example.org"):
        git(far, *words.split())
    git(far, "add", ".")
    git(far, "commit", "-qm", "First")
    world.write(far / "a.txt", numbered(9, _8="mine"))
    thread = Thread(world)
    thread.edit("a.txt", "line 3\n", "ours\n")
    assert "Committed" in thread.type("/commit Far")
    assert numbered(9, _3="ours").strip() == git(far, "show", "HEAD:a.txt").strip()
