"""The page's Compare panel: the attempts of a thread's reruns."""

from anyio.to_thread import run_sync
from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib.secrets import redact
from dsh_acp.seams import reruns
from dsh_acp.seams.data import Json
from dsh_acp.seams.store import NoSuchSession, Store
from dsh_acp.seams.web import add_to_page

needs = (Store,)

MAX_PATCH_CHARACTERS = 100_000


def apply(ctx: Context) -> None:
    store = ctx[Store]

    def shown(attempt: reruns.Attempt) -> Json:
        patch = redact(attempt.patch.decode(errors="replace"))
        return structs.asdict(attempt) | {
            "patch": patch[:MAX_PATCH_CHARACTERS],
            "isCut": len(patch) > MAX_PATCH_CHARACTERS,
            "isRunning": not attempt.score and store.is_claimed(store.summary(attempt.id).header),
        }

    def find(id: str) -> list[Json]:
        try:
            return [shown(attempt) for attempt in reruns.attempts(store, id)]
        except NoSuchSession:  # a new chat has no log yet
            return []

    async def attempts(asked: Json) -> list[Json]:
        return await run_sync(find, str(asked.get("session")))

    add_to_page(ctx, __file__, attempts)
