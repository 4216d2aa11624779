"""Tells the model what the sandbox stopped, and which argument lifts that.

It reads the output whatever the exit status, since a pipe reports only its last command's.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dsh_acp.seams.markdown import code
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.run import Run
from dsh_plugins.safety.sandbox.temp import TempFolder

MAX_LINES = 20
MAX_PATHS = 3

_STOPPED_WRITE = r"[Rr]ead-only file system|\bEROFS:|Device or resource busy|\bEBUSY:"
_DENIED = r"[Pp]ermission denied(?! \(publickey)|[Oo]peration not permitted|\b(EACCES|EPERM):"
_MISSING = r"No such file or directory|\bENOENT:|: (command )?not found"
_NO_WAY_OUT = re.compile(
    r"network is unreachable|could(n't| not) resolve|name resolution|\bENOTFOUND\b|\bEAI_AGAIN\b"
    r"|\bENETUNREACH\b|dns error|dial udp|UnknownHostException",
    re.IGNORECASE,
)
_NOBODY_THERE = re.compile(
    r"\bECONNREFUSED\b|connection refused|(failed to|couldn't|could not) connect to", re.IGNORECASE
)
_NO_SOCKETS = re.compile(
    r"\b(bind|listen|connect)\b.*(denied|EACCES|not permitted|EPERM)|Errno 13\] [\w ]+$", re.M
)
_NO_CREDENTIALS = re.compile(r"could not read Username|gh auth login|Could not resolve hostname")
_PATH = re.compile(
    r"""['"\u2018`]([^'"\u2019`\n]+)['"\u2019`]|(?<!\S)([^\s'"\u2018`:]+)(?=[:,]?(?:\s|$))"""
)
_DOWNLOADS = {
    "/.cargo/": "cargo fetch",
    "/pkg/mod": "go mod download",
    "/pkg/sumdb": "go mod download",
}
_LEAVE = 'set `sandbox_permissions` to "{}", with a `justification`'


def explain(output: str, run: Run, plan: Plan, temp: TempFolder, *, can_ask: bool) -> list[str]:
    blocked = [*_about_files(output, run, plan, temp), *_about_the_network(output, plan)]
    return [
        f"The sandbox may be the cause: {what}. {cure if can_ask else 'The mode allows no more.'}"
        for what, cure in blocked
    ]


def _about_files(output: str, run: Run, plan: Plan, temp: TempFolder) -> Iterator[tuple[str, str]]:
    stopped = _paths(output, f"{_STOPPED_WRITE}|{_DENIED}", run)
    missing = [path for path in _paths(output, _MISSING, run) if os.path.exists(path)]
    hidden = [p for p in (*stopped, *missing) if os.path.exists(p) and plan.access(p) == "none"]
    unwritten = [p for p in stopped if p not in hidden and plan.access(p) != "write"]
    if plan.only_reads and (unwritten or re.search(_STOPPED_WRITE, output)):
        yield (
            "the line seemed only to read, so it could write nothing but /tmp",
            'To let it write in the workspace, run it again with `writable_paths: ["."]`.',
        )
    elif unwritten or re.search(_STOPPED_WRITE, output):
        yield _about_writing(unwritten[:MAX_PATHS])
    if hidden and plan.is_closed:
        yield (
            f"a line that runs unasked sees only the workspace, not {_listed(hidden)}",
            'To ask the user, name that path itself, or add `writable_paths: ["."]`.',
        )
    elif hidden:
        yield (
            f"it hides {_listed(hidden)}",
            f"If the user would agree, {_LEAVE.format('unsandboxed')}.",
        )
    elsewhere = [path for path in missing if temp.hidden_by_it(path) and path not in hidden]
    if elsewhere:
        yield f"it has a /tmp of its own, without {_listed(elsewhere)}", "`read` can reach that."


def _about_writing(paths: list[Path]) -> tuple[str, str]:
    if not paths:
        return "it stopped a write", "To ask the user, name the path in `writable_paths`."
    what = f"it does not let commands write {_listed(paths)}"
    for place, command in _DOWNLOADS.items():
        if place in str(paths[0]):
            return what, f"Run {code(command)} alone first, which may."
    # Only what exists can be made writable, and a missing path is taken for a folder.
    names = json.dumps([str(p if os.path.exists(p) else p.parent) for p in paths[:1]])
    return what, f"To ask the user, run it again with `writable_paths: {names}`."


def _about_the_network(output: str, plan: Plan) -> Iterator[tuple[str, str]]:
    if plan.only_reads:
        return
    if _NO_CREDENTIALS.search(output):
        what = "it hides the user's credentials and SSH keys, and carries no SSH"
        yield what, f"To use them, {_LEAVE.format('unsandboxed')}."
    elif plan.network:
        return
    elif _NO_WAY_OUT.search(output):
        what = "only programs that use its HTTP proxy reach the network"
        yield what, f"For any other, {_LEAVE.format('network')}."
    elif plan.network_holder and _NOBODY_THERE.search(output):
        yield (
            "its localhost has this session's jobs, and not the user's own servers",
            "`job_list` shows whether a job listens yet. For a server of the user's, "
            f"{_LEAVE.format('network')}.",
        )
    elif not plan.network_holder and (_NOBODY_THERE.search(output) or _NO_SOCKETS.search(output)):
        what = "here it lets no command serve a port or reach one"
        yield what, f"For both the server and its client, {_LEAVE.format('network')}."


def _paths(output: str, symptom: str, run: Run) -> list[Path]:
    """What might be paths on the lines that show the symptom."""
    lines = [line for line in output.splitlines() if len(line) < 1000 and re.search(symptom, line)]
    paths = []
    for line in lines[:MAX_LINES]:
        for quoted, bare in _PATH.findall(re.sub(r"^\S+: (line \d+: )?", "", line)):
            is_path = quoted or "/" in bare or bare.startswith(".") or f"{bare}: " in line
            name = (quoted or bare).rstrip(",")
            if is_path and "\0" not in name and "://" not in name:
                paths.append(Path(os.path.realpath(run.command.workdir / name)))
    return list(dict.fromkeys(paths))


def _listed(paths: list[Path]) -> str:
    return ", ".join(code(str(path)) for path in paths[:MAX_PATHS])
