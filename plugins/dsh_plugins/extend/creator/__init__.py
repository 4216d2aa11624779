"""Tools with which the agent extends itself: it reads the seams, writes a plugin, and mounts it.

A plugin runs in the agent's own process, outside the sandbox. So mounting shows the source and
always asks, and none of it runs before the answer.
"""

import inspect
from pathlib import Path
from types import ModuleType
from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context, Failure, Row, did_you_mean
from dsh_acp.seams.config import Home
from dsh_acp.seams.markdown import block
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.sessions import Sessions
from dsh_acp.seams.tools import Intent, ToolError, Tools
from dsh_plugins.extend.creator.saving import save

needs = (Tools, Prompt, Home, Sessions)

Name = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]

GUIDE = '''\
You can extend yourself. Use plugin_inspect to see the running plugins and to read a seam, then \
plugin_mount: its tools are yours from the next step. A whole plugin:

from dsh_acp.seams.tools import Tools
needs = (Tools,)
def apply(ctx):
    @ctx[Tools].add(ctx)
    async def shout(text: str) -> str:
        """Say it louder."""
        return text.upper()
'''


def apply(ctx: Context) -> None:
    tools, scope = ctx[Tools], ctx.scope
    ctx[Prompt].section(ctx, "creator", GUIDE)

    sources: dict[str, str] = {}

    def source_of(name: str) -> str:
        if name not in sources:
            raise ToolError(f"`{name}` is not a plugin that you mounted.")
        return sources[name]

    def rows_without(name: str) -> list[Row]:
        return [mount.row for mount in scope.mounts.values() if mount.row.id != name]

    @tools.add(ctx, kind="read", title="Inspect the plugins")
    async def plugin_inspect(seam: str = "") -> str:
        """The running plugins and the names of the seams; or, for one `seam`, its source."""
        folder = Path(inspect.getfile(Tools)).parent
        files = {file.stem: file for file in sorted(folder.glob("[!_]*.py"))}
        files |= {name: folder.parent / "kernel" / f"{name}.py" for name in ("context", "plugin")}
        if not seam:
            return f"{scope.describe()}\n\nSeams: {', '.join(files)}"
        if seam not in files:
            raise ToolError(f"There is no seam `{seam}`.{did_you_mean(seam, files)}")
        return files[seam].read_text("utf-8")

    @tools.add(ctx)
    async def plugin_mount(name: Name, source: str) -> Intent:
        """Run a plugin, in memory and for this session. It replaces one of yours of that name."""
        if name in scope.mounts:
            source_of(name)

        async def run() -> str:
            module = ModuleType(f"creator.{name}")
            try:
                exec(compile(source, f"<{name}>", "exec"), vars(module))
            except (Exception, SystemExit) as error:
                raise ToolError(f"The plugin did not load: {Failure.of(error)}") from None
            sources.setdefault(name, source)
            others, before = rows_without(name), dict(tools.offered)
            await scope.load([*others, Row(name, module, origins={"use": "mounted by the agent"})])
            if problem := scope.mounts[name].problem:
                raise ToolError(problem)
            sources[name] = source
            new = sorted(tools.offered.keys() - before.keys())
            for tool in tools.offered.values():
                if tool not in before.values():
                    tool.spec()  # a parameter with no schema fails here, where it can be fixed
            return f"Running. New tools: {', '.join(new) or 'none'}."

        effect = "this code to run inside the agent, outside the sandbox"
        shown = block(source, "python")
        return Intent(f"Mount the plugin {name}", run, effect=effect, once=True, detail=shown)

    @tools.add(ctx)
    async def plugin_stop(name: Name) -> Intent:
        """Stop a plugin that you mounted."""
        source_of(name)

        async def run() -> str:
            await scope.load(rows_without(name))
            return "Stopped."

        return Intent(f"Stop the plugin {name}", run, alone=True)

    @tools.add(ctx)
    async def plugin_save(name: Name, preset: Name, extends: Name = "standard") -> Intent:
        """Save a plugin that you mounted, in a preset that the user can pick from now on."""
        presets = ctx[Sessions].tree(scope).presets
        return save(ctx, name, source_of(name), preset, extends, presets)
