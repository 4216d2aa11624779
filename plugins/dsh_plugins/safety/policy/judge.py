"""From an intent to a verdict.

Refusals come first. Then each part of the intent may raise a concern, and the call asks if any
did. "Always" grants the permits of all the concerns that have one.
"""

from anyio.lowlevel import checkpoint
from msgspec import Struct, structs

from dsh_acp.kernel import Failure
from dsh_acp.lib.patterns import Subject
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.markdown import code
from dsh_acp.seams.sandbox import Terms
from dsh_acp.seams.tools import Intent, Verdict
from dsh_plugins.safety.policy import access
from dsh_plugins.safety.policy.access import Concern, Situation
from dsh_plugins.safety.policy.grants import Permit, describe, summarize
from dsh_plugins.safety.policy.matching import matches

MAX_COMMAND_BYTES = 100_000
MAX_SCOPE_CHARACTERS = 1000


class Ruling(Struct, frozen=True):
    verdict: Verdict
    permits: tuple[Permit, ...] = ()
    """What "always" would grant."""
    terms: Terms = Terms()

    @property
    def label(self) -> str:
        return f"Always allow {summarize(self.permits)}"


async def refusal(intent: Intent, situation: Situation) -> str | None:
    command, mode = intent.command, situation.mode
    if command and len(command.line.encode(errors="replace")) > MAX_COMMAND_BYTES:
        return "A command can have at most 100 KB. Write it to a file, and run that."
    leaves = command and (command.reach != "sandbox" or command.writable)
    has_effect = intent.effect and not await _may_serve_a_plan(intent, situation)
    if mode in READ_ONLY_MODES and (intent.writes or has_effect or leaves):
        return f"Refused: in {mode} mode nothing may change or leave the sandbox."
    if await matches(intent, situation.patterns("deny"), situation.places):
        return "Refused by a deny rule in the user's config. Do not try another way to do it."
    return None


async def _may_serve_a_plan(intent: Intent, situation: Situation) -> bool:
    """Plans start from tickets and documents, which an outside service may hold."""
    if situation.mode != "plan" or not intent.service:
        return False
    return intent.service == "reads" or await situation.allows(Subject(effects=[intent.effect]))


async def judge(intent: Intent, situation: Situation) -> Ruling:
    try:
        refused = await refusal(intent, situation)
        if refused:
            return Ruling(Verdict("deny", refused))
        concerns, terms = await _concerns(intent, situation)
        if await matches(intent, situation.patterns("ask"), situation.places):
            concerns.append(Concern("A rule in your config asks about this.", needs_user=True))
        if situation.mode == "plan" and intent.service == "may_write":
            concerns.append(
                Concern("This is plan mode, and the call may change things.", needs_user=True)
            )
    except Failure as failure:
        return Ruling(Verdict("deny", str(failure)))
    if intent.once:
        concerns = [structs.replace(concern, permit=None, needs_user=True) for concern in concerns]
    concerns = [c for c in concerns if c.permit is None or c.permit not in situation.held]
    if all(concern.is_context for concern in concerns):
        return Ruling(Verdict("allow"), terms=terms)

    reasons = list(dict.fromkeys(concern.reason for concern in concerns if concern.reason))
    permits = _that_fit_the_card(concerns)
    if permits:
        reasons.append(f'"Always" allows {describe(permits, code)}.')
    needs_user = any(concern.needs_user for concern in concerns)
    return Ruling(Verdict("ask", "\n\n".join(reasons), needs_user=needs_user), permits, terms)


async def _concerns(intent: Intent, situation: Situation) -> tuple[list[Concern], Terms]:
    if situation.mode == "full-access":
        return [], Terms()
    about_files = [await access.reading(path, situation) for path in intent.reads]
    if len(intent.writes) > 1:
        situation = structs.replace(situation, places=await situation.places.for_many_writes())
    for path in intent.writes:
        await checkpoint()  # a rewind may write thousands
        about_files.append(await access.writing(path, situation))
    concerns = list(filter(None, about_files))
    for host in intent.hosts:
        if not await situation.allows(Subject(hosts=[host])):
            concerns.append(Concern(f"Contacts {code(host)}.", Permit("host", (host.lower(),))))
    if intent.effect and not await situation.allows(Subject(effects=[intent.effect])):
        concerns.append(Concern(f"Allow {intent.effect}?", Permit("effect", (intent.effect,))))
    if intent.command is None:
        return concerns, Terms()

    from dsh_plugins.safety.policy.lines import assess  # its tables take time to compile

    line = await assess(intent.command, situation)
    return concerns + line.concerns, line.terms


def _that_fit_the_card(concerns: list[Concern]) -> tuple[Permit, ...]:
    permits = list(dict.fromkeys(concern.permit for concern in concerns if concern.permit))
    permits = [permit for permit in permits if all(map(str.isprintable, permit.words))]
    while permits and len(describe(permits, code)) > MAX_SCOPE_CHARACTERS:
        permits.remove(max(permits, key=lambda permit: len("".join(permit.words))))
    return tuple(permits)
