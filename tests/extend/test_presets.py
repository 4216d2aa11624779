"""The presets, chosen as a user chooses them."""

import pytest

from harness import AgentError, at_work, call, wait_for


def test_a_preset_is_picked_logged_and_kept_on_resume(world):
    world.configure('[presets.reviewer]\nextends = "standard"\nplugins.shell.enabled = false')
    editor, session = world.open()
    world.turn(editor, session)
    options = editor.choose(session, "preset", "reviewer")["configOptions"]
    [picker] = (option for option in options if option["id"] == "preset")
    offered = [choice["value"] for choice in picker["options"]]
    assert offered == ["creator", "minimal", "ptc", "reviewer", "small", "standard"]
    with pytest.raises(AgentError, match="Did you mean `minimal`"):
        editor.choose(session, "preset", "minimall")
    world.turn(editor, session)
    editor.crash()
    editor = world.launch("--preset", "minimal")
    editor.reopen(session)
    world.turn(editor, session)
    standard, chosen, resumed = (request.tool_names for request in world.model.requests)
    assert set(standard) - set(chosen) == {"bash"} and resumed == chosen
    assert [reset["reason"] for reset in world.log(session, "prefix/reset")] == [
        "the tools changed"
    ]


def test_ptc_reads_thirty_files_in_two_requests(world):
    for n in range(30):
        world.write(f"m{n}.txt", f"{n} and filler\n")
    code = """
import asyncio
names = await glob(pattern="*.txt")
texts = await asyncio.gather(*[read(file_path=name) for name in names])
print("total")
sum(int(text.split()[0]) for text in texts)
"""
    editor, session = world.open("--preset", "code")
    assert world.turn(editor, session, call("run_code", code=code)) == ["total\n435"]
    first, second = world.model.requests
    assert first.tool_names == ["run_code"] and "filler" not in second.text
    assert "async def read(*, file_path: str, offset: int = 1" in first.history[0]["content"]
    outer, *inner = world.log(session, "tool/call")
    assert [made["parent"] for made in inner] == [outer["id"]] * 31
    assert len(editor.cards()) == 32


def test_ptc_refusals_limits_and_stop(world):
    world.configure("[plugins.monty]\nseconds = 0.3\nmegabytes = 32")
    editor, session = world.open("--preset", "ptc")
    editor.answer = lambda _: "reject_once"
    denied = (
        "try:\n  await write(file_path='a', content='')\nexcept PermissionError:\n  print('no')"
    )
    programs = [denied, "open('a', 'w')", "while True: pass", "'x' * 10**9", "await read(spot=1)"]
    results = world.turn(
        editor,
        session,
        *(call("run_code", code=code) for code in programs),
        call("bash", command="ls"),
    )
    expected = [
        "no",
        "PermissionError",
        "TimeoutError",
        "MemoryError",
        "file_path",
        "inside run_code",
    ]
    assert all(word in result for word, result in zip(expected, results, strict=True)), results
    assert not list(world.workspace.iterdir())

    editor.answer = lambda _: "allow_once"
    world.model.script(call("run_code", code="await bash(command='touch begun; sleep 300')"))
    turn = editor.start_prompt(session, "Go")
    assert wait_for((world.workspace / "begun").exists)
    family = editor.family()[1:]
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert [card["status"] for card in editor.cards()[-2:]] == ["failed", "failed"]
    assert wait_for(lambda: not at_work(family))


def test_minimal_has_a_shell_that_lasts_and_recovers(world):
    world.write("sub/here", "")
    world.configure("[plugins.persistent-shell]\nseconds = 2")
    editor, session = world.open("--preset", "minimal")
    commands = ["cd sub; X='a b'", 'printf "$X"; cat; ls', "echo 'open", "exit 4", "ls; echo $X"]
    commands += ["echo before; sleep 300", "ls"]
    results = world.turn(editor, session, *(call("bash", command=line) for line in commands))
    assert results[:2] == ["(No output.)", "a bhere"]
    assert "Exit status 2" in results[2] and "exited with status 4" in results[3]
    assert results[5].startswith("before\n(Stopped after 2 s")
    assert results[4] == results[6] == "here"
    system, user = world.model.requests[0].history
    assert "\n" not in system["content"] and user["content"] == "Go"
    assert world.model.requests[0].tool_names == ["bash", "str_replace_editor"]


