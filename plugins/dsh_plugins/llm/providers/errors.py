"""From a provider's error to what kind of fault it is, and what the user can do about it."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from dsh_acp.seams.credentials import variable
from dsh_acp.seams.llm import Fault, ModelError
from dsh_plugins.llm.providers.catalogue import Endpoint

MAX_WORDS = 600

# In order: some rate limits also speak of too many tokens.
_NO_BALANCE = r"insufficient[_ ](quota|balance|credits)|credit balance"
_BUSY = r"rate.?limit|too many requests|throttl|overloaded"
_CURES: dict[Fault, str] = {
    "overflow": (
        r"maximum context length|prompt (is )?too long|request_too_large|context_length_exceeded"
        r"|exceeds the (available )?context|maximum allowed input length|no user query found"
        r"|input token count.*exceeds the maximum|greater than the context length"
        r"|context length of only|context size has been exceeded|exceed context limit"
    ),
    "reasoning": (
        r"bound to a different conversation|invalid_encrypted_content|items are not persisted"
        r"|invalid .?signature|thought.signature|required following item"
    ),
    "image": r"image|multimodal",
}
_WINDOW = re.compile(r"(?:context length (?:is|of only) |context size \()(\d+)|> (\d+) maximum")
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


class Reported(Exception):
    """An error event inside a stream. Its argument is the event."""


def refusal(
    endpoint: Endpoint, body: Any, status: int | None = None, headers: Mapping[str, str] = {}
) -> ModelError:
    """`body` is an HTTP error's text or, without `status`, an event from inside a stream."""
    if isinstance(body, str):
        with suppress(ValueError):
            body = json.loads(body)
    error, said = _innermost(body), f"answered {status}" if status else "reported an error"
    status = status or _status(error)
    everything = json.dumps(body)[:10_000].lower()
    kind, advice = _diagnose(endpoint, status, everything)
    words = " ".join(redact(endpoint, _words(error)).split())[:MAX_WORDS].rstrip(".")
    message = f"{endpoint.provider} {said}: {words or 'no reason given'}. {advice}"
    window = _WINDOW.search(everything)
    stated = int(window[1] or window[2]) if window else None
    return ModelError(message.strip(), kind, _retry_after(headers), status, stated)


def redact(endpoint: Endpoint, text: str) -> str:
    """Providers and proxies echo credentials in their errors."""
    values = (endpoint.settings.headers or {}).values()
    # A short key is a local server's placeholder, such as "ollama".
    for secret in (endpoint.key, *(word for value in values for word in value.split())):
        if len(secret) >= 8:
            text = text.replace(secret, "[key]")
    return text


def _diagnose(endpoint: Endpoint, status: int | None, text: str) -> tuple[Fault, str]:
    if status == 402 or re.search(_NO_BALANCE, text):
        return "final", f"Add credit to your {endpoint.provider} account, or pick another model."
    if status in (401, 403) or "api key not valid" in text:
        return "final", f"Check the key: run `dsh-acp login`, or set {variable(endpoint.provider)}."
    if status == 429 or re.search(_BUSY, text):
        return "passing", ""
    for kind, pattern in _CURES.items():
        if (status or 0) <= 500 and re.search(pattern, text):
            return kind, ""
    if status == 413:
        return "overflow", ""
    if status is None or status in (408, 409) or status >= 500:
        return "passing", ""
    if status == 404 or status < 400 or re.search(r"model.*(not|n't).(exist|found)", text):
        return "final", "Check the model's name and the provider's `base_url`."
    return "final", ""


def _innermost(body: Any) -> Any:
    match body:
        case [first, *_]:
            return _innermost(first)
        case {"error": inner} if inner:
            return _innermost(inner)
    return body


def _words(error: Any) -> str:
    match error:
        case {"message": message, "metadata": {"raw": raw}}:
            return f"{message}: {raw}"
        case {"message": message} | {"detail": message}:
            return str(message)
    return str(error)


def _status(error: Any) -> int | None:
    match error:
        case {"code": int(code)} if 400 <= code < 600:
            return code
        case {"code": str(name)} if name in _STATUS_OF_TYPE:
            return _STATUS_OF_TYPE[name]
        case {"type": str(name)}:
            return _STATUS_OF_TYPE.get(name)
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
