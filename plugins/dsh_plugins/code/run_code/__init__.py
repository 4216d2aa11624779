"""Programmatic tool calling: the model's one tool runs Python, in which the others are functions.

Each inner call passes the same pipeline as any other. Only what the program prints enters the
context, so many calls cost one step and few tokens.
"""

from typing import Annotated

from msgspec import Meta, structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.markdown import block
from dsh_acp.seams.messages import Prefix
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.scripts import Scripts
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, PreExecute, Tools, Verdict
from dsh_plugins.code.run_code.program import Program
from dsh_plugins.code.run_code.stubs import stub

needs = (Tools, Scripts, Session)

GUIDE = """\
Your tools are the async functions below, for use inside run_code. Pass arguments by keyword. They \
return whole data, never cut. A refusal raises PermissionError, and a failure RuntimeError. Do as \
much as you can in one program, overlap reads with asyncio.gather, and print only what you need."""


def apply(ctx: Context) -> None:
    tools = ctx[Tools]

    @tools.add(ctx, kind="other")
    async def run_code(
        call: Call,
        code: str,
        description: Annotated[str, Meta(description="What it does, in a few words")] = "",
    ) -> Intent:
        """Run a Python program. You get what it prints, and its last value."""
        return Intent(
            description or "Run a program",
            lambda: Program(ctx, call).run(code),
            detail=block(code, "python"),
            alone=True,
        )

    written: tuple[Prefix, Prefix] | None = None

    @ctx.wrap(Assemble)
    async def offer_functions(_: Assemble, next: Next[Prefix]) -> Prefix:
        nonlocal written
        prefix = await next()
        if written is None or written[0] != prefix:
            written = prefix, _as_sdk(prefix, ctx[Scripts].dialect)
        return written[1]

    @ctx.wrap(PreExecute)
    async def refuse_direct_calls(point: PreExecute, next: Next[Verdict]) -> Verdict:
        call = point.call
        if call.parent is None and call.name != "run_code" and call.name in tools.offered:
            return Verdict("deny", f"Call `{call.name}` from inside run_code.")
        return await next()


def _as_sdk(prefix: Prefix, dialect: str) -> Prefix:
    stubs = "\n".join(stub(tool) for tool in prefix.tools if tool.name != "run_code")
    if not (tool := next((tool for tool in prefix.tools if tool.name == "run_code"), None)):
        return Prefix(prefix.system)  # a named agent may be refused it
    described = structs.replace(tool, description=f"{tool.description} {dialect}")
    return Prefix(f"{prefix.system}\n\n{GUIDE}\n\n{block(stubs, 'python')}", (described,))
