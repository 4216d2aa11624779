"""Serve a local page to chat on, and to see what each step of a session sent, took and cost."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dsh_acp.boot import boot
from dsh_acp.cli.flags import add_option_flags, flag_layers
from dsh_acp.seams.web import WebPage


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, help="default: this folder's usual one")
    add_option_flags(parser)


async def main(arguments: Namespace) -> int:
    async with boot("web", arguments.patch, flag_layers(arguments)) as scope:
        await scope[WebPage].serve(Path.cwd(), arguments.port, _announce)
    return 0


def _announce(link: str) -> None:
    print(f"Open {link}")
    print("Whoever has this link can run commands as you. Ctrl-C stops the server.", flush=True)
