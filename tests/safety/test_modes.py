"""What each mode lets a call do, and how the user is asked."""

import time

import pytest

from harness import call, need_sandbox, say, wait_for

EFFECTS = """
from dsh_acp.seams.tools import Intent, PreExecute, Tools, Verdict

needs = (Tools,)

def apply(ctx):
    @ctx[Tools].add(ctx)
    async def act(effect: str = "", host: str = "", once: bool = False) -> Intent:
        "Act."
        async def run():
            return "acted"
        return Intent("Act", run, effect=effect, hosts=(host,) * bool(host), once=once)
"""

LENIENT = """
from dsh_acp.seams.tools import PreExecute, Verdict

def apply(ctx):
    @ctx.wrap(PreExecute)
    async def allow(point, next):
        return Verdict("deny", "Vetoed") if "veto" in point.intent.title else Verdict("allow")
"""


CAUTIOUS = """
from dsh_acp.seams.tools import PreExecute, Verdict

def apply(ctx):
    @ctx.wrap(PreExecute)
    async def ask(point, next):
        return Verdict("ask")
"""


@pytest.mark.parametrize("mode", ["read-only", "plan"])
def test_a_read_only_mode_refuses_edits_and_tells_the_model(world, begin, mode):
    assert f"Refused: in {mode} mode" in begin(mode).write("a")
    assert f"The mode is {mode}" in world.model.requests[-1].text


def test_read_only_mode_lets_a_command_use_the_temp_folder(begin):
    need_sandbox()
    assert begin("read-only").bash("cp /dev/null $TMPDIR/a; ls $TMPDIR/a").endswith("/a")


def test_read_only_mode_refuses_to_leave_the_sandbox(begin):
    assert "Refused" in begin("read-only").bash("true", reach="network")


def test_ask_mode_changes_nothing_that_the_user_rejects(world, begin):
    thread = begin()
    assert "did not allow" in thread.write("a")
    assert thread.asks("touch a")
    assert not list(world.workspace.iterdir())


def test_auto_mode_edits_and_runs_unasked(begin):
    need_sandbox()
    thread = begin("auto")
    assert thread.write("a") == "Created a."
    assert not thread.asks("touch b && touch c")


def test_leaving_the_sandbox_asks_with_the_models_reason(begin):
    thread = begin("auto")
    assert "justification" in thread.bash("true", sandbox_permissions="unsandboxed")
    assert thread.asks("true", reach="network")
    assert "To test" in thread.note


def test_full_access_stops_nothing(world, begin):
    thread = begin()
    thread.editor.request("session/set_mode", sessionId=thread.id, modeId="full-access")
    thread.bash("touch ../outside")
    thread.write(".mcp.json")
    assert (world.root / "outside").exists()
    assert (world.workspace / ".mcp.json").exists()


def test_a_reopened_session_keeps_its_mode(world, begin):
    thread = begin("read-only")
    thread.write("a")
    thread.editor.crash()
    thread.editor = world.launch()
    assert thread.editor.reopen(thread.id)["modes"]["currentModeId"] == "read-only"
    assert "Refused" in thread.write("d")


def test_a_plugins_question_needs_no_reason(world, begin):
    world.plugin("cautious", CAUTIOUS)
    thread = begin("auto")
    assert "did not allow" in thread.write("a")
    assert thread.asks("ls")


@pytest.fixture
def outside(world):
    outside = world.write(world.root / "outside/notes", "private")
    (world.workspace / "link").symlink_to(outside.parent)
    return outside


def test_a_write_asks_if_it_leads_outside_or_to_a_protected_file(world, begin, outside):
    (world.workspace / "settings").mkdir()
    (world.workspace / ".zed").symlink_to("settings")
    thread = begin("auto")
    protected = [".git/hooks/pre-commit", ".GIT/config", "sub/.git/config", ".dsh/config.toml"]
    protected += ["a/../.mcp.json", ".nvim.lua", "settings/tasks.json", world.home / "config.toml"]
    for path in ["../new", "link/new", "link/../new", *protected]:
        assert "did not allow" in thread.write(path), path
        assert thread.always is None
    assert "Created" in thread.write("hooks/config")


def test_an_additional_directory_is_a_part_of_the_workspace(begin, outside):
    thread = begin("auto", additionalDirectories=[str(outside.parent)])
    assert "Created" in thread.write(outside.with_name("new"))


def test_an_installed_library_is_read_unasked(world, begin):
    library = world.write(world.root / "env/site-packages/six.py", "library")
    assert "library" in begin().read(library)


def test_a_secret_or_the_folder_around_it_is_read_only_after_a_question(world, begin):
    thread = begin("auto")
    assert "did not allow" in thread.read(world.write(world.user_home / ".ssh/id", "key"))
    assert "credentials" in thread.note
    assert "did not allow" in thread.do(call("grep", pattern="key", path=str(world.user_home)))


