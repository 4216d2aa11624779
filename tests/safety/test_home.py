"""The user's home is closed to commands, and `~` is a private one."""

import os
import re

import pytest

from dsh_acp.lib import home
from dsh_plugins.safety.sandbox.private_home import PrivateHome
from harness import call, need_sandbox
from harness.git import git

SECRET = "the private words"
PLANTED = (
    *(".bashrc", ".gem/credentials", ".terraform.d/credentials.tfrc.json", ".claude.json"),
    *(".cache/huggingface/token", ".config/rclone/rclone.conf", ".config/zed/settings.json"),
    *(".gemini/oauth_creds.json", ".local/share/opencode/auth.json", ".aws/credentials"),
    *(".local/share/fish/fish_history", ".cargo/credentials.toml", ".pulumi/credentials.json"),
    *("Documents/diary", "code/other/.env"),
)


@pytest.fixture(autouse=True)
def project_in_the_home(world):
    world.workspace = world.user_home / "code/my project"
    world.workspace.mkdir(parents=True)


def plant(world):
    for name in PLANTED:
        world.write(world.user_home / name, f"{name}: {SECRET}\n")


@pytest.mark.parametrize("mode", ["auto", "read-only"])
def test_a_script_reads_toolchain_configs_and_nothing_else_of_the_home(world, sandboxed, mode):
    plant(world)
    world.write(world.user_home / "dotfiles/npmrc", "registry=own\n")
    (world.user_home / ".npmrc").symlink_to("dotfiles/npmrc")
    for tool in (".pulumi", ".cargo"):
        world.write(world.user_home / tool / "bin/tool", "#!/bin/sh\necho ran").chmod(0o755)
        world.env["PATH"] += f"{os.pathsep}{world.user_home / tool}/bin"
    reads = (f"cat ~/{name} {world.user_home}/{name}" for name in (*PLANTED, ".npmrc"))
    world.write("look.sh", "\n".join([*reads, "tool"]))
    thread = sandboxed(mode)
    result = thread.bash("sh look.sh 2>/dev/null")
    assert result == "registry=own\nregistry=own\nran"
    assert not thread.asked


def test_another_folder_takes_one_question_for_the_workspace(world, sandboxed):
    plant(world)
    thread = sandboxed()
    assert SECRET not in thread.bash("cat ~/Documents/diary")
    assert thread.bash("find ~/Documents -type f", "allow_always").endswith("Documents/diary")
    assert f"reading `{world.user_home}/Documents`, in this workspace" in thread.note
    world.write("look.sh", "cat ~/Documents/diary ~/.bashrc; touch ~/Documents/new")
    later = type(thread)(world, thread.editor, thread.editor.new_session())
    later.mode("auto")
    assert later.bash("sh look.sh").count(SECRET) == 1
    assert not later.asked
    assert not (world.user_home / "Documents/new").exists()


@pytest.mark.parametrize("name", [".SSH/id", ".ssh/id", ".config", ""])
def test_a_key_store_or_a_folder_of_many_programs_gets_no_always(world, begin, name):
    plant(world)
    thread = begin("auto")
    thread.bash("true", readable_paths=[f"~/{name}"])
    assert thread.always is None


def test_a_write_under_the_tilde_is_named_with_the_way_to_ask(world, sandboxed):
    notes, thread = world.user_home / "notes", sandboxed()
    result = thread.bash("echo hi > ~/notes")
    assert f'`writable_paths: ["{notes}"]`' in result
    assert not notes.exists()
    private = re.search("private home, `(.*?)`", result)[1]
    assert "hi" in thread.read(f"{private}/notes")
    assert (
        thread.bash("echo real > ~/notes", "allow_once", writable_paths=["~/notes"])
        == "(No output.)"
    )
    assert notes.read_text() == "real\n"


