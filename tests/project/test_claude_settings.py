"""The `permissions` and `env` of Claude Code's settings."""

import json

import pytest

from dsh_acp.kernel import Failure, Plugin
from dsh_acp.lib.patterns import Subject, command_pattern
from dsh_acp.lib.shell.invocation import Invocation
from dsh_acp.seams.rules import Rule
from dsh_acp.seams.trust import Trust
from dsh_acp.testing import scripted_session
from dsh_plugins.project.claude_settings.translation import translate
from harness import call, need_sandbox
from harness.git import git


def settings(world, *, own=False, env=None, **permissions):
    path = (world.user_home if own else world.workspace) / ".claude/settings.json"
    return world.write(path, "\ufeff" + json.dumps({"permissions": permissions, "env": env}))


def bash(line, **more):
    return call("bash", command=line, **more)


@pytest.mark.parametrize(
    ("written", "kind", "pattern"),
    [
        ("Read(./vault/**)", "reads", "./vault/**"),
        ("Read(vault/**)", "reads", "**/vault/**"),
        ("Read(~/**)", "reads", "~/**"),
        ("Read(//etc/hosts)", "reads", "/etc/hosts"),
        ("Edit(/docs/**)", "writes", "./docs/**"),
        (" bash(git  push:*) ", "commands", "git push *"),
        ("Bash(npm run test:unit)", "commands", "npm run test:unit"),
        ("WebFetch(domain:Example.com.)", "hosts", "example.com"),
    ],
)
def test_a_deny_rule_is_translated(written, kind, pattern):
    assert translate(written, "deny") == [Rule("deny", kind, pattern)]


@pytest.mark.parametrize(
    "written", ["Bash(git", "Reed", "WebFetch(https://a.b)", "Bash(command:rm)", 3]
)
def test_a_rule_that_would_hold_nothing_back_is_refused(written):
    with pytest.raises(Failure):
        translate(written, "deny")


@pytest.mark.parametrize(
    "written", ["*", "mcp__*", "Edit(~/x/**)", "Edit(../x)", "WebFetch(domain:a.*)"]
)
def test_an_allow_rule_that_reaches_too_far_is_refused(written):
    with pytest.raises(Failure):
        translate(written, "allow")


@pytest.mark.parametrize(
    ("line", "pattern", "expected"),
    [
        ("ls", "ls *", True),
        ("lsof", "ls *", False),
        ("lsof", "ls*", True),
        ("git push origin main", "git * main", True),
        ("npm run build --prod", "npm run build", False),
    ],
)
def test_a_pattern_is_about_the_whole_command(line, pattern, expected):
    assert command_pattern(pattern).covers_command(Invocation(tuple(line.split()))) == expected


@pytest.mark.parametrize(
    ("line", "pattern"),
    [("git -C app push", "git push *"), ("sudo /bin/git push a --force", "git push *--force*")],
)
def test_a_deny_pattern_sees_through_wrappers(line, pattern):
    assert command_pattern(pattern).finds(Subject(line=line))


def test_deny_and_ask_apply_without_trust_and_allow_does_not(world):
    need_sandbox()
    world.write("vault/key", "GOLD")
    deny = ["Read(./vault/**)", "Bash(git push:*)", "WebFetch(domain:localhost)", "Agent(Explore)"]
    settings(
        world,
        deny=[*deny, "TodoWrite", "Reed", "Bash(echo * | sh)"],
        ask=["Glob"],
        allow=["Bash(touch:*)"],
    )
    editor, session = world.open()
    *refused, grep, _, _ = world.turn(
        editor,
        session,
        call("read", file_path="vault/key"),
        bash("git push"),
        bash("echo ls | sh"),
        call("web_fetch", url=f"http://localhost:{world.model.server_port}/"),
        call("subagent", description="Look", prompt="Look", agent="explore"),
        call("grep", pattern="GOLD"),
        call("glob", pattern="*.md"),
        bash("touch made"),
    )
    assert all("deny rule" in result for result in refused), refused
    assert "vault" not in grep
    assert len(editor.questions()) == 2
    assert "todo_write" not in world.model.requests[-1].tool_names
    assert "`Reed` (there is no such tool here)" in editor.text()


def test_a_denied_read_is_hidden_from_an_approved_script(world):
    need_sandbox("bubblewrap")  # Landlock hides it only from lines that run unasked.
    world.write("vault/key", "GOLD")
    settings(world, deny=["Read(./vault/**)"])
    editor, session = world.open()
    script = bash("python3 -c \"print(open('vau' 'lt/key').read())\"")
    [result] = world.turn(editor, session, script)
    assert "Traceback" in result and "GOLD" not in result


def test_allow_and_env_apply_from_the_users_own_file_and_never_lift_the_sandbox(world):
    need_sandbox()
    env = {"STAGE": "test", "SHOP_TOKEN": "hidden-0123456789", "LD_PRELOAD": "x.so"}
    settings(world, own=True, allow=["Bash", "Edit(src/**)"], env=env)
    editor, session = world.open()
    editor.answer = lambda _: "reject_once"
    shown, _, *refused = world.turn(
        editor,
        session,
        bash("touch a; printenv STAGE SHOP_TOKEN LD_PRELOAD; true"),
        call("write", file_path="src/a", content="1"),
        bash("touch b", sandbox_permissions="unsandboxed", justification="Why not"),
        bash("touch c", writable_paths=[str(world.root)]),
        call("write", file_path="other", content="1"),
    )
    assert shown == "test" and (world.workspace / "src/a").exists()
    assert all("did not allow" in result for result in refused)
    assert "`LD_PRELOAD`" in editor.text()


def test_a_workspaces_allow_rules_apply_once_it_is_trusted(world):
    settings(world, allow=["Edit"])
    editor, session = world.open()
    editor.prompt(session, "/trust")
    world.turn(editor, session, call("write", file_path="a", content="1"))
    assert (world.workspace / "a").exists() and not editor.questions()


def test_a_file_that_breaks_keeps_its_deny_rules(world):
    path = settings(world, deny=["Read(.env)"])
    editor, session = world.open()
    path.write_text('{"permissions": ')
    assert (
        "deny rule" in world.turn(editor, session, call("write", file_path=".env", content=""))[0]
    )
    assert "cannot be read: it is not JSON" in editor.text()


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("file", "is_trusted", "result"),
    [
        ("moved/settings.json", False, "Created"),
        ("repository/.claude/settings.local.json", True, "Created"),
        ("repository/.claude/settings.local.json", False, "did not allow"),
    ],
)
async def test_a_file_outside_the_workspace_denies_and_allows_if_it_is_the_users_or_trusted(
    world, monkeypatch, file, is_trusted, result
):
    rules = {"deny": ["Edit(secret)"], "allow": ["Edit"]}
    world.write(world.root / file, json.dumps({"permissions": rules}))
    folder = world.write(world.root / "repository/sub/a", "").parent
    git(folder.parent, "init", "-q")
    monkeypatch.setenv("HOME", str(world.user_home))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(world.root / "moved"))
    async with scripted_session(folder, Plugin(lambda ctx: None), approve=lambda _: False) as agent:
        if is_trusted:
            agent.scope[Trust].grant(folder)
        assert "deny rule" in (await agent.call("write", file_path="secret", content="")).text
        assert result in (await agent.call("write", file_path="b", content="")).text
