"""Tells the model what the sandbox may have stopped, and which argument lifts that.

What it hides is found by comparing the paths in a command's line and output with the plan, whatever
the words around them. An error's wording only makes the advice about writes and hosts more exact.
A program that fails and says next to nothing gets the general advice.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dsh_acp.lib import home, toolchains
from dsh_acp.lib.shell import read_only
from dsh_acp.lib.shell.invocation import Invocation, commands_in
from dsh_acp.lib.shell.programs import CHORE, leading
from dsh_acp.seams.markdown import code
from dsh_plugins.safety.sandbox import mentions
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.run import Run
from dsh_plugins.safety.sandbox.temp import TempFolder

MAX_PATHS = 3
MAX_FOLDERS_SEARCHED = 2000
FEW_LINES = 5

_STOPPED_WRITE = r"[Rr]ead-only file system|EROFS\b|Device or resource busy|\bEBUSY:"
_DENIED = r"[Pp]ermission denied(?! \(publickey)|[Oo]peration not permitted|\b(EACCES|EPERM):"
_NOT_MADE = r"\bmkdir\b|([Cc]ould not|[Cc]annot|[Ff]ailed to|[Uu]nable to) (create|write)"
_NO_WAY_OUT = re.compile(
    r"network is unreachable|could(n't| not) resolve|name resolution|\bENOTFOUND\b|\bEAI_AGAIN\b"
    r"|\bENETUNREACH\b|dns error|dial udp|UnknownHostException",
    re.IGNORECASE,
)
_NOBODY_THERE = re.compile(
    r"\bECONNREFUSED\b|connection refused|(failed to|couldn't|could not) connect to", re.IGNORECASE
)
_NO_SOCKETS = re.compile(
    r"\b(bind|listen|connect)\b.*(denied|EACCES|not permitted|EPERM)|Errno 13\] [\w ]+$"
    r"|SocketException",
    re.MULTILINE,
)
_NO_CREDENTIALS = re.compile(r"could not read Username|gh auth login|Could not resolve hostname")
_INSIDE_A_STORE = re.compile(r"/(v\d+|[0-9a-f]{2}|[0-9a-f]{16,})/")
_DOCKER_SOCKETS = ("/var/run/docker.sock", "~/.docker/run/docker.sock")
_DOWNLOAD_WITH = {
    **dict.fromkeys(toolchains.CARGO_DOWNLOADS, "cargo fetch"),
    toolchains.GO_MODULES: "go mod download",
}
_LEAVE = 'set `sandbox_permissions` to "{}", with a `justification`'
_IN_GENERAL = (
    "it hides the user's home, and stops writes outside the workspace, services such as Docker, "
    "and connections that do not use its HTTP proxy",
    "If the program needs one of those, ask with `readable_paths`, `writable_paths` or "
    "`sandbox_permissions`.",
)
_FOR_THE_USER = (
    "Open a folder with `/add-dir FOLDER`, or tell the agent to run it, and it asks you for what "
    "it needs."
)

Advice = Iterator[tuple[str, str]]
"""What the sandbox does, and the cure."""


class Adviser:
    def __init__(self, temp: TempFolder) -> None:
        self._temp = temp
        self._told_in_general: set[str] = set()

    def explain(self, run: Run, output: str, failed: Sequence[str], *, can_ask: bool) -> list[str]:
        """`failed` has the commands of the line that are known to have failed."""
        assert run.plan
        # A job may go on after an error, and only its last command's status is known.
        is_open = run.command.is_job and (run.status is None or len(run.commands) > 1)
        may_have_failed = bool(failed) or is_open
        found = list(self._about_what_it_hides(run, run.plan, output, may_have_failed))
        if may_have_failed:
            found += [*_about_services(run, output)] or [
                *_about_writing(run, run.plan, output),
                *(() if run.refused_ports else _about_the_network(run.plan, output)),
            ]
        if not found and not run.notes and self._says_little(run.plan, output, failed):
            found.append(_IN_GENERAL)
        opening = f"The sandbox may {'be the cause' if may_have_failed else 'have changed this'}"
        no_more = "The mode allows no more."
        if run.call.by_user:  # who cannot give the model's arguments
            return [
                f"{opening}: {what}. {_FOR_THE_USER if can_ask else no_more}" for what, _ in found
            ]
        return [
            f"{opening}: {what}. {cure if can_ask or cure.startswith('To read') else no_more}"
            for what, cure in found
        ]

    def _says_little(self, plan: Plan, output: str, failed: Sequence[str]) -> bool:
        """Whether a failure's output is too short to explain it.

        True only once for each program.
        """
        if plan.only_reads or output.count("\n") > FEW_LINES:
            return False
        calls = (invocation for line in failed for _, invocation in commands_in(line, depth=0))
        programs = {call.likely_tool[0] for call in calls if _is_a_program(call)}
        new = programs - self._told_in_general
        self._told_in_general |= new
        return bool(new)

    def _about_what_it_hides(self, run: Run, plan: Plan, output: str, has_failed: bool) -> Advice:
        named = [*run.paths_named, *run.paths_changed]
        if run.home:  # what it changed under `~` has its own note
            named = [p for p in named if p in run.paths_named or p not in run.paths_under_tilde]
        # `rm -f` of what is hidden succeeds.
        paths = [Path(os.path.realpath(path)) for path in named]
        if has_failed:
            paths += map(run.in_users_home, mentions.in_output(output, run.command.workdir))
        if has_failed or plan.is_closed:
            paths += mentions.in_output(output, run.command.workdir, f"{_DENIED}|No such file")
        for command in filter(mentions.follows_links, run.commands):
            folders = [*filter(os.path.isdir, mentions.in_command(command, run.command.workdir))]
            paths += _link_targets(folders or [run.command.workdir], plan)
        there = [path for path in dict.fromkeys(paths) if os.path.exists(path)]
        hidden = [path for path in there if plan.hides(path) and not path.is_socket()]
        if denied := [path for path in hidden if any(map(path.is_relative_to, run.terms.hidden))]:
            yield f"a deny rule of the user's hides {_listed(denied)}", "Do not try another way."
        if hidden := [path for path in hidden if path not in denied]:
            what = f"it hides {_listed(hidden)}"
            if plan.is_closed:
                what = f"a line that runs unasked sees only the workspace, not {_listed(hidden)}"
            if changed := [path for path in hidden if path in run.paths_changed]:
                yield what, f"To write there, {asking('writable_paths', changed[:MAX_PATHS])}."
            else:
                yield what, f"To read there, {asking('readable_paths', hidden[:MAX_PATHS])}."
        elsewhere = [p for p in there if self._temp.hidden_by_it(p) and not plan.hides(p)]
        if elsewhere and plan.has_mounts and has_failed:
            yield (
                f"it has a /tmp of its own, without {_listed(elsewhere)}",
                "`read` can reach that.",
            )


def asking(argument: str, paths: Sequence[Path]) -> str:
    names = json.dumps(list(map(str, paths)), ensure_ascii=False)
    return f"ask the user: run it again with `{argument}: {names}`"


def needed_for(path: Path, workspace: Path) -> Path:
    """What to ask for in order to write the path: its tool's folder, or else the file alone."""
    if path.name.endswith(".lock") and ".git" in path.parts:
        return path.with_suffix("")
    if home.is_setting(path) and not _INSIDE_A_STORE.search(str(path)):
        return home.real_home() / home.tools_folder("/".join(home.parts_in_home(path) or ()))
    known = Path(os.path.commonpath([path, workspace]))
    if shard := _INSIDE_A_STORE.search(str(path), len(str(known))):
        folder = Path(str(path)[: shard.start()] or "/")
    elif os.path.exists(path) and path.suffix != ".lock":
        return path
    else:
        folder = path.parent
    if home.is_too_wide(folder) or workspace.is_relative_to(folder):
        return folder / path.relative_to(folder).parts[0]
    return folder