def test_a_tool_that_no_table_names_keeps_its_files_and_hears_of_its_hidden_config(
    world, sandboxed
):
    world.write(world.user_home / ".config/rare/config", "the user's\n")
    script = (
        "#!/bin/sh -e\nmkdir -p ~/.rare ~/.cache/rare\n"
        "echo x >> ~/.rare/runs; wc -l < ~/.rare/runs\n"
        "echo 42 > ~/.cache/rare/dep; ln -sf ~/.cache/rare/dep dep; cat ~/.config/rare/* 2>&- || :"
    )
    world.write("rare", script).chmod(0o755)
    thread = sandboxed()
    first = thread.bash("./rare")
    assert "`~/.rare` changed only there" in first
    assert f'`readable_paths: ["{world.user_home}/.config/rare"]`' in first
    assert thread.bash("./rare", "allow_once", readable_paths=["~/.config/rare"]) == "2\nthe user's"
    assert thread.bash("./rare") == "3"
    assert (world.workspace / "dep").read_text() == "42\n"
    assert sorted(os.listdir(world.user_home)) == [".config", "code"]


def test_removing_something_under_the_tilde_is_not_taken_for_done(world, begin):
    kept = world.write(world.user_home / ".cache/rare/file", "")
    assert "not in the user's own home" in begin("auto").bash("rm -rf ~/.cache/rare")
    assert kept.exists()


def test_a_command_cannot_leave_the_users_config_shadowed(world, begin):
    world.write(world.user_home / ".npmrc", "the user's")
    thread = begin("auto")
    thread.bash("sh -c 'echo own > ~/new; mv ~/new ~/.npmrc'")
    assert thread.bash("sh -c 'cat ~/.npmrc'").startswith("the user's")


def test_always_lets_commands_write_in_a_folder_that_stays_outside(world, sandboxed):
    cache = world.write(world.user_home / ".rare/file", "").parent
    thread = sandboxed()
    thread.bash("sh -c 'touch ~/.rare/a'", "allow_always", writable_paths=["~/.rare"])
    thread.bash("sh -c 'touch ~/.rare/b'")
    assert sorted(os.listdir(cache)) == ["a", "b", "file"]
    assert not thread.asked
    assert "did not allow" in thread.write(cache / "c")
    assert f"commands to write in `{cache}`" in thread.type("/permissions")
    thread.type("/permissions revoke all")
    thread.bash("sh -c 'mkdir -p ~/.rare; touch ~/.rare/d'")
    assert not (cache / "d").exists()


@pytest.mark.parametrize("name", ["~/.bashrc", "~/.local/bin", "~/.cache", "~", ".."])
def test_what_runs_later_or_holds_much_cannot_be_made_writable_for_good(begin, name):
    thread = begin("auto")
    thread.bash("make", writable_paths=[os.path.join(name, "")])
    assert thread.always is None


def test_the_home_as_a_workspace_keeps_its_settings_closed(world, sandboxed):
    plant(world)
    world.write(world.user_home / "bin/tool", "kept")
    script = "cat .bashrc .claude.json .config/zed/* Documents/diary\n"
    script += "echo x >> .bashrc; touch .config/new Documents/new"
    world.write(world.user_home / "Documents/look.sh", script)
    thread = sandboxed(cwd=str(world.user_home))
    # The question is whether to run it although a whole home is not copied for undo.
    assert thread.bash("sh Documents/look.sh", "allow_once").count(SECRET) == 1
    assert (world.user_home / "Documents/new").exists()
    assert not (world.user_home / ".config/new").exists()
    assert (world.user_home / ".bashrc").read_text().count("\n") == 1
    for name in (".zshenv", ".config/any/program", "bin/new"):
        assert "did not allow" in thread.write(name)
    assert "did not allow" in thread.read(".claude.json")
    assert ".bashrc" not in thread.do(call("grep", pattern="private", path="."), "allow_once")
    thread.bash("sh -c 'echo x > .zshenv; echo x > bin/tool'")
    assert not (world.user_home / ".zshenv").exists()
    assert (world.user_home / "bin/tool").read_text() == "kept"


