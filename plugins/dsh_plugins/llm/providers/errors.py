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
from dsh_acp.seams.providers import Endpoint

MAX_WORDS = 600

# In order: some rate limits also speak of too many tokens.
_NO_BALANCE = r"insufficient[_ ](quota|balance|credits)|credit balance"
_PLAN_PAGE = "https://chatgpt.com/settings/usage"
_FINAL = {
    "subscription_sharing_usage_limit_exceeded": (
        f"The ChatGPT plan's limit is reached. Manage usage at {_PLAN_PAGE}, or pick another model."
    ),
    "subscription_sharing_user_not_eligible": (
        "This ChatGPT account cannot share its plan. Run `dsh-acp login` for another provider."
    ),
    "requires --jinja": "Start llama-server with --jinja.",
    "requires --enable-auto-tool-choice": (
        "Start vLLM with --enable-auto-tool-choice, and the --tool-call-parser for this model."
    ),
    "requires more system memory": (
        "Close other programs, set a smaller `context_window`, or pick a smaller model."
    ),
    "does not support tools|no endpoints found that support tool": "Pick a model that takes tools.",
}
_BAD_CALL = r"tool_use_failed|malformed_function_call|tool call validation failed"
_BUSY = r"rate.?limit|too many requests|throttl|overloaded"
_CURES: dict[Fault, str] = {
    "overflow": (
        r"maximum context length|prompt (is )?too long|request_too_large|context_length_exceeded"
        r"|exceeds the (available )?context|maximum allowed input length|no user query found"
        r"|input token count.*exceeds the maximum|greater than the context length"
        r"|context length of only|context size has been exceeded|exceed context limit"
        r"|context length is only|too_many_prompt_tokens|maximum prompt length"
        r"|too large for model with|exceeded model token limit|range of input length"
        r"|context window exceeds limit|reduce the length of the messages"
        # Local servers word it anew in every other version.
        r"|(exceed\w*|overflow\w*|(long|larg|great)er than|(not|n't) fit|too (long|large) for)"
        r"[\w' ]{0,40} context[ _](length|window|size|limit)"
        r"|context[ _](length|window|size|limit)[\w ]{0,20}(exceeded|overflow)"
    ),
    "reasoning": (
        r"bound to a different conversation|invalid_encrypted_content|items are not persisted"
        r"|invalid .?signature|thought.signature|required following item"
    ),
    "image": r"image|multimodal",
}
_WINDOW = re.compile(
    r"(?:context length (?:is only|is|of only|only supports) |context size \(|n_ctx: )(\d+)"
    r"|> (\d+) maximum"
)
_WAIT = re.compile(
    r"(?:retrydelay\W+|(?:retry|try again) in )(?:(\d+)m(?=\d))?(\d+(?:\.\d+)?)(m?s)"
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


def refusal(
    endpoint: Endpoint, body: Any, status: int | None = None, headers: Mapping[str, str] = {}
) -> ModelError:
    """`body` is an HTTP error's text or, without `status`, an event from inside a stream."""
    body = _decoded(body)
    error, said = _innermost(body), f"answered {status}" if status else "reported an error"
    status = status or _status(error)
    everything = json.dumps(body)[:10_000].lower()
    kind, advice = _diagnose(endpoint, status, everything)
    words = " ".join(redact(endpoint, _words(error)).split())[:MAX_WORDS].rstrip(".")
    message = f"{endpoint.provider} {said}: {words or 'no reason given'}. {advice}"
    window = _WINDOW.search(everything)
    stated = int(window[1] or window[2]) if window else None
    wait = _retry_after(headers)
    if wait is None:
        wait = _wait_in(everything)
    bad_call = words if re.search(_BAD_CALL, everything) else ""
    return ModelError(message.strip(), kind, wait, status, stated, bad_call)


def redact(endpoint: Endpoint, text: str) -> str:
    """Providers and proxies echo credentials in their errors."""
    values = (endpoint.settings.headers or {}).values()
    # A short key is a local server's placeholder, such as "ollama".
    for secret in (endpoint.key, *(word for value in values for word in value.split())):
        if len(secret) >= 8:
            text = text.replace(secret, "[key]")
    return text


def _diagnose(endpoint: Endpoint, status: int | None, text: str) -> tuple[Fault, str]:
    for pattern, advice in _FINAL.items():
        if re.search(pattern, text):
            return "final", advice
    if re.search(_BAD_CALL, text):
        return "transient", ""
    if status == 402 or re.search(_NO_BALANCE, text):
        return "final", f"Add credit to your {endpoint.provider} account, or pick another model."
    if status == 403 and endpoint.settings.sign_in == "chatgpt":
        return "final", "OpenAI does not allow this for your plan or region. Pick another model."
    if status in (401, 403) or "api key not valid" in text:
        return "final", _about_the_key(endpoint)
    if status == 429 or re.search(_BUSY, text):
        return "transient", ""
    for kind, pattern in _CURES.items():
        # A gateway may pass an overflow on as its own 502, and waiting would not cure it.
        if (kind == "overflow" or (status or 0) <= 500) and re.search(pattern, text):
            return kind, ""
    if status == 413:
        return "overflow", ""
    if status is None or status in (408, 409) or status >= 500:
        return "transient", ""
    if endpoint.settings.server == "ollama" and re.search("model .* not found", text):
        return "final", f"Run `ollama pull {endpoint.model}`, or pick another model."
    if status == 404 or status < 400 or re.search(r"model.*(not|n't).(exist|found)", text):
        return "final", "Check the model's name and the provider's `base_url`."
    return "final", "Run `dsh-acp doctor` to test this model, or pick another."


def _about_the_key(endpoint: Endpoint) -> str:
    if endpoint.settings.key_command:
        return "Check what the provider's `key_command` prints."
    if endpoint.settings.sign_in:
        return f"Sign in again: run `dsh-acp login {endpoint.provider}`."
    return f"Check the key: run `dsh-acp login`, or set {variable(endpoint.provider)}."


def _decoded(body: Any) -> Any:
    if isinstance(body, str):
        with suppress(ValueError):
            return json.loads(body)
    return body


def _innermost(body: Any) -> Any:
    match _decoded(body):
        case [first, *_]:
            return _innermost(first)
        case {"error": inner} if inner:
            return _innermost(inner)
    return _decoded(body)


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


def _wait_in(text: str) -> float | None:
    """Gemini and Groq state the wait in the body."""
    found = _WAIT.search(text)
    if not found:
        return None
    minutes, amount, unit = found.groups()
    return 60 * int(minutes or 0) + float(amount) / (1000 if unit == "ms" else 1)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
