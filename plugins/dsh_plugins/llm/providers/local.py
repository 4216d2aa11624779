"""What a local server says of one model: its window, its size and what it can do.

Paths that begin with `..` lead out of the `/v1` that a `base_url` ends in.
"""

import json
import re
from typing import Any

from msgspec import structs

from dsh_acp.seams.endpoints import EFFORTS
from dsh_acp.seams.http import is_loopback
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.providers import Provider, Quirks, Traits
from dsh_plugins.llm.providers.listing import traits_of
from dsh_plugins.llm.providers.transport import ProviderClient
from dsh_plugins.llm.providers.window import fitting_window

_MULTIPLES = {"K": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}
_HOLDS_SCHEMA_WITHOUT_THINKING = (0, 31, 2)
"""Before this version, Ollama ignores a schema if a model with a `PARSER` does not think."""


async def describe(server: ProviderClient) -> Traits:
    settings = server.endpoint.settings
    ask = {"ollama": _ollama, "lmstudio": _lmstudio, "llamacpp": _llamacpp}
    try:
        return await ask.get(settings.server or "", _listed)(server)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{server.endpoint.provider} did not describe its model.") from error


async def _listed(server: ProviderClient) -> Traits:
    models = (await _get(server, "models")).get("data") or []
    named = [model for model in models if model["id"] == server.endpoint.model]
    if server.endpoint.settings.server == "llamacpp" and len(models) == 1:
        named = models  # it answers to any name
    return traits_of(named[0]) if named else Traits()


async def _llamacpp(server: ProviderClient) -> Traits:
    listed = await _listed(server)
    props = await _get(server, "../props", model=server.endpoint.model, autoload="false")
    window = props.get("default_generation_settings", {}).get("n_ctx") or listed.context_window
    images = props.get("modalities", {}).get("vision")
    return structs.replace(listed, context_window=window, images=images)


async def _lmstudio(server: ProviderClient) -> Traits:
    """The window is that of the loaded model. `max_context_length` is only what it could be."""
    id = server.endpoint.model
    for model in (await _get(server, "../api/v1/models")).get("models") or ():
        loaded = {each["id"]: each["config"] for each in model.get("loaded_instances") or ()}
        if id in loaded or id == model["key"]:
            config: Any = loaded.get(id) or next(iter(loaded.values()), {})
            return Traits(
                config.get("context_length"),
                images=(model.get("capabilities") or {}).get("vision"),
                parameters=_count(model.get("params_string")),
            )
    for model in (await _get(server, "../api/v0/models")).get("data") or ():  # before 0.4
        if id == model["id"]:
            return Traits(model.get("loaded_context_length"), images=model.get("type") == "vlm")
    return Traits()


async def _ollama(server: ProviderClient) -> Traits:
    endpoint, compatible = server.endpoint, Quirks(truncates=True)
    tags = await _get(server, "../api/tags")
    if "models" not in tags:  # a proxy that passes on only /v1
        return Provider(api="chat", quirks=compatible)
    shown = json.loads(await server.ask("../api/show", {"model": endpoint.model}))
    info, can = shown.get("model_info") or {}, shown.get("capabilities") or ()
    family = info.get("general.architecture", "")
    shape = {key.removeprefix(f"{family}."): value for key, value in info.items()}
    trained = shape.get("context_length")
    known = Provider(images="vision" in can)
    if endpoint.settings.api == "ollama":
        efforts = await _efforts(server, shown, family) if "thinking" in can else ()
        known = structs.replace(known, efforts=efforts)
    if shown.get("remote_host") or not shown.get("modelfile"):  # it runs in Ollama's cloud
        return structs.replace(known, context_window=trained, holds_schema=False)

    running = _entry(await _get(server, "../api/ps"), endpoint.model).get("context_length")
    stated = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    if stated:
        window = int(stated[1])
    elif endpoint.settings.api == "ollama":
        weights = _entry(tags, endpoint.model).get("size") or 0
        fitting = fitting_window(shape, weights, here=is_loopback(endpoint.base_url))
        window = max(fitting, running or 0)
    else:
        window = running
    size = info.get("general.parameter_count")
    return structs.replace(
        known,
        context_window=window and min(window, trained or window),
        parameters=size or _count(shown.get("details", {}).get("parameter_size")),
        quirks=None if endpoint.settings.api == "ollama" else compatible,
    )


async def _efforts(server: ProviderClient, shown: Any, family: str) -> tuple[str, ...]:
    """The depths of thinking, least first. The first is used for a reply with a schema."""
    if family in ("gptoss", "gpt-oss"):
        return EFFORTS  # it cannot stop thinking
    if re.search(r"^PARSER (?!gemma4)", shown.get("modelfile") or "", re.MULTILINE):
        version = (await _get(server, "../api/version")).get("version", "")
        if tuple(map(int, re.findall(r"\d+", version))) < _HOLDS_SCHEMA_WITHOUT_THINKING:
            return ("on",)
    return ("off", "on")


def _entry(listing: Any, id: str) -> Any:
    names = (id.lower(), f"{id.lower()}:latest")
    return next((m for m in listing.get("models") or () if m["name"].lower() in names), {})


def _count(size: str | None) -> int | None:
    """The number in a label such as `3.1B`, `8x7B` or `30B-A3B`."""
    found = re.match(r"(?:(\d+)X)?(\d+(?:\.\d+)?)([KMBT])", (size or "").upper())
    return round(int(found[1] or 1) * float(found[2]) * _MULTIPLES[found[3]]) if found else None


async def _get(server: ProviderClient, path: str, **query: str) -> Any:
    """The JSON at a path, or nothing if this server or version has none there."""
    try:
        return json.loads(await server.ask(path, query=query))
    except ValueError:
        return {}
    except ModelError as error:
        if error.status in (400, 404, 405):
            return {}
        raise
