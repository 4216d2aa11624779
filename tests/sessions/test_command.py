"""`dsh-acp sessions`, and the agent's own search."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import call, say

ROOT = Path(__file__).parents[2]
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("iss")

@server.tool()
def ping() -> str:
    return "pong"

server.run()
"""


class Past:
    """Two sessions of this project, `old` and `asking`, and one of another."""

    def __init__(self, world):
        self.world, self.editor = world, world.launch()
        self.old, self.asking = self.editor.new_session(), self.editor.new_session()
        self.elsewhere = self.editor.new_session(cwd=str(world.user_home))
        self.tell(self.old, '修复数据库连接 in parseConfig, "Über" 100% OR go')
        self.tell(self.elsewhere, "数据 of another project")

    def tell(self, session, prompt):
        self.world.turn(self.editor, session, prompt=prompt)

    def recall(self, words):
        return self.world.turn(self.editor, self.asking, call("session_search", words=words))[0]

    def found(self, *words):
        done = self.world.run("sessions", *words)
        assert done.returncode == 0, done.stderr
        return re.findall(r"^\w{16}", done.stdout, re.MULTILINE)


@pytest.fixture
def past(world):
    return Past(world)


def test_the_agent_finds_parts_of_words_in_any_script_and_case(past):
    for words in ("数据", "库", "数据库连接", "config PARSE", '"über"', "100% OR", "go"):
        assert '修复数据库连接 in parseConfig, "Über"' in past.recall(words), words


def test_the_agent_finds_only_sessions_of_this_project_with_all_the_words(past):
    for words in ("据数", "another", "parseConfig missing", "text:*"):
        assert "No past session" in past.recall(words), words


def test_a_search_needs_words(past):
    assert "Give some words" in past.recall(" ")


def test_list_and_search_follow_the_logs(past):
    past.recall("go")
    assert past.found("list") == [past.asking, past.old]
    past.tell(past.old, "Afterthought")
    past.editor.crash()
    assert past.found("list", "--all") == [past.old, past.asking, past.elsewhere]
    assert past.found("search", "afterthought") == [past.old]


def test_an_index_that_is_damaged_or_gone_is_made_again(world, past):
    past.recall("anything")
    past.editor.crash()
    (world.home / "index/search-2.db").write_bytes(b"garbage" * 999)
    assert past.found("search", "--all", "数据", "project") == [past.elsewhere]
    shutil.rmtree(world.home / "index")
    assert past.found("search", "parseConfig") == [past.old]


def test_a_deleted_session_leaves_no_word_in_an_index(world, past):
    past.tell(past.asking, "Hello")
    past.editor.crash()
    assert past.found("search", "parseConfig") == [past.old]
    past.found("delete", past.old)
    assert b"parseConfig" not in b"".join(p.read_bytes() for p in world.home.glob("index/*"))
    assert past.found("list") == [past.asking]


@pytest.fixture
def session(world):
    """A turn with an edit, a command, a rejected command and a subagent."""
    file = world.write("a.txt", "one\n")
    world.write("b.txt", "same\n")
    editor, session = world.open()
    answers = iter(["allow_once", "allow_once", "reject_once"])
    editor.answer = lambda _: next(answers)
    replies = [
        call("read", file_path=str(file)),
        call("edit", file_path=str(file), old_string="one", new_string="two"),
        call("bash", command="cat a.txt b.txt; pwd; mkdir made"),
        call("bash", command="rm b.txt"),
        call("subagent", description="Look", prompt="Look around"),
        call("read", file_path="b.txt"),
        say("Seen."),
    ]
    world.turn(editor, session, *replies, prompt="Go ```\n<b>\x1b[2J")
    return session


def test_show_marks_each_call_and_sends_the_terminal_no_escape(world, session):
    shown = world.run("sessions", "show", session).stdout
    assert "── Turn 1 ──" in shown and "✓ Edit a.txt" in shown and "✗ rm b.txt" in shown
    assert "\x1b" not in shown


def test_show_names_a_missing_session(world):
    assert "no session `x`" in world.run("sessions", "show", "x").stderr


def test_a_markdown_export_fences_the_prompt_and_holds_the_diff(world, session):
    exported = world.run("sessions", "export", session, "--format", "markdown").stdout
    assert "````markdown\nGo ```\n<b>" in exported and "-one\n+two" in exported


def test_a_replay_in_the_same_project_gives_the_same_results(world, session):
    same = world.run("sessions", "replay", session)
    assert (same.returncode, same.stdout) == (0, "Results that are the same: 5 of 5.\n"), same


def test_a_replay_in_a_changed_project_shows_what_differs(world, session):
    world.write("b.txt", "other\n")
    differs = world.run("sessions", "replay", session)
    assert "-same\n+other" in differs.stdout and "differ: 2 of 5" in differs.stderr
    assert differs.returncode == 1 and (world.workspace / "a.txt").read_text() == "two\n"


def test_verify_names_the_step_at_which_a_log_was_changed(world, session):
    assert "match the log: 6" in world.run("sessions", "verify", session).stdout
    world.verifies = False
    log = world.log_file(session)
    log.write_text(log.read_text().replace("Changed a.txt", "Changed c.txt"))
    tampered = world.run("sessions", "verify", session)
    assert tampered.returncode == 1 and "step 3" in tampered.stderr


