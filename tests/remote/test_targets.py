"""Whole turns on a target, through the real process."""

import os
import re
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from harness import AgentError, call, need, say, wait_for

BUGGY = "def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n"
CHECK = f"{sys.executable} -Bc 'import stats; assert stats.mean([2, 4]) == 3'"


def shim(world, name, script):
    world.write(world.root / "bin" / name, f"#!/bin/bash\n{script}\n").chmod(0o755)
    world.env["PATH"] = f"{world.root / 'bin'}{os.pathsep}{world.env['PATH']}"


def dialog(question):
    return "\n".join(
        c["content"]["text"] for c in question["toolCall"]["content"] if "content" in c
    )


def ssh_clients(editor):
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in editor.family()}
    return [pid for pid, name in names.items() if name == "ssh\n"]


@pytest.mark.interop
def test_a_bug_is_fixed_over_ssh_with_one_round_trip_for_each_read(world, target, sshd):
    far, sent = target(sshd), world.root / "sent"
    shim(world, "ssh", f"exec {need('ssh')} \"$@\" < <(tee -a '{sent}' 2>&-)")
    for name in ("stats.py", "a.txt", "b.txt"):
        world.write(far / name, BUGGY)
    world.write("stats.py", "the editor's own file")
    trips = []

    def counting(reply):
        def answer(_):
            # Each line that is sent is a question or a new shell. A reply comes for each.
            trips.append(
                len(re.findall(rb"(?m)^(DSH_ACP_\w+ \w+ (?!forget)|nl=)", sent.read_bytes()))
            )
            return reply

        return answer

    editor = world.start(buffers={str(world.workspace / "stats.py"): "unsaved, and not there"})
    editor.initialize()
    session = editor.new_session()
    world.model.script(
        call("bash", command=CHECK),
        call("grep", pattern=r"def \w+", include="*.py"),
        counting(call("read", file_path="stats.py")),
        counting(call("read", file_path=str(far / "a.txt"))),
        counting(call("read", file_path=str(world.workspace / "b.txt"))),
        counting(
            call("edit", file_path="stats.py", old_string="(len(xs) + 1)", new_string="len(xs)")
        ),
        call(
            "bash", command=f"{CHECK} && echo $ON_THE_BOX $SSH_CONNECTION; env | grep -c DEEPSEEK"
        ),
        say("Fixed."),
    )
    assert editor.prompt(session, "Fix mean") == "end_turn"
    failing, found, *reads, _, passing = world.model.requests[-1].results
    assert "AssertionError" in failing and "Welcome" not in failing
    assert found == "stats.py:1:def mean(xs):"
    assert all("len(xs) + 1" in text for text in reads)
    assert re.match(r"yes 127\.0\.0\.1 .*\n0\n", passing)
    assert [after - before for before, after in pairwise(trips)] == [1, 1, 1]
    assert (far / "stats.py").read_text() == BUGGY.replace("(len(xs) + 1)", "len(xs)")
    assert (world.workspace / "stats.py").read_text() == "the editor's own file"
    assert not editor.calls("fs/read_text_file") and not editor.calls("fs/write_text_file")
    links = [place["path"] for card in editor.cards() for place in card.get("locations", ())]
    assert links == [str(world.workspace / n) for n in ("stats.py", "a.txt", "b.txt", "stats.py")]
    assert "`box` (`ssh box`), with no sandbox" in dialog(editor.questions()[0])
    assert sorted(os.listdir(far)) == ["a.txt", "b.txt", "stats.py"]


@pytest.mark.interop
def test_stop_a_time_limit_a_drop_and_a_crash_end_the_remote_tree(world, target, sshd, sleeper):
    far, (command, count) = target(sshd), sleeper
    editor, session = world.open()

    def begin():
        world.model.script(call("bash", command=f"echo begun; {command}"))
        turn = editor.start_prompt(session, "Go")
        assert wait_for(lambda: count() == 2)
        return turn

    turn = begin()
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled" and wait_for(lambda: count() == 0)
    [late] = world.turn(editor, session, call("bash", command=command, timeoutMs=700))
    assert "Stopped after" in late and wait_for(lambda: count() == 0)

    turn = begin()
    world.model.script(call("write", file_path="again", content="back"), say("Done."))
    os.kill(min(ssh_clients(editor)), signal.SIGKILL)
    assert turn.result(20)["stopReason"] == "end_turn" and wait_for(lambda: count() == 0)
    dropped = world.model.requests[-1].results[-2]
    assert dropped.startswith("begun\n(The command may have run, in part or in full.")
    assert "The connection to the target `box` failed" in dropped
    assert (far / "again").read_text() == "back"

    begin()
    editor.crash()
    assert wait_for(lambda: count() == 0)


