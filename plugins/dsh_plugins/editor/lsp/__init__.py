"""Language servers: the `lsp` tool, and the errors that an edit brought in, added to its result."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field, structs

from dsh_acp.kernel import Context, Failure, Next, Table
from dsh_acp.seams import markdown, text
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.events import ToolFinished
from dsh_acp.seams.files import Files
from dsh_acp.seams.messages import Prefix, Text
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Execute, Intent, Result, Tools
from dsh_acp.seams.trust import Trust
from dsh_plugins.editor.lsp.catalogue import Server
from dsh_plugins.editor.lsp.pool import Pool

needs = (Tools, Files, Processes, Session)
wants = (Trust,)

Operation = Literal["definition", "references", "hover", "symbols", "diagnostics"]
Positive = Annotated[int, Meta(ge=1)]


class Settings(Table, frozen=True):
    lsp: dict[str, Server] = field(default_factory=dict)
    wait_seconds: Annotated[float, Meta(gt=0)] = 8


def apply(ctx: Context, settings: Settings) -> None:
    for language, server in settings.lsp.items():
        if server.command and not server.extensions:
            raise Failure(f'give [lsp.{language}] its `extensions`, such as [".py"].')
    session, pool = ctx[Session], Pool(ctx, settings.lsp, settings.wait_seconds)

    async def lsp(
        operation: Operation, file_path: str, line: Positive = 1, character: Positive = 1
    ) -> Intent:
        """Ask a language server about a file, or the name at `line` and `character` (from 1)."""
        path = session.path(file_path)
        whole = operation in ("symbols", "diagnostics")
        name = markdown.name(session.label(path))
        place = f"in {name}" if whole else f"at {name}:{line}"
        title = f"Look up {operation} {place}"
        return Intent(title, lambda: pool.ask(operation, path, line, character), reads=(path,))

    @ctx.wrap(Assemble)
    async def offer_the_tool(_: Assemble, next: Next[Prefix]) -> Prefix:
        if pool.servers and "lsp" not in ctx[Tools].offered:
            ctx[Tools].add(ctx, kind="search")(lsp)
        return await next()

    async def text_at(path: Path) -> str:
        try:
            return text.decode(await ctx[Files].read(path))
        except OSError:
            return ""

    @ctx.wrap(Execute)
    async def report_new_errors(point: Execute, next: Next[Result]) -> Result:
        edited = [path for path in point.intent.writes if pool.language_of(path)]
        before = {path: await text_at(path) for path in edited}
        result = await next()
        for path, old in before.items():
            if not result.failed and (
                errors := await pool.new_errors(path, old, await text_at(path))
            ):
                heading = "This edit introduced errors:"
                note = f"{result.note}\n\n{heading}\n{markdown.block(errors)}".lstrip()
                content = (*result.content, Text(f"{heading}\n{errors}"))
                result = structs.replace(result, content=content, note=note)
        return result

    @ctx.on(ToolFinished)
    def after_a_command(result: ToolFinished) -> None:
        if result.exit_code is not None:
            pool.close_documents()

    @ctx.wrap(Checkup)
    async def check(_: Checkup, next: Next[list[Finding]]) -> list[Finding]:
        return [*await next(), *await pool.findings()]
