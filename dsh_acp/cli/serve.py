"""A coding agent for editors. With no command, it speaks ACP on standard input and output."""

import sys
from argparse import ArgumentParser, Namespace

from dsh_acp.acp.streams import Stdio
from dsh_acp.boot import boot
from dsh_acp.cli.flags import add_option_flags, flag_layers
from dsh_acp.seams.acp import Server


def configure(parser: ArgumentParser) -> None:
    add_option_flags(parser)


async def main(arguments: Namespace) -> int:
    if sys.stdin.isatty():
        print("Waiting for an editor to speak ACP. See `dsh-acp --help`.", file=sys.stderr)
    stream = Stdio()  # before any plugin is imported, since one may print
    async with boot("acp", arguments.patch, flag_layers(arguments)) as scope:
        await scope[Server].serve(stream)
    return 0
