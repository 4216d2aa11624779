"""Sign out of a provider, or of all: revoke what can be revoked, and remove what was stored."""

from argparse import ArgumentParser, Namespace

from dsh_acp.acp.auth import account_named, log_out
from dsh_acp.acp.probe_session import probe_session
from dsh_acp.boot import boot
from dsh_acp.cli.dialog import Terminal, named_provider
from dsh_acp.seams.credentials import Providers
from dsh_acp.seams.sessions import Sessions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "provider", nargs="?", help="such as chatgpt or an MCP server; by default, all"
    )


async def main(arguments: Namespace) -> int:
    async with boot("acp", arguments.patch) as process:
        name = None
        if arguments.provider:
            async with probe_session(process[Sessions]) as scope:
                account = account_named(scope.owner, arguments.provider)
                if account:
                    await account.log_out(arguments.provider, Terminal())
                    print("Signed out.")
                    return 0
                name = named_provider(scope[Providers].known(), arguments.provider).name
        await log_out(process.owner, Terminal(), name)
    print("Forgotten. A key in the environment, or a `key_command`, still applies.")
    return 0
