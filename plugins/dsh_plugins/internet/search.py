"""`web_search`, offered once a provider is set up."""

from typing import Annotated

import anyio
from msgspec import Meta

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.events import TurnStarted
from dsh_acp.seams.tools import Intent, Result, ToolError, Tools
from dsh_acp.seams.web_search import WebSearch

needs = (Tools,)
wants = (WebSearch,)

MAX_QUERIES = 4
MAX_HITS = 8
MAX_SNIPPET = 500
SECONDS = 90


def apply(ctx: Context) -> None:
    if (provider := ctx.get(WebSearch)) is None:
        return

    async def search(queries: list[str]) -> Result:
        answers, failed = dict.fromkeys(queries, ""), set()

        async def ask(query: str) -> None:
            try:
                with anyio.fail_after(SECONDS):
                    hits = await provider.search(query)
            except Exception as error:
                late = isinstance(error, TimeoutError)
                answers[query] = f"No answer in {SECONDS} s." if late else str(Failure.of(error))
                failed.add(query)
            else:
                lines = (
                    f"- {h.title} <{h.url}> {h.snippet[:MAX_SNIPPET]}" for h in hits[:MAX_HITS]
                )
                answers[query] = "\n".join(" ".join(s.split()) for s in lines) or "No results."

        async with anyio.create_task_group() as searches:
            for query in answers:
                searches.start_soon(ask, query)
        text = "\n\n".join(f"{query}:\n{answer}" for query, answer in answers.items())
        return Result.of(text, failed=len(failed) == len(answers))

    async def web_search(
        queries: Annotated[list[str], Meta(min_length=1, max_length=MAX_QUERIES)],
    ) -> Intent:
        """Search the web. Gives titles, addresses and snippets."""
        if not (host := provider.host()):
            raise ToolError("Web search is no longer set up.")
        title = f"Search the web: {'; '.join(queries)}"
        return Intent(title, lambda: search(queries), hosts=(host,))

    @ctx.on(TurnStarted)
    def offer(_: TurnStarted) -> None:
        if "web_search" not in ctx[Tools].offered and provider.host():
            ctx[Tools].add(ctx, kind="fetch")(web_search)