@pytest.mark.interop
def test_the_users_shared_connection_is_joined_and_outlives_the_session(world, target, sshd):
    target(sshd)
    ssh = ["ssh", *sshd["options"], "box"]
    asking = [*ssh, "-M", "echo $SSH_CONNECTION; cat"]
    with subprocess.Popen(asking, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        theirs = next(line for line in own.stdout if "127.0.0.1" in line).strip()
        editor, session = world.open()
        assert world.turn(editor, session, call("bash", command="echo $SSH_CONNECTION")) == [theirs]
        editor.request("session/close", sessionId=session)
        assert subprocess.run([*ssh, "-O", "check"]).returncode == 0


def test_a_connection_cut_during_a_write_leaves_the_file_whole(world, target):
    # This route passes on only so many bytes.
    far = target({"prefix": ["bash", "-c", 'exec "$@" < <(stdbuf -o0 head -c 100000 2>&-)', "-"]})
    world.write(far / "notes", "old")
    editor, session = world.open("--mode", "auto")
    read = call("read", file_path="notes")
    _, cut, again = world.turn(
        editor, session, read, call("write", file_path="notes", content="new\n" * 50_000), read
    )
    assert "The connection to the target `box` failed" in cut
    assert again == "1\told" and os.listdir(far) == ["notes"]


def test_no_mode_claims_a_sandbox_and_saved_output_stays_here(world, target, prefix, sleeper):
    far = target(prefix)
    world.write(world.root / "outside", "private")
    (far / "link").symlink_to(world.root / "outside")
    editor, session = world.open("--mode", "auto")
    _, long = world.turn(
        editor,
        session,
        call("write", file_path="a", content="x"),
        call("bash", command="seq 20000"),
    )
    [question] = editor.questions()
    assert "on the target `box`" in dialog(question) and "with no sandbox" in dialog(question)
    assert "cannot be undone" in dialog(question)
    assert {option["kind"] for option in question["options"]} == {"allow_once", "reject_once"}
    told = world.model.requests[0].text
    assert "Commands have no sandbox" in told and f"{far} is the workspace" in told
    saved = re.search(r"whole output is in (.*)\]", long)[1]
    assert world.turn(
        editor,
        session,
        call("read", file_path=saved, offset=20000),
        call("grep", pattern="^12345$", path=saved),
    ) == ["20000\t20000", f"{saved}:12345:12345"]

    command, count = sleeper
    world.turn(editor, session, call("bash", command=command, run_in_background=True))
    assert wait_for(lambda: count() == 2)
    editor.answer = lambda _: "reject_once"
    editor.choose(session, "mode", "read-only")
    assert wait_for(lambda: count() == 0)
    refused = world.turn(
        editor,
        session,
        call("write", file_path="b", content="x"),
        call("bash", command="touch b"),
        call("read", file_path="link"),
    )
    assert "Refused" in refused[0] and all("did not allow" in text for text in refused[1:])
    assert sorted(os.listdir(far)) == ["a", "link"] and not os.listdir(world.workspace)


def test_jobs_subagents_language_servers_and_the_lasting_shell_follow(world, target, with_ripgrep):
    far = target(with_ripgrep)
    world.configure('[lsp.python]\ncommand = ["ty", "server"]\nextensions = [".py"]')
    world.write(far / "stats.py", BUGGY)
    world.write(far / "use.py", "from stats import mean\n")
    editor, session = world.open("--mode", "full-access")
    [place] = world.turn(
        editor, session, call("lsp", operation="definition", file_path="use.py", character=20)
    )
    assert place == "stats.py:1:5: def mean(xs):"
    world.model.script(
        call("subagent", description="Look", prompt="Look"),
        call("bash", command="echo $ON_THE_BOX >child"),
        say("Looked."),
    )
    editor.prompt(session, "Go")
    world.turn(
        editor, session, call("bash", command="echo $ON_THE_BOX >job", run_in_background=True)
    )
    assert wait_for(lambda: (far / "job").exists() and (far / "job").read_text() == "yes\n")
    assert (far / "child").read_text() == "yes\n"

    editor, session = world.open("--mode", "full-access", "--preset", "minimal")
    commands = ("mkdir in; cd in; kept=$ON_THE_BOX", 'echo "$kept $PWD"')
    results = world.turn(editor, session, *(call("bash", command=line) for line in commands))
    assert results == ["(No output.)", f"yes {far}/in"]


def test_docker_and_kubectl_get_the_documented_arguments(world, target):
    target({"docker": "dev", "options": ["-u", "me"]})
    target({"kubectl": "deploy/api", "options": ["-n", "ci"]}, "pod", move=False)
    for program in ("docker", "kubectl"):
        shim(world, program, 'echo "${0##*/} ${*:1:$#-2}" >&2; exit 1')
    pod = world.write(world.root / "pod.toml", 'target = "pod"')
    for flags, expected in (
        ((), "docker exec -i -u me dev sh"),
        (("--patch", str(pod)), "kubectl exec -i -q -n ci deploy/api -- sh"),
    ):
        [result] = world.turn(*world.open(*flags), call("read", file_path="a"))
        assert result.endswith(f"the next call tries again. {expected}")


def test_only_a_trusted_workspace_sets_a_target_and_a_wrong_one_is_refused(world):
    config = 'target = "box"\n[targets.box]\nprefix = ["~/env", "ON_THE_BOX=yes"]\n'
    (world.user_home / "env").symlink_to("/usr/bin/env")
    world.write(".dsh/config.toml", config)
    editor, session = world.open()
    where = call("bash", command="echo ${ON_THE_BOX:-no}")
    assert world.turn(editor, session, where) == ["no"]
    editor.prompt(session, "/trust")
    assert world.turn(editor, session, where) == ["yes"]

    (world.workspace / ".dsh/config.toml").unlink()
    for wrong, advice in (
        (config.replace('"box"', '"bx"'), "Did you mean `box`"),
        (f'{config}ssh = "box"', "exactly one of"),
        (f'{config}path = "~/app"', "begin with a slash"),
    ):
        (world.home / "config.toml").write_text(wrong)
        with pytest.raises(AgentError, match=advice):
            editor.new_session()


@pytest.mark.interop
def test_the_closing_line_knows_a_pipes_statuses_over_ssh(world, target, sshd):
    target(sshd)
    write = call("write", file_path="check.sh", content="exit 3\n")
    editor, session = world.open()
    world.turn(editor, session, write, call("bash", command="sh check.sh | tail -1"))
    assert editor.footnotes() == ["✗ 1 file edited. `sh check.sh` failed after the last edit."]
