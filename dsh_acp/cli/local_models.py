"""Finding a model on this machine's servers, and having Ollama download one."""

import json
import os
import sys
from contextlib import suppress

import anyio

from dsh_acp.cli.dialog import ask, choose
from dsh_acp.cli.escaping import harmless
from dsh_acp.kernel import Failure, Scope
from dsh_acp.seams.credentials import Providers
from dsh_acp.seams.data import Json
from dsh_acp.seams.http import Http

OLLAMA = "ollama"
LISTING_SECONDS = 3
BAR_WIDTH = 30


def suggestion() -> tuple[str, str]:
    """The model of Ollama's library to suggest for this machine, and the size of its download."""
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    # The larger one needs a 16 GB machine, of which the system reports a little less.
    return ("qwen3.5:9b", "6.6 GB") if gigabytes > 14 else ("qwen3.5:4b", "3.4 GB")


async def find(scope: Scope) -> str | None:
    """A model of a running local server, as `provider/id`. On a terminal, the user picks it."""
    servers = {server.name: server for server in scope[Providers].known() if server.local}
    served: dict[str, list[str]] = {}

    async def list_models(name: str) -> None:
        with suppress(Failure), anyio.move_on_after(LISTING_SECONDS):
            served[name] = for_chat(await scope[Providers].models(name))

    async with anyio.create_task_group() as tasks:
        for name in servers:
            tasks.start_soon(list_models, name)
    models = [f"{name}/{id}" for name in servers for id in served.get(name, ())]
    models.sort(key=lambda model: model != f"{OLLAMA}/{suggestion()[0]}")
    if models:
        return choose("Model", models) if len(models) > 1 and sys.stdin.isatty() else models[0]
    if OLLAMA in served:
        return f"{OLLAMA}/{await offer_to_pull(scope, servers[OLLAMA].base_url)}"
    return None


def for_chat(ids: list[str]) -> list[str]:
    """Servers also list their embedding models, and LM Studio comes with one."""
    return [id for id in ids if "embed" not in id.lower()]


async def offer_to_pull(scope: Scope, base_url: str) -> str:
    """The id of the model that Ollama has pulled. Nothing is downloaded without a yes."""
    model, size = suggestion()
    lack = "Ollama is running, but has no model to chat with."
    question = f"{lack} Download {model} ({size})? [Y/n] "
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure(f"{lack} Run `ollama pull {model}` ({size}), and try again.")
    if ask(question).lower() not in ("", "y", "yes"):
        raise Failure("Nothing was downloaded. Get a model with `ollama pull NAME`, and try again.")
    try:
        await _pull(scope[Http], base_url, model)
    except Failure as failure:
        raise Failure(
            f"Ollama could not pull {model}: {str(failure).rstrip('.')}. To go on from where it "
            "stopped, try again."
        ) from None
    finally:
        print()
    return model


async def _pull(http: Http, base_url: str, model: str) -> None:
    client = http.client()
    import httpx2

    url = f"{base_url.rstrip('/').removesuffix('/v1')}/api/pull"
    # Ollama is silent while it verifies the download, which can take minutes.
    timeout = httpx2.Timeout(None, connect=LISTING_SECONDS)
    try:
        async with client.stream("POST", url, json={"model": model}, timeout=timeout) as response:
            async for line in response.aiter_lines():
                progress = json.loads(line)
                if "error" in progress:
                    raise Failure(str(progress["error"]))
                print(f"\r\x1b[K{harmless(_progress_line(progress))}", end="", flush=True)
                if progress.get("status") == "success":
                    return
    except httpx2.HTTPError:
        raise Failure("the connection broke") from None
    except ValueError:
        raise Failure("its answer was not JSON") from None
    raise Failure("the download ended early")


def _progress_line(progress: Json) -> str:
    total, completed = progress.get("total"), progress.get("completed", 0)
    if not total:
        return str(progress.get("status", ""))
    share = min(completed / total, 1)
    bar = ("█" * int(share * BAR_WIDTH)).ljust(BAR_WIDTH, "░")
    return f"{bar} {share:4.0%}  {completed / 1e6:,.0f} of {total / 1e6:,.0f} MB"