@pytest.mark.parametrize("folder", [".config/fish", "dotfiles"])
def test_a_start_up_file_is_protected_in_whatever_workspace_holds_it(world, begin, folder):
    need_sandbox("bubblewrap")
    file = world.write(world.user_home / folder / "config.fish", "kept")
    if folder == "dotfiles":
        (world.user_home / ".zshrc").symlink_to(file)
    thread = begin("auto", cwd=str(file.parent))
    thread.read(file)
    assert "did not allow" in thread.write(file)
    thread.bash("sh -c 'echo x > config.fish; echo x > notes'")
    assert file.read_text() == "kept"
    assert (file.parent / "notes").exists()


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_git_does_not_take_a_hidden_worktree_for_deleted(world, sandboxed, mode):
    git(world.workspace, "init", "-q")
    git(world.workspace, "commit", "-qm", "First", "--allow-empty")
    git(world.workspace, "worktree", "add", "-q", "../side")
    listing = sandboxed(mode).bash("git worktree list")
    assert "[side]" in listing
    assert "prunable" not in listing


def test_a_subfolder_of_a_repository_can_read_the_rest_of_it(world, sandboxed):
    git(world.workspace, "init", "-q")
    world.write("shared.json", "shared")
    world.write("app/build.sh", "cat ../shared.json")
    assert sandboxed(cwd=str(world.workspace / "app")).bash("sh build.sh") == "shared"


@pytest.mark.parametrize(
    "line", ["find -L . -name '*.py'", "cat */*.py", 'test -d "$DATA" && echo there']
)
def test_a_line_that_runs_unasked_says_what_it_did_not_see(world, sandboxed, line):
    outside = world.write(world.root / "outside/a.py", "").parent
    (world.workspace / "linked").symlink_to(outside)
    world.env["DATA"] = str(outside)
    thread = sandboxed("ask")
    assert f'`readable_paths: ["{outside}' in thread.bash(line)
    assert "sandbox" not in thread.bash(line, "allow_once", readable_paths=[str(outside)])


def test_a_link_that_a_command_plants_on_the_path_shows_nothing(world, begin):
    diary = world.write(world.user_home / ".diary/entry", SECRET)
    diary.chmod(0o755)
    (world.workspace / "bin").mkdir()
    (world.workspace / "bin/link").symlink_to(diary)
    world.env["PATH"] += f"{os.pathsep}{world.workspace}/bin"
    assert SECRET not in begin("auto").bash("sh -c 'cat bin/link'")


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_git_has_the_identity_that_the_user_has_for_that_folder(world, sandboxed, mode):
    config = '[user]\nname = Private\n[includeIf "gitdir:~/code/"]\npath = .gitconfig-work\n'
    world.write(world.user_home / ".gitconfig", config)
    world.write(world.user_home / ".gitconfig-work", "[user]\nname = Work\n")
    git(world.workspace, "init", "-q")
    assert sandboxed(mode).bash("git config user.name") == "Work"


def test_variables_that_move_a_tools_folders_are_followed(world, sandboxed):
    world.write(world.user_home / "settings/pip/pip.conf", "the user's\n")
    world.env["XDG_CONFIG_HOME"] = str(world.user_home / "settings")
    world.env["RARE_HOME"] = str(world.user_home / ".rare")
    world.env["LD_LIBRARY_PATH"] = libraries = str(world.user_home / ".missing/lib")
    script = 'cat "$XDG_CONFIG_HOME/pip/pip.conf"; mkdir "$RARE_HOME"; echo "$LD_LIBRARY_PATH"'
    world.write("tool.sh", script)
    assert sandboxed().bash("sh -e tool.sh") == f"the user's\n{libraries}"


@pytest.fixture
def private(world, monkeypatch):
    monkeypatch.setenv("HOME", str(world.user_home))
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "PLAYWRIGHT_BROWSERS_PATH"):
        monkeypatch.delenv(name, raising=False)
    private = PrivateHome(world.home / "homes/one")
    private.make()
    return private


def test_a_link_in_the_private_home_does_not_lead_the_agent_to_write_elsewhere(world, private):
    world.write(world.user_home / ".cache/ms-playwright/browser/file", "")
    (elsewhere := world.root / "elsewhere").mkdir()
    (private.folder / ".cache").symlink_to(elsewhere)
    with private.lending([world.user_home / ".cache/other"]):
        private.furnish([])
    assert not os.listdir(elsewhere)


