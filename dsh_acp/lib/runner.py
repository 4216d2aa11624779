"""Puts prompts to a session that nobody watches: for reruns, replays, the SDK and `make eval`."""

from collections.abc import Iterable
from contextlib import suppress

import anyio
from msgspec import structs

from dsh_acp.kernel import Failure, Layer, Scope
from dsh_acp.lib.outcome import Outcome, outcome_of
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Prompted
from dsh_acp.seams.session import Session

JOB_SECONDS = 600
"""How long a turn waits for its jobs, if the run has no deadline."""


def limits(steps: int | None, seconds: float | None, dollars: float | None = None) -> Layer:
    """The config for such a session. The caller keeps the deadline itself."""
    rows: Json = {"jobs": {"wait_seconds": seconds or JOB_SECONDS}}
    if steps is not None:
        rows["step-limit"] = {"max_steps": steps}
    if dollars is not None:
        rows["spending"] = {"max_run_cost": dollars}
    return Layer("the command line", {"plugins": rows})


async def take_turn(scope: Scope, prompt: Prompted) -> Outcome:
    """Raises the turn's `Failure`. If the caller is cancelled, the turn is stopped first."""
    session, agent = scope[Session], scope[Agent]
    start = len(session.records)
    session.append(prompt)
    turn = agent.start()
    try:
        await turn.wait()
    except anyio.get_cancelled_exc_class():
        agent.cancel()
        with anyio.CancelScope(shield=True), suppress(Failure):
            await turn.wait()
        raise
    return outcome_of(session.records[start:])


async def play(
    scope: Scope, prompts: Iterable[Prompted], seconds: float | None = None
) -> tuple[Outcome, float]:
    """Gives the outcome of all turns, and their seconds. An error, a cap or the deadline ends it.

    Each prompt is taken from `prompts` only when the turn before it has ended.
    """
    records, began = scope[Session].records, anyio.current_time()
    start, error = len(records), ""
    with anyio.move_on_after(seconds) as deadline:
        for prompt in prompts:
            try:
                reason = (await take_turn(scope, prompt)).reason
            except Failure as failure:
                error = str(failure)
                break
            if reason in ("max_steps", "max_cost"):
                break
    outcome = outcome_of(records[start:])
    if deadline.cancelled_caught:
        outcome = structs.replace(outcome, reason="timeout")
    elif error:
        outcome = structs.replace(outcome, reason="error", error=error)
    return outcome, anyio.current_time() - began
