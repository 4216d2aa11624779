"""A session outlives its process, however that ends."""

import json
import random
import shutil

import anyio
import pytest

from dsh_acp.boot import boot
from dsh_acp.seams.messages import AssistantMessage, ToolMessage
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from harness import AgentError, Reply, call, say, together, wait_for


def eventful_turn(world, editor, session):
    world.write("a.py", "x = 1\n")
    world.model.script(
        Reply(["Let ", "me look."], call("read", file_path="a.py").calls, reasoning="Hm ✓"),
        say("Half a", "nswer", "never sent", cut_after=3),
        together(
            call("todo_write", todos=[{"content": "Edit", "status": "in_progress"}]),
            call("edit", file_path="a.py", old_string="1", new_string="2"),
            call("bash", command="echo one; echo two; exit 3"),
            call("no_such_tool"),
        ),
        say("All ", "done."),
    )
    assert editor.prompt(session, "Change it") == "end_turn"


@pytest.mark.parametrize("capabilities", [{}, {"_meta": {"terminal_output": True}}])
def test_the_loaded_view_equals_the_live_one(world, capabilities):
    live, session = world.open(**capabilities)
    eventful_turn(world, live, session)
    live.crash()
    loaded = world.launch(**capabilities)
    loaded.reopen(session)
    prompt, *rest = loaded.view()
    assert prompt["sessionUpdate"] == "user_message_chunk"
    assert prompt["content"]["text"] == "Change it"
    assert rest == live.view()
    statuses = [card["status"] for card in loaded.cards()]
    assert statuses == ["completed", "completed", "completed", "failed", "failed"]
    assert "Half answer" in loaded.text()
    assert "Half a" not in world.model.requests[-1].text


def test_resume_shows_nothing_and_the_request_only_grows(world):
    world.forks = False  # forks share a hash seed, and so the order of every set
    editor, session = world.open()
    eventful_turn(world, editor, session)
    editor.crash()
    before = world.model.requests[-1]
    editor = world.launch()
    editor.reopen(session, "session/resume")
    assert editor.view() == []
    edit = call("edit", file_path="a.py", old_string="2", new_string="3")
    assert world.turn(editor, session, edit) == ["Changed a.py."]
    assert world.model.requests[-1].history[: len(before.history)] == before.history
    assert not world.log(session, "prefix/reset")


def test_a_kill_during_a_command_leaves_a_history_that_goes_on(world):
    editor, session = world.open()
    world.model.script(call("bash", command="touch begun; sleep 300"))
    editor.start_prompt(session, "Run")
    assert wait_for((world.workspace / "begun").exists)
    editor.crash()
    with world.log_file(session).open("ab") as log:
        log.write(b'{"seq":99,"ty')
    for _ in range(2):
        with world.launch() as editor:
            editor.reopen(session)
            assert editor.cards()[0]["status"] == "failed"
            world.turn(editor, session)
    [result] = world.model.requests[-1].results
    assert "may have taken effect" in result
    assert (world.log_file(session).with_suffix("") / "torn").read_bytes() == b'{"seq":99,"ty\n'


def test_a_log_cut_at_any_byte_opens_and_yields_a_well_formed_request(world, monkeypatch):
    with world.launch() as editor:
        eventful_turn(world, editor, session := editor.new_session())
    path = world.log_file(session)
    whole = path.read_bytes()
    ends = [at + 1 for at, byte in enumerate(whole) if byte == ord("\n")]
    # At and just before every line's end, and anywhere else. A log never lacks its first line.
    cuts = {ends[0], *(end - back for end in ends[1:] for back in (0, 1))}
    cuts.update(random.Random(1).sample(range(ends[0], len(whole)), 40))
    cuts.add(whole.index("✓".encode()) + 1)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)

    async def main():
        async with boot("acp") as process:
            for cut in cuts:
                path.write_bytes(whole[:cut])
                scope = await process[Sessions].open(Opening(world.workspace, session), lambda _: 0)
                transcript = scope[Session].transcript
                await scope.close()
                due = []
                for message in transcript.request("a/b").messages:
                    if isinstance(message, ToolMessage):
                        assert message.call_id == due.pop(0)
                    else:
                        assert not due
                        due = (
                            [c.id for c in message.calls]
                            if type(message) is AssistantMessage
                            else []
                        )
                assert not due and not transcript.in_turn
                assert path.read_bytes().startswith(whole[: whole.rfind(b"\n", 0, cut) + 1])
                assert [line["seq"] for line in world.log(session)] == list(
                    range(len(world.log(session)))
                )

    anyio.run(main)