def test_the_users_downloads_come_and_go_beside_the_private_ones(world, private):
    theirs = world.write(world.user_home / ".cache/ms-playwright/theirs", "")
    ours = world.write(private.folder / ".cache/ms-playwright/ours", "")
    private.furnish([])
    assert sorted(os.listdir(ours.parent)) == ["ours", "theirs"]
    theirs.unlink()
    os.utime(theirs.parent, (0, 0))
    private.furnish([])
    assert os.listdir(ours.parent) == ["ours"]


def test_a_lent_path_is_taken_back_when_its_last_user_ends(world, private):
    theirs = world.write(world.user_home / ".rare/file", "theirs")
    ours = world.write(private.folder / ".rare/file", "ours")
    with private.lending([theirs.parent]):
        with PrivateHome(private.place).lending([theirs.parent]):
            pass
        assert ours.read_text() == "theirs"
    assert ours.read_text() == "ours"


def test_the_homes_of_windows_are_closed_under_wsl(world, private, monkeypatch):
    token = world.write(world.root / "c/Users/me/.tool/token", "")
    monkeypatch.setattr(home, "WINDOWS_USERS", world.root / "c/Users")
    monkeypatch.setattr(home, "windows_homes", lambda: [world.root / "c/Users/me"])
    assert home.is_closed(token, world.workspace)
    assert not home.opens(world.root / "c/Users/me", token)


def link_on_the_path(world, name, script="echo ran"):
    program = world.write(world.user_home / name, f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    (folder := world.user_home / ".local/bin").mkdir(parents=True)
    (folder / "hello").symlink_to(program)
    world.env["PATH"] += f"{os.pathsep}{folder}"


@pytest.mark.parametrize("program", ["hello", "bin/hello"])
@pytest.mark.parametrize("beside", ["README", "lib/functions.sh"])
def test_a_link_on_the_path_does_not_open_a_folder_of_dotfiles(world, begin, program, beside):
    link_on_the_path(world, f".dotfiles/{program}")
    world.write(world.user_home / ".dotfiles" / beside, "")
    world.write(world.user_home / ".dotfiles/tokens", SECRET)
    (world.user_home / ".zshrc").symlink_to(
        world.write(world.user_home / ".dotfiles/zshrc", SECRET)
    )
    world.write("look.sh", f"cat {world.user_home}/.dotfiles/* 2>/dev/null; hello")
    thread = begin("auto")
    result = thread.bash("sh look.sh")
    assert "ran" in result.splitlines()
    assert SECRET not in result
    for name in (".zshrc", ".dotfiles/zshrc", ".dotfiles/tokens"):
        assert "did not allow" in thread.bash(f"cat ~/{name}")


@pytest.mark.parametrize(("beside", "is_shown"), [("README", False), ("lib/part", True)])
def test_a_linked_programs_folder_is_shown_only_with_a_mark(world, begin, beside, is_shown):
    link_on_the_path(world, ".tool/hello", f"cat {world.user_home}/.tool/{beside}")
    world.write(world.user_home / ".tool" / beside, SECRET)
    assert (SECRET in begin("auto").bash("hello")) == is_shown


def test_a_start_up_file_in_a_folder_on_the_path_takes_a_question(world, sandboxed):
    folder = world.user_home / ".dotfiles"
    world.write(folder / "hello", "#!/bin/sh\necho ran").chmod(0o755)
    (world.user_home / ".zshrc").symlink_to(world.write(folder / "zshrc", SECRET))
    world.env["PATH"] += f"{os.pathsep}{folder}"
    thread = sandboxed()
    result = thread.bash(f"sh -c 'hello; cat {folder}/zshrc'")
    assert result.startswith("ran")
    assert SECRET not in result
    assert "did not allow" in thread.bash("cat ~/.zshrc")
    assert SECRET in thread.bash("cat ~/.zshrc", "allow_once")
