"""Questions as one form, which the protocol calls an elicitation."""

from collections.abc import Sequence

from dsh_acp.seams.data import Json
from dsh_acp.seams.user import Filled, Question


def form(call: str, questions: Sequence[Question]) -> Json:
    properties = {name: field for group in _groups(questions) for name, field in group.items()}
    return request(call, "The agent needs your answer to go on.", {"properties": properties})


def request(call: str, message: str, schema: Json) -> Json:
    requested = {"type": "object", "properties": schema.get("properties") or {}}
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
            return [_words([content.get(name) for name in group]) for group in _groups(questions)]
    return [""] * len(questions)


def _groups(questions: Sequence[Question]) -> list[Json]:
    return [_fields(f"question_{n}", question) for n, question in enumerate(questions, start=1)]


def _fields(name: str, question: Question) -> Json:
    """The question's options, and always a place for an answer that is not among them."""
    if not question.options:
        return {name: {"type": "string", "title": question.question}}
    choices = [
        {"const": option.label, "title": option.label}
        | ({"description": option.description} if option.description else {})
        for option in question.options
    ]
    several = {"type": "array", "items": {"anyOf": choices}}
    picker: Json = several if question.multi_select else {"type": "string", "oneOf": choices}
    return {
        name: picker | {"title": question.question},
        f"{name}_other": {"type": "string", "title": "Something else"},
    }


def _words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_words, value)))
    return "" if value is None else str(value).strip()
