"""Tries a request again after a passing fault, where the user can see it and stop it."""

import random
from typing import Annotated

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context, Next, Table
from dsh_acp.seams.agent import Ask
from dsh_acp.seams.events import Notice
from dsh_acp.seams.llm import Aside, ModelError, Reply
from dsh_acp.seams.session import Session

needs = (Session,)

MAX_BACK_OFF = 30
MAX_RETRY_AFTER = 300


class Settings(Table, frozen=True):
    retries: Annotated[int, Meta(ge=0)] = 5
    first_delay: Annotated[float, Meta(ge=0)] = 0.5


def apply(ctx: Context, settings: Settings) -> None:
    async def retry(_: Ask | Aside, attempt: Next[Reply]) -> Reply:
        for number in range(1, settings.retries + 1):
            try:
                return await attempt()
            except ModelError as error:
                if error.kind != "passing":
                    raise
                if (wait := error.retry_after or 0) > MAX_RETRY_AFTER:
                    advice = f"Try again in {wait / 60:.0f} minutes, or pick another model."
                    raise ModelError(f"{error} {advice}", status=error.status) from None
                back_off = min(settings.first_delay * 2 ** (number - 1), MAX_BACK_OFF)
                delay = wait or back_off * random.uniform(0.8, 1.2)
                text = f"{error} Trying again in {delay:.1f} s ({number} of {settings.retries})."
                ctx[Session].append(Notice(text, "warning"))
            await anyio.sleep(delay)
        return await attempt()

    ctx.wrap(Ask)(retry)
    ctx.wrap(Aside)(retry)
