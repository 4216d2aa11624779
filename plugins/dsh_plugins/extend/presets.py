"""The preset picker. Choosing a preset swaps the session's plugins, and keeps its conversation."""

from contextlib import suppress

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.options import Choice, Option, Options
from dsh_acp.seams.sessions import Sessions

needs = (Options, Sessions, Agent)


def apply(ctx: Context) -> None:
    sessions, options = ctx[Sessions], ctx[Options]
    known: dict[str, str] = {}

    def choices() -> list[Choice]:
        nonlocal known
        with suppress(Failure):  # while the config is broken, the last good list stands
            known = sessions.tree(ctx.scope).presets
        presets = {options.get("preset"): ""} | known
        return [Choice(name, name, description) for name, description in sorted(presets.items())]

    def check(preset: str) -> None:
        if ctx[Agent].busy:
            raise Failure("Stop the turn before changing the preset.")
        if not preset:
            raise Failure("Name a preset.")
        sessions.tree(ctx.scope, preset)

    async def changed() -> None:
        await sessions.reload(ctx.scope, keep_mounted=False)
        # A session that has begun ignores new defaults, so the preset's choices are made here.
        for id, value in sessions.tree(ctx.scope).pickers.items():
            await options.set(id, value.lower() if id == "mode" else value)

    options.add(ctx, Option("preset", "Preset", "", choices, check=check, changed=changed))
