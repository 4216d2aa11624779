"""Names a session after its first prompt, which costs no request, and offers `/rename`."""

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.wording import shortened
from dsh_acp.seams.agent import Submit
from dsh_acp.seams.commands import Commands, SlashCommand
from dsh_acp.seams.events import Titled
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import text_of
from dsh_acp.seams.session import Session

needs = (Session,)
wants = (Commands,)

MAX_LENGTH = 60
MAX_CHOSEN_LENGTH = 200


def apply(ctx: Context) -> None:
    session, commands = ctx[Session], ctx.get(Commands)

    @ctx.wrap(Submit)
    async def name_session(point: Submit, next: Next[None]) -> None:
        text = " ".join((point.prompt.typed or text_of(point.prompt.content))[:1000].split())
        if text and not session.last(Titled):
            name, _, rest = text.removeprefix("/").partition(" ")
            if text.startswith("/") and commands and (command := commands.offered.get(name)):
                text = f"{name.capitalize()}: {rest}" if rest else command.description or name
            if len(text) > MAX_LENGTH:
                text = text[:MAX_LENGTH].rsplit(" ", 1)[0] + "…"
            session.append(Titled(text))
        await next()

    async def rename(title: str) -> str:
        if not (title := shortened(title, MAX_CHOSEN_LENGTH)):
            raise Failure("Give a title, as in `/rename Fix the parser`.")
        session.append(Titled(title))
        return f"This thread is now called {code(title)}."

    if commands:
        about = "Give this thread another title"
        commands.register(ctx, SlashCommand("rename", about, rename, "a title", at_once=True))
