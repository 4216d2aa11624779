"""Names a session after its first prompt, which costs no request."""

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Prompted, Titled
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session

needs = (Session,)

MAX_LENGTH = 60


def apply(ctx: Context) -> None:
    @ctx.on(Prompted)
    def name_session(prompt: Prompted) -> None:
        text = " ".join((prompt.typed or text_of(prompt.content))[:1000].split())
        if text and not ctx[Session].last(Titled):
            if len(text) > MAX_LENGTH:
                text = text[:MAX_LENGTH].rsplit(" ", 1)[0] + "…"
            ctx[Session].append(Titled(text))
