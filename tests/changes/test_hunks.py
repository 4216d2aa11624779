"""`/undo` and `/diff` go by a thread's own hunks."""

import pytest

from harness import call, say, wait_for
from harness.rewinding import Gate, bash, commit_all, git
from harness.threads import Thread, numbered


@pytest.fixture
def file(world):
    return world.write("a.txt", numbered(20))


@pytest.fixture
def thread(world, file):
    return Thread(world)


def retype(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def test_undo_keeps_what_another_thread_and_the_user_did_in_the_same_file(world, thread, file):
    thread.edit("a.txt", "line 3\n", "ours\n")
    Thread(world, thread.editor).edit("a.txt", "line 15\n", "theirs\n")
    retype(file, "line 4\n", "mine\n")
    assert "Rewound the files and conversation" in thread.type("/undo")
    assert file.read_text() == numbered(20, _4="mine", _15="theirs")
    thread.type("/redo")
    assert file.read_text() == numbered(20, _3="ours", _4="mine", _15="theirs")


def test_a_true_conflict_is_left_alone_and_named(thread, file):
    thread.write("a.txt", numbered(20, _3="ours\nand more", _10="ours too"))
    retype(file, "ours too", "ours, fixed")
    assert "changed them too: `a.txt:10`" in thread.type("/undo")
    assert file.read_text() == numbered(20, _10="ours, fixed")


def test_if_no_file_can_go_back_the_user_is_asked_about_the_conversation(thread, file):
    thread.edit("a.txt", "line 3\n", "ours\n", prompt="Change three")
    retype(file, "ours", "mine")
    thread.editor.answer = lambda _: "reject_once"
    assert "Nothing was rewound" in thread.type("/undo")
    assert "No file can go back" in thread.editor.questions()[-1]["toolCall"]["title"]
    thread.editor.answer = lambda _: "allow_once"
    assert "Rewound the conversation to" in thread.type("/undo")
    assert "Change three" not in thread.told()


def test_a_line_of_the_users_comes_back_though_the_file_ends_as_it_began(thread, file):
    thread.edit("a.txt", "line 3\n", "ours\n")
    retype(file, "line 9\n", "line 9\nmine\n")
    thread.write("a.txt", numbered(20))
    thread.type("/rewind 1")
    assert file.read_text() == numbered(20, _9="line 9\nmine")


def test_undo_keeps_unsaved_text_elsewhere_in_the_file(world, file):
    editor = world.start("--mode", "auto", buffers={})
    editor.initialize()
    thread = Thread(world, editor)
    thread.edit("a.txt", "line 3\n", "ours\n")
    editor.buffers[str(file)] = numbered(20, _3="ours", _12="unsaved")
    thread.type("/undo")
    assert file.read_text() == numbered(20, _12="unsaved") and not editor.buffers


def test_line_endings_and_a_bom_survive_a_merge(world, thread, file):
    def styled(text):
        return "\ufeff".encode() + text.replace("\n", "\r\n").encode()

    file.write_bytes(styled(numbered(20)))
    thread.edit("a.txt", "line 1\n", "ours\n")
    retype(file, "line 20", "mine")
    thread.type("/undo")
    assert file.read_bytes() == styled(numbered(20, _20="mine"))


def test_undo_of_a_path_keeps_the_rest_and_the_conversation(world, thread, file):
    thread.run("mkdir 'my dir'; echo 1 >'my dir/b'; echo 2 >'my dir/c'; echo 3 >d", prompt="Make")
    thread.edit("a.txt", "line 3\n", "ours\n")
    assert "Deleted `my dir/`" in thread.type("/undo my dir/")
    assert sorted(path.name for path in world.workspace.iterdir()) == ["a.txt", "d"]
    assert "changed nothing at `nowhere`" in thread.type("/undo nowhere")
    told = thread.told()
    assert "Make" in told and "took back your changes at `my dir`" in told


def test_undo_of_a_line_takes_back_one_hunk(thread, file):
    thread.write("a.txt", numbered(20, _3="one\ntwo", _10="three").replace("line 17\n", ""))
    assert "begin at `a.txt:3`, `a.txt:11`, `a.txt:18`" in thread.type("/undo a.txt:7")
    thread.type("/undo a.txt:18")
    thread.type(f"/undo {file}:4")
    assert file.read_text() == numbered(20, _10="three")
    assert "- `a.txt` +1 -1" in thread.type("/diff --stat")


def test_diff_lists_the_files_and_shows_only_this_threads_hunks(world, thread, file):
    thread.edit("a.txt", "line 3\n", "ours\nmore\n")
    retype(file, "line 15", "mine")
    thread.edit("a.txt", "line 20\n", "")
    thread.write("src/new.txt", "new\n")
    whole = thread.type("/diff").strip()
    assert whole.startswith("- `a.txt` +2 -2\n- `src/new.txt` +1 (new)")
    assert "+ours" in whole and "-line 20" in whole and "mine" not in whole
    assert "```" not in thread.type("/diff --stat")
    only = thread.type("/diff src")
    assert "+new" in only and "a.txt" not in only
    assert "no file at `b`" in thread.type("/diff a.txt b")


def test_each_hunk_has_the_prompts_behind_it(world, file):
    source = """
from dsh_acp.seams.changes import Changes
from dsh_acp.seams.commands import Commands
needs = (Changes, Commands)
def apply(ctx):
    @ctx[Commands].add(ctx)
    async def hunks(_):
        work = await ctx[Changes].work()
        return str([(each.path, h.line, h.prompts) for each in work for h in each.hunks])
"""
    world.plugin("hunks", source)
    thread = Thread(world)
    thread.edit("a.txt", "line 3\n", "x\n", prompt="First")
    thread.edit("a.txt", "line 9\n", "y\n", prompt="Second")
    thread.edit("a.txt", "x\n", "z\n", prompt="Third")
    expected = "[('a.txt', 3, ('First', 'Third')), ('a.txt', 9, ('Second',))]"
    assert thread.type("/hunks").strip() == expected


def test_the_model_is_told_once_of_another_threads_changes(world, thread):
    other = Thread(world, thread.editor)
    other.edit("a.txt", "line 3\n", "x\n")
    assert "Another thread" not in other.told()
    thread.told()
    other.edit("a.txt", "line 4\n", "y\n")
    assert thread.told().count("in this workspace too, and has changed `a.txt`") == 1


def test_undo_takes_back_the_last_prompt_with_the_turn_that_a_job_began(world):
    editor, gate = world.launch("--mode", "auto"), Gate(world)
    world.plugin("watched", WATCHED)
    thread = Thread(world, editor)
    write = call("write", file_path="new", content="x")
    world.turn(editor, thread.id, write, bash(gate.line, run_in_background=True))
    world.model.script(say("The job has ended."))
    gate.open()
    assert wait_for(lambda: len(world.log(thread.id, "turn/end")) == 2)
    assert "before turn 1" in thread.type("/undo")
    assert not (world.workspace / "new").exists()


WATCHED = """
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.events import Reminder
needs = (Agent,)
def apply(ctx):
    ctx.on(Reminder)(lambda reminder: reminder.wakes and ctx[Agent].start())
"""


def test_a_command_during_a_turn_answers_at_once_or_says_that_it_waits(world, thread):
    gate, editor = Gate(world), thread.editor
    world.model.script(bash(gate.line), say("Done."))
    turn = editor.start_prompt(thread.id, "Go")
    gate.wait()
    for typed, shown in [
        ("/undo", "The agent is at work"),
        ("/jobs", "job"),
        ("/diff", "`/diff` waits"),
    ]:
        before = len(editor.calls("session/update"))
        editor.start_prompt(thread.id, typed)
        assert wait_for(lambda n=before, s=shown: s in str(editor.calls("session/update")[n:]))
    gate.open()
    turn.result(20)
    assert "changed no file" in editor.text()


def test_a_recovered_copy_of_an_ignored_file_is_ignored_too(world):
    world.write(".gitignore", "/.env\n")
    world.write(".env", "A=1\n")
    commit_all(world)
    thread = Thread(world)
    thread.run("echo A=2 >.env")
    assert "`.recovered-1/.env`" in thread.type("/recover .env")
    assert (world.workspace / ".recovered-1/.env").read_text() == "A=1\n"
    assert git(world, "status", "--porcelain") == b""
    assert "nothing to recover" in thread.type("/recover .env")
