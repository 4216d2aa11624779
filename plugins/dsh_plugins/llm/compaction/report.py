"""The answer to `/context`."""

from dsh_acp.seams.events import Compacting, PrefixReset, Usage
from dsh_acp.seams.markdown import block
from dsh_acp.seams.messages import AssistantMessage, Message, Prefix, ToolMessage
from dsh_acp.seams.session import Session
from dsh_plugins.llm.compaction.calls import costly_calls
from dsh_plugins.llm.compaction.token_estimate import TokenEstimate, size, tokens_in


def report(session: Session, estimate: TokenEstimate, window: int | None) -> str:
    if (prefix := session.transcript.prefix) is None:
        return "Nothing has been sent to the model yet."
    used = estimate.used()
    share = f" of {window:,} ({used / window:.0%})" if window else "; the window is not known"
    lines = [f"About {used:,} tokens{share}.", "", "| Part | Tokens, estimated |", "|---|--:|"]
    for name, tokens in _parts(session, prefix, estimate).items():
        lines.append(f"| {name} | {round(tokens * estimate.scale):,} |")
    lines += costly_calls(session, estimate.scale)
    usages = session.all(Usage)
    if own := [usage for usage in usages if usage.input and not usage.aside]:
        rate = sum(usage.cached for usage in own) / sum(usage.input for usage in own)
        last = own[-1].cached / own[-1].input
        lines += ["", f"Cache hits: {rate:.0%} of all input, {last:.0%} of the last request."]
    if resets := session.all(PrefixReset):
        lines += ["", f"Cache resets: {len(resets)}. The last reason: {resets[-1].reason}."]
    if costs := [usage.cost for usage in usages if usage.cost is not None]:
        unpriced = "" if len(costs) == len(usages) else ", without the requests of unknown price"
        lines += ["", f"Cost: ${sum(costs):.4f}{unpriced}."]
    if summaries := [each.summary for each in session.all(Compacting) if each.summary]:
        lines += ["", "The model's summary of the earlier conversation:", "", block(summaries[-1])]
    return "\n".join(lines)


def _parts(session: Session, prefix: Prefix, estimate: TokenEstimate) -> dict[str, int]:
    system = tokens_in(prefix.system)
    parts = {"System prompt": system, f"Tools ({len(prefix.tools)})": estimate.fixed() - system}
    for message in session.transcript.messages:
        parts[_kind(message)] = parts.get(_kind(message), 0) + size([message])
    return parts


def _kind(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        return "Replies and calls"
    if isinstance(message, ToolMessage):
        return "Tool results"
    return "Instructions, reminders and summaries" if message.source else "Your messages"
