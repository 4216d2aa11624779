"""Running one hook, and what its status and its output mean."""

import json
import re
from os.path import normpath
from pathlib import Path
from typing import Literal

import anyio
from msgspec import Struct, structs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.secrets import redact
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Completed, FindSetup, Launch, Processes, variables
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_plugins.project.hooks.settings import Handler, Hook

SECONDS = 600
MAX_OUTPUT_BYTES = 2**20
MAX_CHARACTERS = 10_000

Decision = Literal["", "allow", "ask", "deny"]
_DECISIONS: dict[str, Decision] = {
    "allow": "allow",
    "approve": "allow",
    "ask": "ask",
    "deny": "deny",
    "block": "deny",
}


class Outcome(Struct, frozen=True):
    decision: Decision = ""
    reason: str = ""
    context: str = ""
    """For the model."""
    message: str = ""
    """For the user."""
    halts: bool = False
    """Whether the turn is to end."""
    updated_input: Json | None = None
    updated_output: object = None


async def run(ctx: Context, hook: Hook, payload: Json) -> Outcome:
    """The user is told of a hook that breaks. It blocks only if its `onFailure` says so."""
    seconds, outcome = hook.handler.timeout or SECONDS, Outcome()
    blocks = hook.handler.on_failure == "block"
    try:
        with anyio.fail_after(seconds):
            done = await _execute(ctx, hook, encode(payload))
    except TimeoutError:
        trouble = f"was stopped after {seconds:g} s"
    except (Failure, OSError, ValueError) as error:
        trouble = f"could not start: {error}"
    else:
        output = done.stdout.decode("utf-8-sig", errors="replace").strip()
        errors, said = _text(done.stderr.decode(errors="replace")), _json_object(output)
        outcome = _read(said or {}, payload)
        if done.status == 2:
            reason = outcome.reason if outcome.decision == "deny" else ""
            if hook.event == "PermissionRequest":  # where only the JSON decides
                return outcome if outcome.decision == "deny" else Outcome()
            return structs.replace(outcome, decision="deny", reason=reason or errors)
        is_broken = said is None and output.startswith("{")
        if len(done.stdout) > MAX_OUTPUT_BYTES and (blocks or is_broken):
            trouble, blocks = "gave an answer of over 1 MB", True  # which may have been a refusal
        elif done.status and outcome.decision != "deny":
            trouble = f"failed with status {done.status}"
            if errors:
                trouble += f": {code(errors[-300:])}"
        elif said is None and hook.event in ("SessionStart", "UserPromptSubmit"):
            return Outcome(context=_text(output))
        elif is_broken and hook.event in ("PreToolUse", "PermissionRequest"):
            trouble = "gave an answer that is not valid JSON"
        else:
            return outcome
    message = f"The {hook.event} hook {code(hook.handler.line)} {trouble}."
    if blocks:
        return Outcome("deny", message, message=message)
    return structs.replace(outcome, message=f"{message} {outcome.message}")


async def _execute(ctx: Context, hook: Hook, input: bytes) -> Completed:
    is_elsewhere = hook.reach == "host" and ctx.get(Target) is not None
    cwd = ctx[Session].local_cwd if is_elsewhere else ctx[Session].cwd
    cwd = Path(normpath(cwd / hook.folder))
    places = {"CLAUDE_PROJECT_DIR": str(cwd)}
    if hook.plugin_root:
        places["CLAUDE_PLUGIN_ROOT"] = hook.plugin_root
    env = variables(ctx, with_secrets=True) | places
    if hook.event == "SessionStart" and (hook.reach == "host" or ctx.get(Target) is None):
        env["CLAUDE_ENV_FILE"] = str(ctx[Session].file(FindSetup.HOOKS_FILE))
    launch = Launch(_argv(hook.handler, places), cwd, hook.reach, env, stdin=True, is_own=True)
    return await ctx[Processes].run(launch, input + b"\n", MAX_OUTPUT_BYTES + 1)


def _argv(handler: Handler, places: dict[str, str]) -> tuple[str, ...]:
    if handler.args is None:
        return ("bash", "-c", handler.command)
    words = (handler.command, *handler.args)
    return tuple(re.sub(r"\$\{(\w+)\}", lambda m: places.get(m[1], m[0]), word) for word in words)


def _json_object(output: str) -> Json | None:
    try:
        said = json.loads(output)
    except (ValueError, RecursionError):
        return None
    return said if isinstance(said, dict) else None


def _read(said: Json, payload: Json) -> Outcome:
    specific = said.get("hookSpecificOutput")
    if isinstance(specific, dict):
        said |= specific
    answer = said.get("decision")
    if isinstance(answer, dict):  # to a request for permission
        said |= answer | {"decision": answer.get("behavior"), "reason": answer.get("message")}
    if said.get("continue") is False or said.get("interrupt") is True:
        reason = _text(said.get("stopReason") or said.get("reason"))
        return Outcome("deny", reason, message=f"A hook ended the turn. {reason}", halts=True)
    word = _text(said.get("permissionDecision") or said.get("decision")).lower()
    decision = _DECISIONS.get(word, "")
    reason = _text(said.get("permissionDecisionReason") or said.get("reason"))
    updated = said.get("updatedInput")
    if not isinstance(updated, dict) or updated == payload.get("tool_input"):
        updated = None
    context, message = _text(said.get("additionalContext")), _text(said.get("systemMessage"))
    output = said.get("updatedToolOutput", said.get("updatedMCPToolOutput"))
    return Outcome(decision, reason, context, message, False, updated, output)


def _text(value: object) -> str:
    return redact(str(value or "")).strip()[:MAX_CHARACTERS]
