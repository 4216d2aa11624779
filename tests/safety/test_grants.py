""" "Always" grants what its label says, and no more."""

import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dsh_plugins.safety.policy.programs import only_reads, prefix
from dsh_plugins.safety.policy.syntax import pipeline
from harness import need_sandbox


def test_a_command_grant_matches_whole_words_in_each_segment(world, begin):
    need_sandbox()
    thread = begin()
    thread.bash("git add -n .", "allow_always")
    assert thread.always == "Always allow `git add` with any arguments, in this workspace"
    assert "`git add` with any arguments, in this workspace" in thread.note
    thread.bash("ruff --version", "allow_always")
    for command in ("git add 'a b'", "ruff --version | grep ruff", "git add | ruff --help"):
        assert not thread.asks(command), command
    for command in (
        *("git add && touch x", "git add $(touch x)", "git add\ntouch x", "git add > x"),
        *("git add `touch x`", "A=1 git add", "git add &", "git add *", "git add 'open"),
    ):
        assert thread.asks(command), command
        assert thread.always is None
    for command in ("git addx", "git add | tee x", "./git add", "git -c a=b add", "cat ../x"):
        assert thread.asks(command), command
    assert thread.asks("git add", reach="network")
    assert thread.asks("git add", workdir="..")
    assert not (world.workspace / "x").exists()


@pytest.mark.interop
def test_interpreters_get_exact_grants_that_last_per_workspace_until_revoked(world, begin):
    need_sandbox()
    world.write("sub/a.py", "")
    first = begin()
    first.bash("python a.py", "allow_always")
    assert first.always == "Always allow exactly `python a.py`, in this workspace"
    first.bash("true", "allow_always", reach="network")
    assert first.always == "Always allow exactly `true` with the network, in this workspace"
    first.write("one", "allow_always")
    assert first.always == "Always allow workspace edits, for this session"
    assert first.write("two") == "Created two."
    assert "did not allow" in first.write(".dsh/config.toml")
    assert sorted(path.name for path in world.workspace.iterdir()) == ["one", "sub", "two"]

    first.editor.crash()
    second = begin()
    assert not second.asks("python 'a.py'")
    assert not second.asks("true", reach="network")
    assert second.asks("true", reach="unsandboxed")
    assert second.asks("python a.py more")
    assert second.asks("python -c pass")
    assert second.asks("python a.py", workdir="sub")
    assert "did not allow" in second.write("three")
    assert begin(editor=second.editor, cwd=str(world.workspace / "sub")).asks("python a.py")

    first.editor = second.editor
    first.editor.reopen(first.id, "session/resume")
    assert first.write("three") == "Created three."
    assert "1. exactly `python a.py`" in first.type("/permissions")
    assert "with a number" in first.type("/permissions revoke 9")
    assert "python" not in first.type("/permissions revoke 1")
    assert second.asks("python a.py")
    assert "Nothing is always allowed" in first.type("/permissions revoke all")
    assert "did not allow" in first.write("four")


@pytest.mark.parametrize(
    "line",
    ["find . -delete", "find . -exec x ;", "sort -uo x", "git diff --output=x", "rg --pre x y"],
)
def test_a_reader_with_a_flag_that_writes_or_runs_is_neither_harmless_nor_a_prefix(line):
    assert not only_reads(tuple(line.split()))
    assert prefix(tuple(line.split())) in (None, ("git", "diff"))


PIECES = [*"ab1 '\"\\$#;&|<>(){}*~=!-,`\n\té", " ", " ", "a", "''", '"a b"', " | p "]


@settings(max_examples=600)
@example(["\\ ", "a"])
@example(['"a"', "#", ";p"])
@given(st.lists(st.sampled_from(PIECES), max_size=7))
def test_what_is_understood_is_what_bash_runs(pieces):
    line = "p " + "".join(pieces)
    if (segments := pipeline(line)) and all(words[0] == "p" for words in segments):
        show = "p() { cat; printf '%s\\0' p \"$@\"; }\n"
        ran = subprocess.run(["bash", "-c", show + line], input=b"", capture_output=True)
        assert ran.stdout.decode().split("\0")[:-1] == [word for s in segments for word in s]
