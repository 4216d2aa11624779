"""Threads follow a folder that has moved, and what editors really send is understood."""

import shutil

import pytest

from harness import AgentError, call, say
from harness.rewinding import answer, bash, commit_all, git


def worked_in(world, *calls):
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, *calls, prompt="Count walruses")
    editor.prompt(session, "/trust")
    editor.request("session/close", sessionId=session)
    return session


def titles(editor, folder):
    return [each["title"] for each in editor.request("session/list", cwd=str(folder))["sessions"]]


def to_another_disk(old, new):
    shutil.copytree(old, new)
    shutil.rmtree(old)


@pytest.mark.parametrize("move", [shutil.move, to_another_disk])
def test_threads_follow_with_their_undo_history_and_without_trust(world, move):
    world.write("a.txt", "one\n")
    commit_all(world)
    git(world, "branch", "side")
    edit = call("edit", file_path="a.txt", old_string="one", new_string="two")
    session = worked_in(world, edit, bash("git branch -D side"))
    assert "walruses" in world.run("sessions", "search", "walruses").stdout
    move(world.workspace, new := world.root / "renamed")
    world.workspace = new
    editor = world.launch("--mode", "auto")
    assert titles(editor, new) == ["Count walruses"]
    editor.reopen(session)
    answer(editor, session, "/undo files")
    assert (new / "a.txt").read_text() == "one\n"
    assert b"side" in git(world, "branch")
    world.turn(editor, session)
    sent = world.model.requests[-1].text
    assert "The workspace has moved" in sent and "was deleted" not in sent
    assert "walruses" in world.run("sessions", "search", "walruses").stdout
    world.write(".mcp.json", "{}")
    world.turn(editor, session)
    assert "is not trusted" in editor.text()


@pytest.mark.parametrize("has_marks", [True, False])
def test_a_thread_of_a_folder_without_git_loads_after_a_rename(world, has_marks):
    session = worked_in(world, call("write", file_path="a.txt", content="a"))
    if not has_marks:  # as an earlier release left it
        shutil.rmtree(world.home / "places")
    world.workspace = world.workspace.rename(world.root / "renamed")
    editor = world.launch()
    editor.reopen(session)
    answer(editor, session, "/undo")
    assert not (world.workspace / "a.txt").exists()


@pytest.mark.parametrize("is_gone", [False, True])
def test_another_clone_gets_no_threads(world, is_gone):
    world.write("a.txt", "one\n")
    commit_all(world)
    session = worked_in(world)
    git(world, "clone", "-q", ".", str(clone := world.root / "clone"))
    if is_gone:
        shutil.rmtree(world.workspace)
    world.workspace = clone
    editor = world.launch()
    assert titles(editor, clone) == []
    with pytest.raises(AgentError, match="belongs to"):
        editor.reopen(session)


def test_a_thread_with_no_message_opens_after_a_restart_as_it_was_set(world):
    editor, session = world.open()
    editor.choose(session, "mode", "read-only")
    editor.crash()
    editor = world.launch()
    assert editor.reopen(session)["modes"]["currentModeId"] == "read-only"
    world.turn(editor, session)
    assert world.log(session, "user/prompt") and not list(world.home.glob("unstarted/*"))


def test_a_forks_follow_up_reaches_only_its_own_copy_of_the_subagent(world):
    editor, session = world.open()
    helper = {"description": "Helper", "prompt": "First task"}

    def follow_up(id, prompt):
        world.turn(
            editor, id, call("subagent", **helper | {"prompt": prompt}, resume=1), say("Ok.")
        )
        return world.model.requests[-2].text

    world.turn(editor, session, call("subagent", **helper), say("Helped."))
    fork = editor.request(
        "session/fork", sessionId=session, cwd=str(world.workspace), mcpServers=[]
    )
    assert "First task" in follow_up(fork["sessionId"], "Only for the fork")
    assert "Only for the fork" not in follow_up(session, "Only for the original")
    assert "Only for the fork" not in world.run("sessions", "export", session).stdout


@pytest.mark.parametrize(("client", "typed"), [("Agentic.nvim", "/undo "), ("other", "/undo")])
def test_a_command_is_what_was_typed_whatever_is_attached(world, client, typed):
    editor, session = world.open("--mode", "auto", name=client)
    world.turn(editor, session, call("write", file_path="a.txt", content="a"))
    link = {"type": "resource_link", "name": "b.txt", "uri": f"file://{world.workspace}/b.txt"}
    editor.request(
        "session/prompt", sessionId=session, prompt=[{"type": "text", "text": typed}, link]
    )
    assert not (world.workspace / "a.txt").exists()


def test_a_mentioned_thread_shows_in_the_title_by_its_name(world):
    editor, session = world.open()
    thread = {"uri": "zed:///agent/thread/6f1e2d3c-aaaa?name=Fix+the+parser", "text": "Summary"}
    world.model.script(say("Ok."))
    prompt = [{"type": "text", "text": "Go on from "}, {"type": "resource", "resource": thread}]
    editor.request("session/prompt", sessionId=session, prompt=prompt)
    assert titles(editor, world.workspace) == ["Go on from @Fix the parser"]


def test_a_folder_is_no_cards_location(world):
    world.write("src/a.txt", "a")
    editor, session = world.open()
    world.turn(editor, session, call("read", file_path="src"), call("read", file_path="src/a.txt"))
    assert [len(card["locations"]) for card in editor.cards()] == [0, 1]


def test_a_version_1_client_that_offers_them_gets_notices_and_compactions(world):
    editor, session = world.open(session={"notices": {}, "compaction": {}})
    world.write(".mcp.json", "{}")
    for _ in range(3):
        world.turn(editor, session, prompt="Words " * 500)
    world.model.script(say("The notes of all that."))
    editor.prompt(session, "/compact")
    assert "is not trusted" in editor.updates("notice")[0]["title"]
    assert [each["status"] for each in editor.updates("compaction_update")] == [
        "in_progress",
        "completed",
    ]
    assert "> " not in editor.text()


def test_a_clone_in_a_renamed_folders_place_is_not_trusted(world):
    world.write(".mcp.json", "{}")
    commit_all(world)
    worked_in(world)
    old = world.workspace
    world.workspace = old.rename(world.root / "renamed")
    git(world, "clone", "-q", ".", str(old))
    world.workspace = old
    editor, session = world.open()
    world.turn(editor, session)
    assert "is not trusted" in editor.text()


def test_a_deleted_branch_comes_back_after_the_repository_around_the_workspace_moved(world):
    world.write("api/a.txt", "one\n")
    commit_all(world)
    git(world, "branch", "side")
    top, world.workspace = world.workspace, world.workspace / "api"
    session = worked_in(world, bash("git branch -D side"))
    assert b"side" not in git(world, "branch")
    world.workspace = top.rename(world.root / "renamed") / "api"
    editor = world.launch("--mode", "auto")
    editor.reopen(session)
    answer(editor, session, "/undo")
    assert b"side" in git(world, "branch")
