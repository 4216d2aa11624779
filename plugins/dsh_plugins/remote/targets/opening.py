"""From an address in the config to a target. Nothing connects until it is first used."""

from collections.abc import Awaitable, Callable

from dsh_acp.kernel import Context
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.target import Target
from dsh_plugins.remote.targets import Address, routes
from dsh_plugins.remote.targets.connection import Connection
from dsh_plugins.remote.targets.files import RemoteFiles
from dsh_plugins.remote.targets.processes import RemoteProcesses


def open_target(
    ctx: Context,
    local: Processes,
    name: str,
    address: Address,
    upload: Callable[[], Awaitable[tuple[tuple[str, ...], bytes]]] | None = None,
) -> Target:
    """It lasts as long as `ctx`. `upload` gives a command to run in a new sandbox, with input."""
    if address.e2b:
        from dsh_plugins.remote.targets.e2b_route import E2b

        route: routes.Route = E2b(ctx, address.e2b, upload)
    else:
        route = routes.by_command(local, address)
    connection = Connection(ctx, name, route)
    return Target(name, RemoteFiles(connection), RemoteProcesses(ctx, connection))