def test_one_writer_at_a_time_and_closing_frees_the_lock(world):
    first, session = world.open()
    world.turn(first, session)
    second = world.launch()
    assert second.request("session/list")["sessions"][0]["sessionId"] == session
    for method in ("session/load", "session/delete"):
        with pytest.raises(AgentError, match="open in another window"):
            second.reopen(session, method)
    first.request("session/close", sessionId=session)
    second.reopen(session)
    assert world.log_file(session).stat().st_mode & 0o777 == 0o600
    second.request("session/delete", sessionId=session)
    assert not list(world.home.glob(f"sessions/*/{session}*"))


def test_a_log_that_cannot_be_understood_is_named_and_left_alone(world):
    editor, session = world.open()
    world.turn(editor, session)
    editor.request("session/close", sessionId=session)
    path = world.log_file(session)
    lines = path.read_bytes().splitlines(keepends=True)

    def appended(**line):
        return [*lines, json.dumps({"seq": len(lines) - 1, "time": 0, **line}).encode() + b"\n"]

    for changed, message in [
        ([*lines[:3], b"garbage\n", *lines[4:], b"torn"], "damaged at line 4"),
        ([*lines[:3], *lines[4:]], "damaged at line 4"),
        (appended(type="assistant/chunk", data={}), f"Line {len(lines) + 1} .* is damaged"),
        ([b'{"version":2}\n', b"anything\n"], "format version 2"),
        (appended(type="x/y", data={}, plugin="acme"), "needs the plugin `acme`"),
    ]:
        path.write_bytes(b"".join(changed))
        with pytest.raises(AgentError, match=message):
            editor.reopen(session)
        assert path.read_bytes() == b"".join(changed)

    path.write_bytes(b"".join(appended(type="gone/event", data={"kept": True})))
    editor.reopen(session)
    world.turn(editor, session)
    assert world.log(session, "gone/event") == [{"kept": True}]


def test_sessions_are_listed_by_workspace_however_it_is_spelled(world):
    link = world.root / "link"
    link.symlink_to(world.workspace)
    editor = world.launch()
    editor.new_session()  # never prompted, so it leaves nothing
    world.turn(editor, editor.new_session(cwd=str(world.user_home)))
    world.turn(editor, session := editor.new_session(cwd=str(link)), prompt="  Fix\nthe bug ")
    for cwd in (link, world.workspace, f"{world.workspace}/", f"{world.workspace}/."):
        [listed] = editor.request("session/list", cwd=str(cwd))["sessions"]
        assert (listed["sessionId"], listed["title"]) == (session, "Fix the bug")

    original = world.log_file(session)
    for n in range(120):
        original.with_stem(f"copy{n}").write_text(original.read_text().replace(session, f"copy{n}"))
    shutil.rmtree(world.workspace)
    pages = [editor.request("session/list", cwd=str(world.workspace))]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(editor.request("session/list", cwd=str(world.workspace), cursor=cursor))
    listed = [entry for page in pages for entry in page["sessions"]]
    assert len(pages) == 3
    assert len({entry["sessionId"] for entry in listed}) == len(listed) == 121
    assert listed == sorted(listed, key=lambda entry: entry["updatedAt"], reverse=True)
