"""Whoever answers a session's questions: a person at an editor, a program, a parent agent."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Event, Notice, ToolCalled
from dsh_acp.seams.markdown import code


class Unanswered(Failure):
    """The question could not be put, or came back with an error. That is not a refusal."""


class Answer(Struct, frozen=True):
    id: str
    label: str
    kind: Literal["allow_once", "allow_always", "reject_once", "reject_always"]


class Suggestion(Struct, frozen=True):
    label: str
    description: str = ""


class Question(Struct, frozen=True):
    question: str
    options: tuple[Suggestion, ...] = ()
    multi_select: bool = False


class Filled(Struct, frozen=True):
    action: Literal["accept", "decline", "cancel"]
    content: Json | None = None


class ReasonAwaited(Event, frozen=True):
    """The user said no. The turn ends after this step, so that their next prompt can say why."""

    type = "user/reason"

    def for_editor(self) -> Notice:
        return Notice("Say what should happen instead in your next message.")


class User(Protocol):
    @property
    def has_forms(self) -> bool:
        """Whether `fill` can ask for text."""
        return False

    @property
    def sees_output(self) -> bool:
        """Whether a command's card shows all of its output."""
        return True

    @property
    def names_options(self) -> bool:
        """Whether `choose` shows each answer's label. Otherwise it shows one of each kind."""
        return True

    @property
    def sees_unprompted_turns(self) -> bool:
        """Whether a turn that no prompt began could be seen and stopped."""

    async def choose(
        self, card: ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        """The id of the answer picked on a call's card, or None if the dialog was dismissed."""

    async def ask(self, card: ToolCalled, questions: Sequence[Question]) -> list[str]:
        """The answer to each question in words, or "" for one that got none.

        Unless overridden it uses `choose`, so it can put only questions with a single pick.
        """
        return [await _pick(self, card, question) for question in questions]

    async def fill(self, card: ToolCalled, message: str, schema: Json) -> Filled:
        """Have a form filled in. Its schema is a flat object, as in MCP's elicitation.

        Unless overridden it uses `choose`, so it can ask only for fields that have fixed choices.
        """
        return await _fill_by_picking(self, card, message, schema)


async def _pick(user: User, card: ToolCalled, question: Question) -> str:
    if question.multi_select or not question.options:
        return ""
    labels = {f"option_{n}": option.label for n, option in enumerate(question.options, start=1)}
    answers = [Answer(id, label, "allow_once") for id, label in labels.items()]
    answers.append(Answer("reject_once", "Something else", "reject_once"))
    meanings = "".join(f"\n- {o.label}: {o.description}" for o in question.options if o.description)
    return labels.get(await user.choose(card, answers, question.question + meanings) or "", "")


_DECLINE = Answer("reject_once", "Decline", "reject_once")


async def _fill_by_picking(user: User, card: ToolCalled, message: str, schema: Json) -> Filled:
    fields: Json = schema.get("properties") or {}
    choices = {name: _choices(field) for name, field in fields.items()}
    for name in schema.get("required") or ():
        if not choices.get(name):
            raise Unanswered(f"{code(name)} has to be typed, and this editor has no forms")
    content: Json = {}
    picked: str | None = "allow_once"
    if not any(choices.values()):
        accept = Answer("allow_once", "Accept", "allow_once")
        picked = await user.choose(card, [accept, _DECLINE], message)
    for name, options in choices.items():
        if not options:
            continue
        by_id = {f"option_{n}": option for n, option in enumerate(options, start=1)}
        answers = [Answer(id, label, "allow_once") for id, (label, _) in by_id.items()]
        title = code(str(fields[name].get("title") or name))
        picked = await user.choose(card, [*answers, _DECLINE], f"{message}\n\n{title}")
        if picked not in by_id:
            break
        _, content[name] = by_id[picked]
    if picked is None:
        return Filled("cancel")
    return Filled("decline") if picked == _DECLINE.id else Filled("accept", content)


def _choices(field: object) -> list[tuple[str, object]]:
    """The label and the value of each choice that a form's field offers."""
    match field:
        case {"type": "boolean"}:
            return [("Yes", True), ("No", False)]
        case {"enum": list(values)}:
            return [(str(value), value) for value in values]
        case {"oneOf": list(options)}:
            constants = [each for each in options if isinstance(each, dict) and "const" in each]
            return [(str(each.get("title") or each["const"]), each["const"]) for each in constants]
    return []