def test_minimal_edits(world):
    path = world.write("a.txt", "one\r\ntwo")

    def use(command, path="a.txt", **arguments):
        return call("str_replace_editor", command=command, path=path, **arguments)

    editor, session = world.open("--preset", "minimal")
    *_, lines, folder, exists = world.turn(
        editor,
        session,
        use("str_replace", old_str="one", new_str="1"),
        use("insert", insert_line=0, new_str="zero"),
        use("insert", insert_line=3, new_str="three\n"),
        use("create", "sub/b.txt", file_text="b"),
        use("view", view_range=[3, -1]),
        use("view", "."),
        use("create", file_text=""),
    )
    assert path.read_bytes() == b"zero\r\n1\r\ntwo\r\nthree"
    assert (lines, folder) == ("3\ttwo\n4\tthree", "a.txt\nsub/")
    assert "exists" in exists


SHOUT = '''
from pathlib import Path
from dsh_acp.seams.tools import Tools
Path("loaded").touch()
needs = (Tools,)
def apply(ctx):
    @ctx[Tools].add(ctx)
    async def shout(text: str) -> str:
        """Say it louder."""
        return text.upper()
'''


def test_creator_writes_uses_stops_and_saves_a_plugin(world):
    editor, session = world.open("--preset", "creator")
    mount, shout = call("plugin_mount", name="loud", source=SHOUT), call("shout", text="hi")
    editor.answer = lambda _: "reject_once"
    world.turn(editor, session, mount)
    assert not (world.workspace / "loaded").exists()
    [question] = editor.questions()
    assert "text.upper()" in str(question["toolCall"]["content"])
    assert "allow_always" not in [option["kind"] for option in question["options"]]

    editor.answer = lambda _: "allow_once"
    tree, seam, broken, _, loud, _, _, gone = world.turn(
        editor,
        session,
        call("plugin_inspect"),
        call("plugin_inspect", seam="tools"),
        call("plugin_mount", name="loud", source="def apply(ctx): 1 / 0"),
        mount,
        shout,
        call("plugin_save", name="loud", preset="noisy"),
        call("plugin_stop", name="loud"),
        shout,
    )
    assert "provides Tools" in tree and "class Intent" in seam and "ZeroDivisionError" in broken
    assert loud == "HI" and gone.startswith("There is no tool")
    editor.choose(session, "preset", "noisy")
    assert world.turn(editor, session, shout) == ["HI"]
    assert "noisy" in str(editor.updates("config_option_update")[0])


def test_a_mount_needs_a_mode_that_allows_it_and_ends_with_the_preset(world):
    editor, session = world.open("--preset", "creator")
    mount = call("plugin_mount", name="loud", source=SHOUT)
    for mode in ("read-only", "plan"):
        editor.choose(session, "mode", mode)
        assert world.turn(editor, session, mount)[0].startswith(f"Refused: in {mode} mode")
    assert not editor.questions() and not (world.workspace / "loaded").exists()

    editor.choose(session, "mode", "ask")
    odd = call("plugin_mount", name="loud", source=SHOUT.replace("text: str", "text: complex"))
    broken, _, loud = world.turn(editor, session, odd, mount, call("shout", text="hi"))
    assert "cannot be a `complex`" in broken and loud == "HI"

    # The prompt does not wait for the answer to the choice.
    editor.start("session/set_config_option", sessionId=session, configId="preset", value="minimal")
    world.turn(editor, session)
    assert world.model.requests[-1].tool_names == ["bash", "str_replace_editor"]


def test_a_reload_fills_the_pickers_and_a_broken_required_row_stops_the_model(world):
    editor, session = world.open()
    world.configure('[presets.strict.plugins.guard]\nuse = "missing.py"\nrequired = true')
    editor.prompt(session, "/reload")
    assert "strict" in str(editor.updates("config_option_update"))
    editor.choose(session, "preset", "strict")
    with pytest.raises(AgentError, match="Plugin `guard`"):
        editor.prompt(session, "Go")
    assert not world.model.requests
    editor.choose(session, "preset", "standard")
    world.turn(editor, session)
