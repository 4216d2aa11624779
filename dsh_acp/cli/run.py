"""Answer one prompt in the terminal, in the current folder.

The answer goes to standard output, and the work on the way to standard error. Approvals are asked
on the terminal; without one, they are refused. With `--check`, the exit status is 0 if the
project's checks then pass, 3 if one fails, and 4 if that is not known.
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

import anyio

from dsh_acp.acp.streams import connected_pair
from dsh_acp.boot import boot
from dsh_acp.cli import client
from dsh_acp.cli.flags import add_option_flags, chosen_options, flag_layers
from dsh_acp.cli.render import Renderer
from dsh_acp.kernel import Failure, Layer
from dsh_acp.lib.peer import Peer
from dsh_acp.seams.acp import Server
from dsh_acp.seams.checks import Checked
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import Prompted
from dsh_acp.seams.sessions import Sessions

PIPE_SECONDS = 3
EXIT_STATUSES = {"passed": 0, "failed": 3, "unknown": 4}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="?", default="-", help="what is piped in is added to it")
    add_option_flags(parser)
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument(
        "--continue", dest="latest", action="store_true", help="continue the latest session here"
    )
    earlier.add_argument("--resume", metavar="ID", help="continue that session")
    parser.add_argument(
        "--max-cost", type=float, metavar="DOLLARS", help="stop when this run has spent that much"
    )
    parser.add_argument(
        "--check", action="store_true", help="then run /check, and exit with its verdict"
    )
    parser.add_argument("--json", action="store_true", help="print ACP updates, one to a line")


async def main(arguments: Namespace) -> int:
    given = "" if arguments.prompt == "-" else arguments.prompt
    piped = await _piped(PIPE_SECONDS if given or arguments.check else None)
    text = "\n\n".join(filter(None, [given, piped]))
    if not text.strip() and not arguments.check:
        raise Failure('Give a prompt: dsh-acp run "PROMPT", or on standard input.')
    answer = sys.stdout
    with redirect_stdout(sys.stderr):  # what a plugin prints is no part of the answer
        stop, verdict = await _converse(arguments, text, answer)
    if stop != "end_turn":
        raise Failure(f"The turn stopped early: {stop}.")
    return EXIT_STATUSES[verdict] if verdict else 0


def _layers(arguments: Namespace) -> list[Layer]:
    layers = flag_layers(arguments)
    if arguments.max_cost is not None:
        rows = {"spending": {"max_run_cost": arguments.max_cost}}
        layers.append(Layer("--max-cost", {"plugins": rows}))
    return layers


async def _piped(patience: float | None) -> str:
    """A script may hand down a pipe that nobody writes to, so beside a prompt the wait is short."""
    if sys.stdin.isatty():
        return ""
    with anyio.move_on_after(patience):
        with suppress(OSError):  # a plain file cannot be waited for, and need not be
            await anyio.wait_readable(sys.stdin.fileno())
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    print(f"Standard input was silent for {patience} s, and is left out.", file=sys.stderr)
    return ""


async def _converse(arguments: Namespace, text: str, answer: TextIO) -> tuple[str, str]:
    """Returns the stop reason, and the verdict of the checks if they were asked for."""

    def print_json(value: Json) -> None:
        print(encode(value).decode(), file=answer, flush=True)

    def show(update: Json) -> None:
        if arguments.json:
            print_json(update)
        if not arguments.json or update["sessionUpdate"] == "tool_call":  # what may be asked about
            renderer.show(update)

    renderer = Renderer(answer, sys.stderr)
    ours, theirs = connected_pair()
    async with (
        boot("headless", arguments.patch, _layers(arguments)) as scope,
        anyio.create_task_group() as tasks,
        ours,
    ):
        tasks.start_soon(scope[Server].serve, theirs)
        async with client.connect(ours, show, client.ask_on_terminal(renderer)) as peer:
            session = await _open(peer, arguments)
            stop, verdict = "end_turn", ""
            try:
                if text.strip():
                    stop = await client.prompt(peer, session, text)
                    renderer.end_line()
                    renderer = Renderer(sys.stderr, sys.stderr)  # the answer is complete
                if arguments.check and stop == "end_turn":
                    verdict = await _check(scope[Sessions], peer, session)
            finally:
                renderer.end_line()
    if arguments.json:
        checked = {"check": verdict} if verdict else {}
        print_json({"sessionId": session, "stopReason": stop, **checked})
    return stop, verdict


async def _check(sessions: Sessions, peer: Peer, session: str) -> str:
    await client.prompt(peer, session, "/check")
    for record in reversed(sessions.read(session)[1]):
        if isinstance(record.event, Checked):
            return record.event.verdict
        if isinstance(record.event, Prompted):
            break
    return "unknown"


async def _open(peer: Peer, arguments: Namespace) -> str:
    here: Json = {"cwd": str(Path.cwd())}
    session: str | None = arguments.resume
    if arguments.latest:
        sessions = (await peer.request("session/list", here))["sessions"]
        if not sessions:
            raise Failure("This folder has no session to continue.")
        session = sessions[0]["sessionId"]
    if session is None:
        return str((await peer.request("session/new", here))["sessionId"])
    await peer.request("session/resume", {**here, "sessionId": session})
    # An old session keeps its own choices over the config's, so a flag has to choose anew.
    for id, value in chosen_options(arguments).items():
        choice = {"sessionId": session, "configId": id, "value": value}
        await peer.request("session/set_config_option", choice)
    return session
