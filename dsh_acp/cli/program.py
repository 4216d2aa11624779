"""Reads the command line, and runs the subcommand that it names.

Each subcommand is a module with `configure(parser)` and `async main(arguments) -> int`. Only the
one that is asked for is imported.
"""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from importlib import import_module
from pathlib import Path

import anyio

from dsh_acp import __version__
from dsh_acp.cli.escaping import harmless
from dsh_acp.config import find_home
from dsh_acp.diagnostics import capture_diagnostics
from dsh_acp.kernel import Failure, did_you_mean

SUBCOMMANDS = {
    "run": "answer one prompt in the terminal",
    "demo": "watch the agent fix a failing test, with a scripted model or a real one",
    "sessions": "list, show, search, fork, rerun, verify, replay, export or delete sessions",
    "web": "chat and inspect sessions in a browser",
    "config": "print the tree of plugins, and where each value comes from",
    "login": "sign in, store a key, or pick a local server",
    "logout": "sign out, and remove stored keys",
    "setup": "connect an editor",
    "doctor": "check that everything works, and say how to fix it",
    "trust": "let this folder's own plugins, hooks and servers run",
}


def run() -> None:
    words = sys.argv[1:]
    if words[-1:] == ["login"] and words[0].startswith("-"):  # an editor adds it after its flags
        words.insert(0, words.pop())
    name = words.pop(0) if words and not words[0].startswith("-") else None
    if sys.platform == "win32":
        from dsh_acp.cli.windows import refuse

        refuse(to_an_editor=name is None and not {"-h", "--help", "--version"} & set(words))
    if name and name not in SUBCOMMANDS:
        hint = did_you_mean(name, SUBCOMMANDS) or " See `dsh-acp --help`."
        sys.exit(harmless(f"dsh-acp: there is no command `{name}`.{hint}"))
    if name:
        _require_a_folder()
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115 (it is None if it was closed)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    command = import_module(f"dsh_acp.cli.{name or 'serve'}")
    parser = _parser(name, command.__doc__)
    command.configure(parser)
    arguments = parser.parse_args(words)
    capture_diagnostics(find_home(), to_stderr=name is None)
    status: int | str
    try:
        status = anyio.run(_until_terminated, command.main, arguments)
        sys.stdout.flush()
    except* KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except* BrokenPipeError:  # as under `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    except* (Failure, OSError) as failures:
        status = harmless(f"dsh-acp: {Failure.of(failures)}")
    gc.freeze()  # or Python would spend a seventh of a short run on collecting before it exits
    sys.exit(status)


def _require_a_folder() -> None:
    try:
        os.getcwd().encode()
    except UnicodeEncodeError:
        sys.exit("dsh-acp: the current folder's path is not UTF-8, which ACP needs. Rename it.")
    except FileNotFoundError:
        sys.exit("dsh-acp: the current folder has been removed. Change to another.")


def _parser(name: str | None, description: str | None) -> argparse.ArgumentParser:
    listing = "".join(f"\n  {command:10}{what}" for command, what in SUBCOMMANDS.items())
    parser = argparse.ArgumentParser(
        prog=f"dsh-acp {name}" if name else "dsh-acp",
        description=description,
        epilog=None if name else f"commands:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dsh-acp {__version__}")
    parser.add_argument(
        "--patch",
        action="append",
        default=[],
        type=lambda name: Path(name).absolute(),
        metavar="FILE",
        help="add a layer of config",
    )
    return parser


async def _until_terminated(
    command: Callable[[argparse.Namespace], Awaitable[int]], arguments: argparse.Namespace
) -> int:
    """SIGTERM and SIGHUP cancel the command, so that it closes its sessions in good order."""
    status = 0

    async def watch() -> None:
        nonlocal status
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP) as signals:
            status = 128 + await anext(signals)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        status = await command(arguments)
        tasks.cancel_scope.cancel()
    return status
