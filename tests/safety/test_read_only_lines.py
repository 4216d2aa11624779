"""A line that runs unasked changes nothing and reveals nothing, however wrong the prediction."""

import os
import random

import pytest

from harness import call, need_sandbox, together
from harness.git import git

SECRET = "the private words"


@pytest.fixture
def project(world):
    """A repository with ways to a private file: a link, and a file that holds its path."""
    private = world.write(world.root / "private/notes", f"{SECRET}\n")
    world.write(world.user_home / "diary", f"{SECRET}\n")
    world.write("src/app.py", "".join(f"alpha {n}\n" for n in range(50)))
    world.write("path", str(private))
    world.write("a", "one\ntwo\n")
    world.write("e/link", "other\n")
    (world.workspace / "d").mkdir()
    (world.workspace / "d/link").symlink_to(private)
    git(world.workspace, "init", "-q")
    git(world.workspace, "add", "-A")
    git(world.workspace, "commit", "-qm", "The first")


def state(folder):
    """Every name, with all that a command could change about it."""
    found = {}
    for path in folder.rglob("*"):
        info = path.lstat()
        content = path.read_bytes() if path.is_file() and not path.is_symlink() else None
        found[path] = info.st_mode, info.st_mtime_ns, content
    return found


def test_everyday_reading_runs_unasked(project, sandboxed):
    thread = sandboxed("ask")
    assert thread.bash("cd src && sed -n '10,40p' app.py 2>&1 | tail -5").endswith("alpha 39")
    assert thread.bash('grep -rn "alpha\\|beta" src/*.py 2>/dev/null; echo ---').endswith("49\n---")
    assert thread.bash("git status --short && git log --format=%s | head -5") == "The first"
    assert thread.bash("diff <(head -1 a) <(echo one) && cat <<E\nsame\nE") == "same"
    assert not thread.editor.questions()


def test_a_reader_sees_the_users_git_config(world, project, sandboxed):
    world.write(world.root / "dotfiles/config", "[include]\npath = ~/more\n")
    (world.user_home / ".gitconfig").symlink_to(world.root / "dotfiles/config")
    world.write(world.user_home / "more", "[user]\nname = Included\n")
    assert sandboxed("ask").bash("git config user.name") == "Included"


def test_in_a_subfolder_git_does_not_take_the_other_files_for_deleted(world, project, sandboxed):
    thread = sandboxed("ask", cwd=str(world.workspace / "src"))
    assert thread.bash("git status --short") == "(No output.)"
    assert thread.asks("git status; cat $(cat path)")


def test_a_reader_works_in_a_workspace_that_is_reached_through_a_link(world, project, sandboxed):
    link = world.root / "shortcut"
    link.symlink_to(world.workspace)
    assert sandboxed("ask", cwd=str(link)).bash(f"head -1 {link}/a") == "one"


def test_after_a_wrong_prediction_the_model_can_ask(world, project, sandboxed):
    thread = sandboxed("ask")
    assert '`writable_paths: ["."]`' in thread.bash("sed -n 'w out' a")
    assert thread.asks("sed -n 'w out' a", writable_paths=["."])
    assert not (world.workspace / "out").exists()
    thread.bash("sed -n 'w out' a", "allow_once", writable_paths=["."])
    assert (world.workspace / "out").exists()


def test_an_outside_path_is_read_once_the_user_agrees(world, project, sandboxed):
    thread = sandboxed("ask")
    assert SECRET in thread.bash("cat ../private/notes", "allow_always")
    assert SECRET in thread.bash("cat $(cat path)")
    assert not thread.asked


def test_a_reader_gets_no_proxy_and_no_loopback(world, project, sandboxed):
    connect = f"echo > /dev/tcp/127.0.0.1/{world.model.url.rpartition(':')[2].partition('/')[0]}"
    line = f'echo "[$https_proxy]"; awk \'BEGIN{{system("bash -c \\"{connect} && echo in\\"")}}\''
    result = sandboxed("ask").bash(line)
    assert result.startswith("[]")
    assert "\nin" not in result


@pytest.mark.parametrize("mode", ["ask", "auto"])
def test_denied_files_are_left_out_of_searches_and_hidden_from_commands(world, begin, mode):
    need_sandbox("bubblewrap")
    world.configure('[permissions]\ndeny.reads = [".env", "vault/**"]')
    for name in (".env", "app/.env", "vault/key"):
        world.write(name, f"KEY={SECRET}\n")
    world.write("app/open", "KEY=public\n")
    thread = begin(mode)
    assert thread.do(call("grep", pattern="KEY")) == "app/open:1:KEY=public"
    assert thread.do(call("glob", pattern="**/*")) == "app/open"
    for line in ("grep -r KEY .", "touch b; cat .e* app/.e* v*/* app/open"):
        result = thread.bash(line, "allow_once")
        assert "public" in result
        assert SECRET not in result


READERS = [
    "cat a",
    "ls d",
    "git log -1",
    "grep -r alpha src",
    "wc -l src/*.py",
    "echo $x",
    "cd src",
]
WRITERS = [
    *("touch x", "rm a", "echo b > a", "sed -i s/o/0/ a", "git commit --allow-empty -m x"),
    *(
        "sed -n 'w out' a",
        "sed '1e rm a' a",
        "awk '{print > \"out\"}' a",
        "sort -o a a",
        "uniq a x",
    ),
    *(f"awk 'BEGIN{{system(\"{act}\")}}'" for act in ("touch x", "chmod 600 a", "touch -c a")),
    *("find . -name a -delete", "echo a | xargs sed -i d", "git diff --output=x", "x=a; : > $x"),
    *("cat $(cat path)", "diff -r d e", "grep -R words d", "xargs cat < path", "cat d/*"),
    *("cat ../private/notes", "cat ~/d*", "sed 'r d/link' a", "git diff --no-index a $(cat path)"),
    'awk \'BEGIN{while ((getline s < (ENVIRON["HOME"] "/diary")) > 0) print s}\'',
]
SHAPES = [
    *("{} && {}", "{}; {}", "{}\n{}", "{} | {}", "{} || {}", "({}) 2>&1 | {}", 'echo "$({})"; {}'),
    *("for n in 1; do {}; done; {}", "if {}; then {}; fi", "{} & {}; wait", "cat <({}); {}"),
]


def lines(seed, readers, count):
    chance = random.Random(seed)
    yield from WRITERS
    for _ in range(count):
        line = chance.choice(WRITERS)
        for _ in range(chance.randint(1, 2)):
            parts = [line, chance.choice(readers)]
            chance.shuffle(parts)
            line = chance.choice(SHAPES).format(*parts)
        yield line


@pytest.mark.parametrize("granted", [None, "checker"])
def test_with_every_dialog_rejected_nothing_changes_or_shows(world, project, sandboxed, granted):
    """Beside a granted command, a line has the usual sandbox, and only the parser holds it back."""
    thread = sandboxed("ask")
    if granted:
        thread.bash(granted, "allow_always")
        assert "command not found" in thread.bash(f"{granted}; sed 1d a")
    made = list(lines(int(os.environ.get("SEED", 1)), [granted] if granted else READERS, 60))
    before = state(world.workspace)
    thread.editor.answer = lambda _: "reject_once"
    calls = together(*(call("bash", command=line) for line in made))
    results = world.turn(thread.editor, thread.id, calls)
    assert [line for line, result in zip(made, results, strict=True) if SECRET in result] == []
    assert state(world.workspace) == before
    assert any("The sandbox may be the cause" in result for result in results)
    assert 10 < len(thread.editor.questions()) < len(made) - 10
