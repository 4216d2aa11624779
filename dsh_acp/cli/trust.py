"""Let the current folder's own plugins, hooks and servers run, until its config changes."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dsh_acp.boot import boot
from dsh_acp.cli.escaping import harmless
from dsh_acp.kernel import Failure
from dsh_acp.seams.trust import Trust


def configure(parser: ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--yes", action="store_true", help="do not ask")
    choice.add_argument("--revoke", action="store_true", help="stop trusting it")


async def main(arguments: Namespace) -> int:
    cwd = Path.cwd()
    async with boot("headless", arguments.patch) as scope:
        trust = scope[Trust]
        if arguments.revoke:
            trust.revoke(cwd)
            print(harmless(f"{cwd} is no longer trusted."))
            return 0
        print("A trusted workspace can run its own code on this machine, outside the sandbox.")
        for file in trust.config_files(cwd):
            print(f"  {os.path.relpath(file, cwd)!r}")  # a stranger chose the name
        if not arguments.yes and not _agrees(cwd):
            raise Failure("Nothing was changed. To trust it without being asked, add --yes.")
        trust.grant(cwd)
    print(harmless(f"{cwd} is trusted."))
    return 0


def _agrees(cwd: Path) -> bool:
    print(harmless(f"Trust {cwd}? [y/N] "), end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
