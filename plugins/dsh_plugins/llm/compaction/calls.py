"""The part of `/context` that names the calls that take the most tokens, and the repeated ones."""

from collections import Counter

from dsh_acp.lib.wording import shortened
from dsh_acp.seams.events import ToolCalled
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import AssistantMessage, ToolMessage
from dsh_acp.seams.session import Session
from dsh_plugins.llm.compaction.token_estimate import size, tokens_in

MAX_LISTED = 5
MAX_TITLE_CHARACTERS = 60


def costly_calls(session: Session, scale: float) -> list[str]:
    """Lines of Markdown. `scale` turns estimated tokens into the provider's."""
    messages = session.transcript.messages
    replies = [message for message in messages if isinstance(message, AssistantMessage)]
    results = {each.call_id: size([each]) for each in messages if isinstance(each, ToolMessage)}
    titles = {card.id: card.title for card in session.all(ToolCalled)}
    calls = []
    times, tokens_of_all = Counter[tuple[str, str, str]](), Counter[tuple[str, str, str]]()
    for number, reply in enumerate(replies, start=1):
        for call in reply.calls:
            title = code(shortened(titles.get(call.id, call.name), MAX_TITLE_CHARACTERS))
            tokens = round((tokens_in(call.arguments) + results.get(call.id, 0)) * scale)
            calls.append((tokens, len(replies) - number, title))
            times[title, call.name, call.arguments] += 1
            tokens_of_all[title, call.name, call.arguments] += tokens
    if not calls:
        return []
    lines = ["", "The largest calls. Each later request carries them again:", ""]
    for tokens, requests, title in sorted(calls, reverse=True)[:MAX_LISTED]:
        carried = "1 request" if requests == 1 else f"{requests:,} requests"
        lines.append(f"- {title}: {tokens:,} tokens, in {carried} so far")
    repeats = [(key, tokens) for key, tokens in tokens_of_all.most_common() if times[key] > 1]
    if repeats:
        lines += ["", "Calls that were repeated:", ""]
    for key, tokens in repeats[:MAX_LISTED]:
        lines.append(f"- {key[0]}: {times[key]} times, {tokens:,} tokens in all")
    return lines