def test_a_session_recorded_in_format_1_opens_verifies_and_continues(world):
    editor, other = world.open()
    world.turn(editor, other)
    fixture, folder = ROOT / "tests/fixtures/format-1", world.log_file(other).parent
    shutil.copytree(fixture, folder, dirs_exist_ok=True)
    log = folder / next(fixture.glob("*.jsonl")).name
    header, rest = log.read_text().split("\n", 1)
    log.write_text(f"{json.dumps({**json.loads(header), 'cwd': str(world.workspace)})}\n{rest}")

    assert "match the log: 9" in world.run("sessions", "verify", log.stem).stdout
    editor.reopen(log.stem)
    assert "Rewound the files" in editor.text() and len(editor.cards()) == 6
    file = world.write("greet.py", 'print("你好")\n')
    file.chmod(0o644)
    world.turn(editor, log.stem)
    sent = world.model.requests[-1].text
    assert "Greet in Chinese" in sent and "Delete it" not in sent
    editor.prompt(log.stem, "/rewind 1")
    assert file.read_text() == 'print("hello")\n'


def test_a_session_with_its_copies_beside_the_log_is_undone_and_redone(world):
    world.verifies = False  # the workspace's path was replaced after the requests were hashed
    editor, other = world.open()
    world.turn(editor, other)
    fixture, folder = ROOT / "tests/fixtures/format-1-with-shadow", world.log_file(other).parent
    shutil.copytree(fixture, folder, dirs_exist_ok=True)
    log = folder / next(fixture.glob("*.jsonl")).name
    log.write_text(log.read_text().replace("/project", str(world.workspace)))
    for name, text in (("a.txt", "new\n"), ("c.txt", "made\n")):
        world.write(name, text).chmod(0o644)

    def files():
        return {path.name: path.read_text() for path in world.workspace.iterdir()}

    editor.reopen(log.stem)
    editor.prompt(log.stem, "/undo")
    assert files() == {"a.txt": "old\n", "b.txt": "the user's\n"}
    editor.prompt(log.stem, "/redo")
    assert files() == {"a.txt": "new\n", "c.txt": "made\n"}


def test_a_replay_stays_in_its_copy_through_a_link_and_leaves_out_talk(world):
    (link := world.root / "link").symlink_to(world.workspace)
    editor = world.launch("--mode", "auto")
    session = editor.new_session(cwd=str(link))
    calls = [
        call("bash", command=f"echo once >> {link}/a; pwd"),
        call("read", file_path=f"{link}/a"),
        call("update_goal", status="complete"),
    ]
    world.turn(editor, session, *calls, prompt="/goal Ship it")
    replayed = world.run("sessions", "replay", session, "--mode", "full-access")
    assert replayed.stdout == "Results that are the same: 2 of 2.\n"
    assert (link / "a").read_text() == "once\n"


def test_a_replay_names_the_calls_that_it_leaves_out(world, session):
    assert "need the user: `rm b.txt`." in world.run("sessions", "replay", session).stderr


def test_a_replay_names_the_workspaces_servers_and_does_not_compare_their_calls(world):
    server = world.write("server.py", SERVER)
    config = {"mcpServers": {"iss": {"command": sys.executable, "args": [str(server)]}}}
    world.write(".mcp.json", json.dumps(config))
    world.run("trust", "--yes")
    editor, session = world.open()
    [pong, _] = world.turn(editor, session, call("mcp__iss__ping"), call("glob", pattern="*.py"))
    done = world.run("sessions", "replay", session)
    assert "pong" in pong and done.stdout == "Results that are the same: 1 of 1.\n"
    assert "`.mcp.json`" in done.stderr and "`mcp__iss__ping`" in done.stderr


def test_list_and_show_agree_on_the_model_and_the_cost(world, session):
    cost = sum(usage["cost"] for usage in world.log(session, "request/usage"))
    [listed] = json.loads(world.run("sessions", "list", "--json").stdout)
    shown = json.loads(world.run("sessions", "show", session, "--json").stdout)
    assert listed["cost"] == shown["cost"] == pytest.approx(cost)
    assert listed["model"] == shown["model"] == "deepseek/deepseek-flash"
    for words in (["list"], ["show", session]):
        text = world.run("sessions", *words).stdout
        assert f"${cost:.4f}" in text and "deepseek/deepseek-flash" in text


def test_show_tells_a_subagents_command_from_its_parents_and_can_add_output(world):
    editor, session = world.open()
    delegate = call("subagent", description="Try", prompt="Try it")
    world.turn(editor, session, delegate, call("bash", command="echo no$((1+1)); false"), say("No"))
    shown = world.run("sessions", "show", session).stdout
    assert "    ✗ echo no$((1+1)); false (a subagent's)" in shown and "no2" not in shown
    assert "│ no2" in world.run("sessions", "show", session, "--output").stdout


def test_context_names_the_largest_calls_and_the_repeats(world):
    world.write("big.txt", "a long line of text\n" * 500)
    editor, session = world.open()
    twice = call("glob", pattern="*")
    world.turn(editor, session, call("read", file_path="big.txt"), twice, twice)
    editor.prompt(session, "/context")
    largest, repeats = editor.text().split("The largest calls")[1].split("repeated")
    assert re.search(r"again:\n\n- `Read big.txt`: \d,\d{3} tokens, in 3 requests", largest)
    assert "2 times" in repeats and "big.txt" not in repeats
