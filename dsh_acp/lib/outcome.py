"""What came of some turns, read from the log: for `run`, the SDK, reruns and listings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from dsh_acp.seams import events
from dsh_acp.seams.checks import Checked
from dsh_acp.seams.events import Event, Obstacle, Record
from dsh_acp.seams.messages import text_of

Reason = Literal[
    "completed",
    "error",
    "check_failed",
    "check_unknown",
    "refused",
    Obstacle,
    "max_tokens",
    "timeout",
    "invalid_output",
    "interrupted",
]

EXPLANATIONS: dict[Reason, str] = {
    "check_failed": "A check failed.",
    "check_unknown": "It is not known whether the checks pass.",
    "refused": "Some of the work was refused.",
    "max_steps": "The turn reached its limit of steps.",
    "max_cost": "The turn was stopped by its cap on cost.",
    "max_rounds": "The goal ran out of rounds.",
    "max_tokens": "The reply was cut off at the model's limit of tokens.",
    "timeout": "The time ran out.",
    "jobs_running": "A background job did not end in time.",
    "blocked": "The work is blocked: the model gave up or declined, or a hook stopped it.",
    "interrupted": "The turn was stopped.",
}
_BY_ENDING: dict[events.Ending, Reason] = {
    "end_turn": "completed",
    "max_tokens": "max_tokens",
    "max_turn_requests": "max_steps",
    "refusal": "blocked",
    "cancelled": "interrupted",
    "interrupted": "interrupted",
    "error": "error",
}


class Spent(Struct, frozen=True):
    input: int = 0
    """The cached tokens included."""
    output: int = 0
    cached: int = 0
    cost: float = 0
    """In US dollars, of the requests whose price is known."""
    is_priced: bool = True
    """Whether that is all of them."""

    @property
    def whole_cost(self) -> float | None:
        return self.cost if self.is_priced else None

    def as_usage(self) -> dict[str, int]:
        """The token counts under the names that ACP gives them."""
        return {
            "inputTokens": self.input,
            "outputTokens": self.output,
            "cachedReadTokens": self.cached,
        }

    def in_dollars(self) -> str:
        if self.is_priced:
            return f"${self.cost:.4f}"
        return f"≥${self.cost:.4f}" if self.cost else "-"


class Refusal(Struct, frozen=True):
    tool: str
    title: str
    reason: str


class Outcome(Struct, frozen=True):
    reason: Reason = "completed"
    error: str = ""
    ending: events.Ending | None = None
    """How the last turn ended, in ACP's words if it has one."""
    answer: str = ""
    checked: Checked | None = None
    refusals: tuple[Refusal, ...] = ()
    steps: int = 0
    spent: Spent = Spent()

    @property
    def is_cut_short(self) -> bool:
        """Whether something other than the model's own last word ended it."""
        return self.reason not in ("completed", "refused")

    @property
    def explanation(self) -> str:
        return self.error or EXPLANATIONS.get(self.reason, "")


def outcome_of(records: Sequence[Record]) -> Outcome:
    """The first turn that was cut short gives the reason."""
    logged = [record.event for record in records]
    ends = [event for event in logged if isinstance(event, events.TurnEnded)]
    refusals = tuple(_refusals(logged))
    return Outcome(
        next(_obstacles(logged), "refused" if refusals else "completed"),
        next((end.error for end in ends if end.error), ""),
        ends[-1].reason if ends else None,
        _answer(logged),
        next((event for event in reversed(logged) if isinstance(event, Checked)), None),
        refusals,
        sum(isinstance(event, events.Replied) for event in logged),
        spent_in(logged),
    )


def spent_in(logged: Iterable[Event]) -> Spent:
    """A request that was stopped, or that got no count from its server, has no known price."""
    usages, open_requests = [], 0
    for event in logged:
        if isinstance(event, events.Usage):
            usages.append(event)
            open_requests -= not event.aside
        open_requests += isinstance(event, events.RequestSent)
        open_requests -= isinstance(event, events.RequestFailed)
    return Spent(
        sum(usage.input for usage in usages),
        sum(usage.output for usage in usages),
        sum(usage.cached for usage in usages),
        sum(usage.cost or 0 for usage in usages),
        open_requests <= 0 and all(usage.cost is not None for usage in usages),
    )


def _obstacles(logged: Sequence[Event]) -> Iterator[Reason]:
    waiting: list[events.Prompted] = []
    is_dismissed = False
    for event in logged:
        match event:
            case events.Prompted():
                waiting.append(event)
            case events.PromptAccepted():
                del waiting[:1]
            case events.PromptDismissed() if waiting:
                is_dismissed |= not waiting.pop(0).typed.lstrip().startswith(("/", "!"))
            case events.Unfinished(reason):
                yield reason
            case events.TurnEnded(ending) if ending != "end_turn":
                yield _BY_ENDING[ending]
            case events.TurnEnded() if is_dismissed:
                yield "blocked"


def _refusals(logged: Sequence[Event]) -> Iterable[Refusal]:
    """A refusal does not count if the same thing is done later, as after a guard's advice."""
    cards: dict[str, events.ToolCalled] = {}
    standing: dict[str, list[Refusal]] = {}
    for event in logged:
        if isinstance(event, events.ToolCalled):
            cards[event.id] = event
        elif isinstance(event, events.ToolFinished) and (card := cards.get(event.id)):
            if event.refused:
                refusal = Refusal(card.name, card.title, text_of(event.content))
                standing.setdefault(card.title, []).append(refusal)
            elif not event.failed:
                standing.pop(card.title, None)
    return (refusal for alike in standing.values() for refusal in alike)


def _answer(logged: Sequence[Event]) -> str:
    """Words that come with a call are narration. A plan that nobody accepted is the answer."""
    answer = plan = verdict = ""
    for event in logged:
        match event:
            case events.Replied(message):
                answer = "" if message.calls else message.text
            case events.Answered(text) | events.Rewound(text):
                answer = text
            case events.ToolCalled(kind="switch_mode", detail=detail):
                plan = detail
            case events.OptionSet("mode"):
                plan = ""
            case Checked(text=text):
                verdict = text
    was_asked = any(isinstance(event, events.RequestSent) for event in logged)
    return plan or answer or ("" if was_asked else verdict)
