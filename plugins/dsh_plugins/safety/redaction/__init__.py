"""Keeps the known secrets up to date for a session, and keeps masks out of commands.

The log masks every event itself. This row learns the values from files before they can reach it:
`sources` on this machine, and `remote` on a target. It also masks what does not pass the log first:
a result that a hook or a program gets, and an error.
"""

import json
import os
from typing import TypeVar

from msgspec import structs

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.secrets import known, redact
from dsh_acp.lib.secrets.events import masked
from dsh_acp.lib.wording import listed
from dsh_acp.seams.agent import Stream
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.events import Notice, Prompted
from dsh_acp.seams.llm import Reply
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Execute, PreExecute, Result, Verdict
from dsh_plugins.safety.redaction.remote import learn_on_targets
from dsh_plugins.safety.redaction.sources import Sources

needs = (Boundary, Session)
wants = (Credentials,)

T = TypeVar("T")


def apply(ctx: Context) -> None:
    session, sources = ctx[Session], Sources(ctx)
    usual, session.refresh_secrets = session.refresh_secrets, sources.refresh_for
    ctx.effect(lambda: setattr(session, "refresh_secrets", usual))
    ctx.spawn(sources.prepare)
    learn_on_targets(ctx, sources)

    @ctx.on(Prompted)
    def tell_of_masks(prompt: Prompted) -> None:
        masks = known().masks_in(text_of(prompt.content))
        if masks and not session.is_subagent:
            shown = listed([code(mask) for mask in masks], 5)
            session.append(Notice(f"The model gets {shown} in place of what is secret."))

    @ctx.wrap(PreExecute, before="policy")
    async def refuse_masks(point: PreExecute, next: Next[Verdict]) -> Verdict:
        intent = point.intent
        if intent.command or intent.hosts or intent.effect:
            text = intent.command.line if intent.command else json.dumps(point.call.arguments)
            if masks := known().masks_in(text):
                return Verdict("deny", _why_not(masks[0]))
        return await next()

    @ctx.wrap(Execute, at="redaction")
    async def mask_result(point: Execute, next: Next[Result]) -> Result:
        intent = point.intent
        sources.add([*intent.reads, *intent.writes])
        if not (intent.writes or any(map(os.path.isfile, intent.reads))):
            await sources.search()
        else:
            sources.refresh()
        result = await _with_errors_masked(next)
        if intent.command:
            await sources.search()
        return structs.replace(result, content=masked(result.content), note=redact(result.note))

    @ctx.wrap(Stream, at="redaction")
    async def mask_refusal(_: Stream, next: Next[Reply]) -> Reply:
        return await _with_errors_masked(next)


def _why_not(mask: str) -> str:
    name = mask.removeprefix("[secret:").removesuffix("]").partition("#")[0]
    return (
        f"Refused: {mask} is a mask, and its value goes into no command, address or other service. "
        f"Let the program read the value itself, as in `set -a; . ./.env; set +a` and `${name}`. "
        "To change a file that holds it, use the editing tools, which keep the value."
    )


async def _with_errors_masked(step: Next[T]) -> T:
    try:
        return await step()
    except Failure as failure:
        failure.args = (redact(str(failure)),)
        raise