def _about_writing(run: Run, plan: Plan, output: str) -> Advice:
    workdir = Path(os.path.realpath(run.command.workdir))
    stopped = mentions.in_output(output, workdir, f"{_STOPPED_WRITE}|{_DENIED}|{_NOT_MADE}")
    # For these the cause is that they are hidden, which has its own advice.
    unread = set(mentions.in_output(output, workdir, _DENIED))
    unread = {path for path in unread if os.path.exists(path) and plan.hides(path)}
    paths = [path for path in stopped if plan.access(path) != "write" and path not in unread]
    if not paths and not re.search(_STOPPED_WRITE, output):
        return
    if plan.only_reads:
        yield (
            "the line seemed only to read, so it could write nothing but /tmp",
            'To let it write in the workspace, run it again with `writable_paths: ["."]`.',
        )
    elif not paths:
        yield "it stopped a write", "To ask the user, name the path in `writable_paths`."
    else:
        # A program may also name itself, or the library that failed.
        paths.sort(key=lambda path: os.path.isfile(path) and os.access(path, os.X_OK))
        what = f"it does not let commands write {_listed(paths)}"
        for name, command in _DOWNLOAD_WITH.items():
            if paths[0].is_relative_to(os.path.realpath(home.users(name))):
                yield what, f"Run {code(command)} alone first, which may."
                return
        yield what, f"To write there, {asking('writable_paths', [needed_for(paths[0], workdir)])}."


