"""Going back: the files byte for byte, the conversation, and never the user's own work."""

import json
import os
import random
import shlex

import pytest

from harness import call, say, together, wait_for
from harness.rewinding import answer, bash, commit_all, git, tree
from harness.world import KEY

NAMES = [
    "a",
    "b.txt",
    "d",
    "d/a",
    "d/e",
    "d/e/f",
    "x y",
    "-n",
    ":(glob)*",
    "数据",
    "l\nf",
    "\udcff",
]
CONTENTS = [b"", b"one\n", b"two\r\nthree\r\n", b"\xef\xbb\xbf$Id$\n", b"\0\xff\xfe", b"owe\n"]


def literal(data):
    return "$'" + "".join(f"\\x{byte:02x}" for byte in data) + "'"


def random_command(rng):
    one, two = (literal(os.fsencode(f"./{name}")) for name in rng.sample(NAMES, 2))
    content = shlex.quote("".join(f"\\x{byte:02x}" for byte in rng.choice(CONTENTS)))
    return rng.choice(
        [
            f"printf {content} > {one}",
            f"printf {content} >> {one}",
            f"rm -rf {one}; mkdir -p {one}",
            f"rm -rf {one}",
            f"mv -T {one} {two}",
            f"rm -rf {one}; ln -s {two} {one}",
            f"[ -f {one} ] && chmod {rng.choice(['600', '755', '444', '640'])} {one}",
            f"[ -d {one} ] && chmod {rng.choice(['700', '775'])} {one}",
        ]
    )


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_edits_and_commands_rewind_byte_for_byte(world, seed):
    rng = random.Random(seed)
    for name in ("a", "b.txt", "d/a", "d/e/f", "数据", "l\nf", "\udcff"):
        world.write(name, rng.choice(CONTENTS)).chmod(rng.choice([0o600, 0o644, 0o755]))
    editor, session = world.open("--mode", "auto")
    states = [tree(world.workspace)]
    for _ in range(3):
        for _ in range(4):
            path = rng.choice(["b.txt", "d/a", "x y", "new/deep/file"])
            edit = [
                call("read", file_path=path),
                call("write", file_path=path, content=f"{rng.random()}"),
            ]
            calls = [
                edit,
                *([bash("; ".join(random_command(rng) for _ in range(6)))] for _ in "12"),
            ]
            rng.shuffle(calls)
            world.turn(editor, session, together(*(each for some in calls for each in some)))
            states.append(tree(world.workspace))
        number = rng.randrange(1, len(states))
        assert states[number - 1] != states[-1]
        for prompt, state in [(f"/rewind {number}", number - 1), ("/redo", -1)] * 2:
            said = answer(editor, session, prompt)
            assert tree(world.workspace) == states[state], said
        editor.prompt(session, f"/rewind {number}")
        del states[number:]
    world.turn(editor, session)
    editor.prompt(session, "/rewind 1")
    assert tree(world.workspace) == states[0]


def test_the_users_work_is_named_and_left_alone(world):
    files = {
        name: world.write(name, "old\n") for name in ("ours", "saved", "typed", "mixed", "own")
    }
    world.write(".gitignore", "secret\n")
    secret = world.write("secret", "key")
    editor = world.start("--mode", "auto", buffers={})
    editor.initialize()
    session = editor.new_session()
    world.turn(editor, session, bash("for f in ours saved typed mixed; do echo new > $f; done"))
    files["own"].write_text("user\n")
    files["mixed"].write_text("user\n")
    line = "echo more >> mixed; rm .gitignore; mkfifo pipe; mkdir made; touch made/a"
    world.turn(editor, session, bash(line), bash("touch secret"))
    files["saved"].write_text("user\n")
    world.write("made/theirs", "user\n")
    editor.buffers[str(files["typed"])] = "new\nunsaved\n"
    said = answer(editor, session, "/rewind 1")
    assert "changed them: `saved`" in said and "too: `mixed:1`" in said and "files: `pipe`" in said
    assert [file.read_text() for file in files.values()] == [
        "old\n", "user\n", "old\nunsaved\n", "user\n", "user\n",
    ]  # fmt: skip
    assert secret.exists() and os.listdir(world.workspace / "made") == ["theirs"]
    assert [each["path"] for each in editor.calls("fs/write_text_file")] == [str(files["typed"])]


def test_repositories_are_neither_touched_nor_obeyed(world):
    trap = f"touch {shlex.quote(str(world.root / 'ran'))}; cat"
    for folder in ("", "nested/"):
        world.write(f"{folder}a.txt", b"$Id$\r\nmixed\n")
        commit_all(world, folder)
        rules = "* text eol=crlf ident filter=trap working-tree-encoding=UTF-16\n"
        world.write(f"{folder}.gitattributes", rules)
    for scope in ("--local", "--global"):
        for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.smudge"):
            git(world, "config", scope, key, trap)
    world.write(".git/hooks/post-index-change", f"#!/bin/sh\n{trap}").chmod(0o755)
    editor, session = world.open("--mode", "auto")
    before = tree(world.workspace)
    task = call("subagent", description="Change", prompt="Change it")
    world.turn(editor, session, task, bash("echo x > a.txt; rm nested/a.txt"), say("Changed."))
    assert "--- a/nested/a.txt" in answer(editor, session, "/diff")
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == before and not (world.root / "ran").exists()


