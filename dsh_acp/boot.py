"""Starting the program: the process's scope, with a profile's plugins in it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from dsh_acp.config import LayeredConfig, find_home
from dsh_acp.kernel import ConfigError, Layer, Scope
from dsh_acp.seams.config import Config, Home


@asynccontextmanager
async def boot(
    profile: str,
    patches: Sequence[Path] = (),
    flags: Sequence[Layer] = (),
    home: Home | None = None,
) -> AsyncIterator[Scope]:
    home = home or find_home()
    config = LayeredConfig(home, profile, patches, flags)
    try:
        tree = config.resolve()
    except ConfigError:
        # An editor shows little of a process that exits. Opening a session reports the error.
        tree = config.defaults()
    try:
        async with anyio.create_task_group() as tasks:
            scope = Scope(tasks)
            scope.owner.provide(Home, home)
            scope.owner.provide(Config, config)
            try:
                await scope.load(tree.rows_in("process"))
                scope.check_required()
                yield scope
            finally:
                await scope.close()
    except BaseExceptionGroup as group:
        # Plugins' tasks report their own errors, so this is the caller's. Give it back as it was.
        raise group.exceptions[0] from group.exceptions[0].__cause__
