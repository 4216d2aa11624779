"""Questions as one form, which the protocol calls an elicitation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dsh_acp.seams.data import Json
from dsh_acp.seams.user import Filled, Question, Suggestion

if TYPE_CHECKING:
    from dsh_acp.acp.messages import shared

    Fields = dict[str, shared.TextField | shared.ListField]


def form(call: str, questions: Sequence[Question]) -> shared.FormRequest:
    properties = {name: field for group in _groups(questions) for name, field in group.items()}
    return request(call, "The agent needs your answer to go on.", {"properties": properties})


def request(call: str, message: str, schema: Json) -> shared.FormRequest:
    requested: shared.FormSchema = {"type": "object", "properties": schema.get("properties") or {}}
    if schema.get("required"):
        requested["required"] = schema["required"]
    return {"mode": "form", "toolCallId": call, "message": message, "requestedSchema": requested}


def filled(response: Json) -> Filled:
    match response:
        case {"action": "accept"}:
            content = response.get("content")
            return Filled("accept", content if isinstance(content, dict) else {})
        case {"action": "decline"}:
            return Filled("decline")
    return Filled("cancel")


def answers(response: Json, questions: Sequence[Question]) -> list[str]:
    match response:
        case {"action": "accept", "content": dict(content)}:
            return [_answer(group, content) for group in _groups(questions)]
    return [""] * len(questions)


def _answer(fields: Fields, content: Json) -> str:
    """An editor cannot take back a single pick, so what is typed beside it counts in its place."""
    given = [content.get(name) for name in fields]
    if isinstance(given[0], list):
        return _words(given)
    return _words(given[-1]) or _words(given[0])


def _groups(questions: Sequence[Question]) -> list[Fields]:
    return [_fields(f"question_{n}", question) for n, question in enumerate(questions, start=1)]


def _fields(name: str, question: Question) -> Fields:
    """The question's options, and always a place for an answer that is not among them."""
    title = question.question
    if not question.options:
        return {name: {"type": "string", "title": title}}
    choices = [_choice(option) for option in question.options]
    fields: Fields = {}
    if question.multi_select:
        fields[name] = {"type": "array", "items": {"anyOf": choices}, "title": title}
    else:
        fields[name] = {"type": "string", "oneOf": choices, "title": title}
    fields[f"{name}_other"] = {"type": "string", "title": "Something else"}
    return fields


def _choice(option: Suggestion) -> shared.FormChoice:
    choice: shared.FormChoice = {"const": option.label, "title": option.label}
    if option.description:
        choice["description"] = option.description
    return choice


def _words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_words, value)))
    return "" if value is None else str(value).strip()
