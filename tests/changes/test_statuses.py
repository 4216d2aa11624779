"""The status of each command in a line, against real bash."""

import os
import subprocess

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_plugins.tools.shell.statuses import Statuses

BASH = os.environ.get("BASH_UNDER_TEST", "bash")


def bash(script):
    done = subprocess.run(
        [BASH, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=10
    )
    return done.stdout, done.returncode


def watched(line):
    """The output, the status, and each command's. The output arrives a byte at a time."""
    statuses = Statuses(line)
    output, status = bash(statuses.script())

    async def pieces():
        for byte in output:
            yield bytes([byte])

    async def cleaned():
        return b"".join([piece async for piece in statuses.without_reports(pieces())])

    shown = anyio.run(cleaned)
    return shown, status, [(each.command, each.status) for each in statuses.exits(status)]


@pytest.mark.parametrize(
    ("line", "exits"),
    [
        ("false 2>&1 | tail -5", [("false", 1), ("tail -5", 0)]),
        ("cd / && false | cat; true", [("cd /", 0), ("false", 1), ("cat", 0), ("true", 0)]),
        ("false && true | cat", [("false", 1)]),
        ("false || true", [("false", 1), ("true", 0)]),
        ("set -e; false; true", [("set -e", 0), ("false", 1)]),
        ("false; exit 0; true | cat", [("false", 1), ("exit 0", 0)]),
        ("cat <<EOF | grep y\nx\nEOF\ntrue", [("cat", 0), ("grep y", 1), ("true", 0)]),
        ("IFS=1; false | cat", [("IFS=1", 0), ("false", 1), ("cat", 0)]),
        ("(false) | cat", []),
        ("eval false | cat", []),
    ],
)
def test_each_command_has_its_own_status(line, exits):
    assert watched(line)[2] == exits


@pytest.mark.parametrize(
    "line",
    [
        "echo one two; echo $_",
        "false | true; echo ${PIPESTATUS[*]} $?",
        "set -x; echo a | cat >/dev/null; set +x",
        "set -x; false; true",
        "true\nno-such-program | cat",
        "printf '\\036'; printf 'a\\036b' | cat",
        "set -u; echo $# | cat",
        "IFS=$'\\n'; echo a | cat; echo b",
        "IFS=; echo a | cat; echo b",
        "sh -c 'exit 3' | cat && sh -c 'exit 4'",
    ],
)
def test_the_line_does_what_it_would_have_done(line):
    ours, theirs = watched(line), bash(line)
    assert (sorted(ours[0].split(b"\n")), ours[1]) == (sorted(theirs[0].split(b"\n")), theirs[1])


def test_the_last_command_still_takes_the_shells_own_process():
    line = "echo $$; sh -c 'echo $$'"
    assert len(set(watched(line)[0].split())) == len(set(bash(line)[0].split()))


@settings(max_examples=40)
@given(
    st.sampled_from(["", "set -e; ", "set -o pipefail; "]),
    st.lists(
        st.tuples(st.sampled_from(["|", ";", "&&", "||", "\n"]), st.integers(0, 1)),
        min_size=2,
        max_size=6,
    ),
)
def test_what_is_recorded_is_what_ran(opening, parts):
    commands = [f"sh -c 'echo {n} >&2; exit {code}'" for n, (_, code) in enumerate(parts)]
    joined = (
        f" {operator} {command}"
        for (operator, _), command in zip(parts[1:], commands[1:], strict=True)
    )
    output, _, exits = watched(opening + commands[0] + "".join(joined))
    ran = [(commands[n], parts[n][1]) for n in sorted(map(int, output.split()))]
    assert [each for each in exits if each[0].startswith("sh")] in (ran, [])
