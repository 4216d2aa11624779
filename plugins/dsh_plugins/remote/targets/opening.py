"""From an address in the config to a target. Nothing connects until it is first used."""

from collections.abc import Awaitable, Callable

from dsh_acp.kernel import Context
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.target import Target
from dsh_plugins.remote.targets import Address, routes
from dsh_plugins.remote.targets.connection import TargetShell
from dsh_plugins.remote.targets.files import RemoteFiles
from dsh_plugins.remote.targets.processes import RemoteProcesses


def open_target(
    ctx: Context,
    local: Processes,
    name: str,
    address: Address,
    upload: Callable[[], Awaitable[tuple[tuple[str, ...], bytes]]] | None = None,
) -> Target:
    """Open a target until `ctx` closes.

    `upload` gives a command and its input for a new sandbox.
    """
    if address.e2b:
        from dsh_plugins.remote.targets.e2b_route import E2b

        route: routes.Route = E2b(ctx, address.e2b, upload)
    else:
        route = routes.by_command(local, address)
    connection = TargetShell(ctx, name, route)
    return Target(name, RemoteFiles(connection), RemoteProcesses(ctx, connection))
