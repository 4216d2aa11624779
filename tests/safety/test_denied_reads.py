"""Rules on reads hold in every sandbox and in a copy, and do not break git."""

import pytest

from harness import call, need_sandbox, say
from harness.git import git

SECRET = "the private words"


@pytest.fixture
def project(world):
    world.write(".env.example", "KEY=\n")
    world.write(".gitignore", ".env\n.env.local\n")
    world.write("vault/key", f"KEY={SECRET}\n")
    world.write("a", "one\n")
    git(world.workspace, "init", "-q")
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", "First")
    for name in (".env", ".env.local"):
        world.write(name, f"KEY={SECRET}\n")
    world.write(world.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")


def test_git_works_though_a_rule_matches_files_that_it_tracks(world, project, begin):
    need_sandbox("bubblewrap")
    world.configure('[permissions]\ndeny.reads = [".env", ".env.*", "vault"]')
    world.write("a", "two\n")
    thread = begin("auto")
    assert thread.bash("git status --short") == " M a"
    line = "git diff --stat && git stash -q && git stash pop -q && git commit -qam Second"
    assert "Exit status" not in thread.bash(line)
    assert git(world.workspace, "show", "--name-only", "--format=").split() == ["a"]
    for line in ("git status; grep -r KEY .", "sh -c 'cat .e* v*/*'", "git status; cat .e*"):
        assert SECRET not in thread.bash(line)


def test_entering_a_name_in_the_index_does_not_lay_the_file_open(world, project, begin):
    need_sandbox("bubblewrap")
    world.configure('[permissions]\ndeny.reads = [".env", ".env.local"]')
    world.write("enter.sh", "git update-index --add --cacheinfo 100644,$(git rev-parse :a),.env")
    thread = begin("auto")
    assert thread.bash("sh enter.sh") == "(No output.)"
    assert SECRET not in thread.bash("git diff; cat .e*")


def test_under_landlock_a_command_that_could_read_a_denied_file_asks(world, project, begin):
    need_sandbox("landlock")
    world.configure(
        '[permissions]\ndeny.reads = [".env*", "vault"]\n[sandbox]\nprovider = "landlock"'
    )
    thread = begin("auto")
    assert SECRET not in thread.bash("grep -r KEY .")
    assert not thread.asked
    assert "did not allow" in thread.bash("mkdir -p out; grep -r KEY .")
    assert "cannot hide" in thread.note
    assert thread.always is None


def test_an_absolute_rule_holds_in_an_isolated_copy(world, project, begin):
    need_sandbox("bubblewrap")
    world.configure(f'[permissions]\ndeny.reads = ["{world.workspace}/vault", ".env*"]')
    thread = begin("auto")
    world.model.script(
        call("subagent", description="Look", prompt="Look", isolation="worktree"),
        call("read", file_path="vault/key"),
        call("grep", pattern="KEY"),
        call("bash", command="touch b; grep -r KEY .; cat a"),
        *[say("Ok")] * 2,
    )
    thread.editor.prompt(thread.id, "Go")
    results = world.model.requests[-2].results
    assert "deny rule" in results[0]
    assert results[2] == "one"
    assert not any(SECRET in request.text for request in world.model.requests)


@pytest.mark.parametrize("rule", ["conf/prod.yml", "conf", "conf/*.example"])
@pytest.mark.parametrize("flag", ["--no-assume-unchanged", "--assume-unchanged"])
def test_a_tracked_files_unstaged_text_is_neither_shown_nor_lost(world, project, begin, rule, flag):
    need_sandbox("bubblewrap")
    name = "conf/prod.example" if "*" in rule else "conf/prod.yml"
    world.write(name, "key: placeholder\n")
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", "Second")
    git(world.workspace, "update-index", flag, name)
    world.configure(f'[permissions]\ndeny.reads = ["{rule}"]')
    thread = begin("auto")
    assert "placeholder" in thread.bash("git grep key")
    file = world.write(name, f"key: {SECRET}\n")
    world.write("a", "two\n")
    reads = ("git diff", "git grep key", "git --version; cat conf/*", "sh -c 'cat conf/*'")
    for line in (*reads, "git stash; git stash show -p; git stash pop", "git commit -am Third"):
        assert SECRET not in thread.bash(line)
    thread.bash("git commit -m Fourth a")
    assert git(world.workspace, "show", "HEAD:a").strip() == "two"
    assert git(world.workspace, "show", f"HEAD:{name}").strip() == "key: placeholder"
    assert SECRET in file.read_text()


def test_a_tracked_link_does_not_lay_its_target_open(world, project, begin):
    need_sandbox("bubblewrap")
    (world.workspace / "keys").symlink_to(".env")
    git(world.workspace, "add", "keys")
    world.configure('[permissions]\ndeny.reads = ["keys"]')
    assert SECRET not in begin("auto").bash("git status; cat k*")


def test_line_endings_alone_are_no_change_to_a_tracked_file(world, project, begin):
    need_sandbox("bubblewrap")
    (world.workspace / ".env.example").write_bytes(b"KEY=\r\n")
    world.configure('[permissions]\ndeny.reads = [".env.*"]')
    assert "KEY=" in begin("auto").bash("sh -c 'cat .e*'")
