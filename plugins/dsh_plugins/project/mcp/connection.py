"""One server's life: starting, ready, and failed or stopped."""

from importlib import import_module
from typing import TYPE_CHECKING

import anyio

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.markdown import code
from dsh_acp.seams.secrets import redact
from dsh_plugins.project.mcp.definitions import Definition

if TYPE_CHECKING:
    from dsh_plugins.project.mcp.client import Link

START_SECONDS = 60


class Connection:
    def __init__(self, ctx: Context, name: str, definition: Definition) -> None:
        self.name, self.definition = name, definition
        self.link: Link | None = None
        """There while the server is ready. A new one takes its place when its tools change."""
        self.failure = ""
        self.settled = anyio.Event()
        self._lifetime = anyio.CancelScope(deadline=anyio.current_time() + START_SECONDS)
        ctx.spawn(self._run, ctx)

    def __str__(self) -> str:
        ready = self.link and f"has {len(self.link.tools)} tools"
        state = f"failed: {self.failure}" if self.failure else ready or "is still starting"
        return f"The MCP server {code(self.name)} {state}."

    def stop(self) -> None:
        self._lifetime.cancel()

    async def _run(self, ctx: Context) -> None:
        try:
            with self._lifetime:
                client = await anyio.to_thread.run_sync(  # the SDK takes a second to import
                    import_module, ".client", __package__, abandon_on_cancel=True
                )
                await client.serve(ctx, self.definition, self._ready)
            self.failure = f"it gave no answer in {START_SECONDS} s"
        except Exception as error:
            self.failure = redact(str(Failure.of(error))).rstrip(".")
        finally:
            self.link = None
            self.settled.set()

    def _ready(self, link: "Link") -> None:
        self._lifetime.deadline = float("inf")
        self.link = link
        self.settled.set()