def test_a_stopped_command_is_covered_and_a_running_turn_is_not_rewound(world):
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session)
    world.model.script(
        bash("touch begun; until [ -e go ]; do sleep .01; done"), bash("touch next; sleep 99")
    )
    turn = editor.start_prompt(session, "Run")
    assert wait_for((world.workspace / "begun").exists)
    editor.start_prompt(session, "/undo")
    assert wait_for(lambda: len(world.log(session, "user/prompt")) == 3)
    world.write("go", "")
    assert wait_for((world.workspace / "next").exists)
    editor.cancel(session)
    turn.result(20)
    assert "The agent is at work" in editor.text()
    assert "Deleted `begun`" in answer(editor, session, "/undo")
    assert tree(world.workspace) == {}


def test_with_a_broken_git_all_files_are_covered(world):
    world.write(world.root / "bin/git", "#!/bin/sh\necho out of order >&2; exit 9").chmod(0o755)
    world.env["PATH"] = f"{world.root / 'bin'}:{world.env['PATH']}"
    editor, session = world.open("--mode", "full-access")
    world.turn(
        editor, session, bash(": > a"), bash(": > b"), call("write", file_path="c", content="")
    )
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == {}


def test_a_hooks_formatting_a_second_folder_and_the_goal_go_back_too(world):
    hook = {"matcher": "Write", "hooks": [{"type": "command", "command": "echo tidy >> a.txt"}]}
    settings = json.dumps({"hooks": {"PostToolUse": [hook]}})
    world.write(world.user_home / ".claude/settings.json", settings)
    far = world.write(world.root / "library/b.txt", "old\n")
    editor = world.launch("--mode", "auto")
    session = editor.new_session(additionalDirectories=[str(far.parent)])
    calls = [
        call("write", file_path="a.txt", content="new\n"),
        bash(f"echo new > {shlex.quote(str(far))}"),
        call("reminder_set", text="Later", after_seconds=999),
        call("update_goal", status="blocked"),
    ]
    world.turn(editor, session, together(*calls), prompt="/goal Ship it")
    assert (world.workspace / "a.txt").read_text() == far.read_text() + "tidy\n"
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == {} and far.read_text() == "old\n"
    assert "There is no goal" in answer(editor, session, "/goal")
    assert world.turn(editor, session, call("reminder_list")) == ["None are set."]


def test_on_a_target_edits_go_back_there_and_commands_are_said_not_to(world):
    far = world.write(world.root / "far/a.txt", "old\n")
    near = world.write("a.txt", "near\n")
    world.configure(f'target = "box"\ntargets.box = {{ prefix = ["env"], path = "{far.parent}" }}')
    editor, session = world.open()
    calls = [
        call("read", file_path="a.txt"),
        call("write", file_path="a.txt", content="new\n"),
        call("write", file_path="made/b.txt", content="new\n"),
        bash("touch c"),
    ]
    world.turn(editor, session, together(*calls))
    assert "not what commands change: they run on `box`" in editor.text()
    editor.prompt(session, "/undo")
    assert set(tree(far.parent)) == {"a.txt", "c"}
    assert (far.read_text(), near.read_text()) == ("old\n", "near\n")


def test_keys_and_ignored_files_stay_out_of_the_log(world):
    world.write(".env", "only in the env file\n")
    world.write("settings.ini", f"key={KEY}\n")
    editor, session = world.open("--mode", "auto")
    world.turn(editor, session, bash("echo more | tee -a .env settings.ini"))
    assert " key=[secret:DEEPSEEK_API_KEY]\n+more" in answer(editor, session, "/diff")
    editor.prompt(session, "/undo")
    assert (world.workspace / "settings.ini").read_text() == f"key={KEY}\n"
    editor.prompt(session, "/redo")
    beside_the_log = (path for path in (world.home / "sessions").rglob("*") if path.is_file())
    stored = b"".join(path.read_bytes() for path in beside_the_log)
    assert KEY.encode() not in stored and b"only in the env file" not in stored


def test_hooks_that_format_later_or_in_a_subagent_go_back_and_never_see_a_rewind(world):
    def hook(command, matcher=""):
        return [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]

    hooks = {
        "PreToolUse": hook("grep -q /rewind && exit 2; true"),
        "PostToolUse": hook("for f in by-*; do echo tidy >> $f; done", "Write, Bash"),
        "Stop": hook("echo last >> by-child"),
    }
    world.write(world.user_home / ".claude/settings.json", json.dumps({"hooks": hooks}))
    editor, session = world.open("--mode", "auto")
    task = call("subagent", description="Work", prompt="Work")
    world.turn(editor, session, task, call("write", file_path="by-child", content=""), say("Did."))
    assert (world.workspace / "by-child").read_text() == "tidy\nlast\n"
    editor.prompt(session, "/undo")
    assert tree(world.workspace) == {}
    world.turn(editor, session, bash(": > by-command"))
    editor.prompt(session, "/undo")
    assert set(tree(world.workspace)) == {"by-child"}  # a hook made it, and no call