def _about_services(run: Run, output: str) -> Advice:
    """A client that finds no socket says that its service is stopped."""
    paths = [*run.paths_named, *mentions.in_output(output, run.command.workdir)]
    if re.search(r"\b(docker|podman|testcontainers)\b", f"{run.command.line} {output}", re.I):
        named = os.environ.get("DOCKER_HOST", "").removeprefix("unix://")
        paths += [Path(name).expanduser() for name in ([named] if named else _DOCKER_SOCKETS)]
    assert run.plan
    sockets = [p for p in dict.fromkeys(paths) if _is_socket(p) and not run.plan.owns(p)]
    if sockets:
        yield (
            f"it blocks the user's service at {_listed(sockets[:1])}, which need not be stopped",
            f"To use it, {_LEAVE.format('unsandboxed')}.",
        )


def _about_the_network(plan: Plan, output: str) -> Advice:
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
            "its localhost has this session's jobs, and only the user's servers that they allow",
            "`job_list` shows whether a job listens yet. Name a server of the user's as "
            "localhost:PORT in the line, and they are asked.",
        )
    elif not plan.network_holder and (_NOBODY_THERE.search(output) or _NO_SOCKETS.search(output)):
        what = "here it lets no command serve a port or reach one"
        yield what, f"For both the server and its client, {_LEAVE.format('network')}."


def _link_targets(folders: list[Path], plan: Plan) -> Iterator[Path]:
    """Where the links in these folders lead. A search passes over a broken one in silence."""
    waiting = [str(f) for f in folders if not plan.hides(Path(os.path.realpath(f)))]
    for count, folder in enumerate(waiting):
        if count == MAX_FOLDERS_SEARCHED:
            return
        for entry in home.entries(Path(folder)):
            if entry.is_symlink():
                yield Path(os.path.realpath(entry))
            elif entry.name not in (".git", "node_modules") and os.path.isdir(entry):
                waiting.append(str(entry))


def _is_a_program(invocation: Invocation) -> bool:
    """Whether a command is more than a shell built-in or a file tool, whose errors are clear."""
    tool = invocation.likely_tool
    return not (read_only.looks_read_only(tool) or leading(tool, CHORE))


def _is_socket(path: Path) -> bool:
    return os.path.exists(path) and path.is_socket()


def _listed(paths: Sequence[Path]) -> str:
    return ", ".join(code(str(path)) for path in paths[:MAX_PATHS])