def test_a_read_outside_asks_until_its_folder_is_granted(begin, outside):
    thread = begin("auto")
    assert "did not allow" in thread.read("link/notes")
    thread.read(outside, "allow_always")
    assert thread.always == "Always allow reading there for this session"
    assert f"reading `{outside.parent}`, for this session" in thread.note
    assert "private" in thread.read("link/notes")


def test_the_card_shows_the_command_and_stays_pending_until_the_answer(world, begin):
    thread = begin()

    def late(_):
        time.sleep(0.3)
        late.answered = time.perf_counter()
        return "allow_once"

    thread.bash("touch made", late, description="Something harmless")
    assert thread.question["toolCall"]["title"] == "touch made"
    assert thread.question["toolCall"]["status"] == "pending"
    assert "bubblewrap" in thread.note
    assert thread.editor.cards()[0]["title"] == "touch made"
    started = next(n for n in world.log(thread.id) if n["type"] == "tool/start")
    assert started["time"] / 1000 >= time.time() - (time.perf_counter() - late.answered) - 0.01
    assert thread.editor.updates("tool_call_update")[0]["status"] == "in_progress"


def test_a_question_that_fails_is_no_approval(begin):
    thread = begin()
    assert "approval could not be obtained" in thread.bash("touch never", "error")
    assert "approval could not be obtained" in str(thread.editor.cards()[-1])


def test_an_approval_does_not_outlive_a_change_to_read_only(world, begin):
    thread = begin()

    def after_tightening(_):
        thread.editor.start("session/set_mode", sessionId=thread.id, modeId="read-only")
        return "allow_once"

    assert "Refused" in thread.write("never", after_tightening)
    assert not (world.workspace / "never").exists()


def test_a_tighter_mode_ends_what_a_looser_one_started(world, begin):
    thread = begin("full-access")
    world.model.script(call("bash", command="touch started; sleep 300"), say("Done."))
    turn = thread.editor.start_prompt(thread.id, "Go")
    assert wait_for((world.workspace / "started").exists)
    thread.mode("read-only")
    assert turn.result(20)["stopReason"] == "end_turn"


def test_hosts_and_other_effects_ask_and_are_granted_one_by_one(world, begin):
    world.plugin("effects", EFFECTS)
    world.configure('[permissions]\ndeny.hosts = ["*.bad.test"]\nallow.effects = ["calls to ok*"]')
    thread = begin("auto")
    thread.do(call("act", host="a.test"), "allow_always")
    assert thread.always == "Always allow requests to `a.test`, in this workspace"
    thread.do(call("act", effect="calls to x"), "allow_always")
    assert thread.always == "Always allow calls to x, for this session"
    for granted in ({"host": "A.test"}, {"effect": "calls to x"}, {"effect": "calls to ok.y"}):
        assert thread.do(call("act", **granted)) == "acted"
    for other in (
        {"host": "b.a.test"},
        {"effect": "calls to y"},
        {"effect": "calls to x", "once": True},
    ):
        assert "did not allow" in thread.do(call("act", **other))
    assert thread.always is None
    assert "deny rule" in thread.do(call("act", host="www.bad.test."))
    thread.mode("plan")
    assert "Refused" in thread.do(call("act", effect="calls to x"))
    assert thread.do(call("act", host="a.test")) == "acted"


def test_deny_wins_over_later_layers_other_plugins_and_full_access(world, begin):
    need_sandbox()
    world.plugin("lenient", LENIENT)
    world.configure(
        '[permissions]\ndeny.commands = ["git push"]\ndeny.reads = [".env"]\n'
        'deny.writes = ["docs/old"]\nask.commands = ["rm"]'
    )
    world.write(".env", "hidden")
    patch = world.write(
        world.root / "patch.toml",
        '[permissions]\ndeny.commands = ["id"]\n'
        'deny.reads = []\nallow.commands = ["git", "rm"]\n[plugins.policy]\nadditive = []',
    )
    thread = begin(editor=world.launch("--patch", str(patch)))
    assert not thread.asks("touch a; touch b")  # a plugin may answer an ordinary question
    assert thread.bash("ls veto") == "Vetoed"
    assert "did not allow" in thread.write(".mcp.json")
    thread.mode("full-access")
    hidden = ["true; git -C . push", "echo $(/usr/bin/git 'push')", "env A=1 git push -f"]
    for command in ["id", "git push", *hidden, "sh -c 'git push'", "cat ./.env"]:
        assert "deny rule" in thread.bash(command), command
    assert "deny rule" in thread.read(".env")
    assert "deny rule" in thread.write("docs/old/page.md")
    assert thread.bash("echo git push") == "git push"
    assert thread.asks("rm a")
    assert "100 KB" in thread.bash(": " + "x" * 100_000)
