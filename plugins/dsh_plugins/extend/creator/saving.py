"""Writes a plugin's file, and adds it to a preset at the end of the user's config."""

import tomllib
from collections.abc import Collection

from dsh_acp.kernel import Context
from dsh_acp.seams.config import Home
from dsh_acp.seams.markdown import block
from dsh_acp.seams.options import OptionsChanged
from dsh_acp.seams.tools import Intent, ToolError


def save(
    ctx: Context, name: str, source: str, preset: str, extends: str, presets: Collection[str]
) -> Intent:
    home = ctx[Home]
    config, file = home.config / "config.toml", home.config / "plugins" / f"{name}.py"
    before = config.read_text("utf-8-sig") if config.exists() else ""
    own = tomllib.loads(before).get("presets", {})
    row = own.get(preset, {}).get("plugins", {}).get(name)
    if preset in presets and preset not in own:
        raise ToolError(f"`{preset}` is not a preset of the user's. Choose a new name.")
    if extends not in presets:
        raise ToolError(f"There is no preset `{extends}` to extend.")
    if file.exists() and not row:
        raise ToolError(f"{file} exists. Mount the plugin under another name.")
    addition = ""
    if preset not in own:
        addition += f'\n[presets.{preset}]\nextends = "{extends}"\n'
    if not row:
        addition += f'\n[presets.{preset}.plugins.{name}]\nuse = "plugins/{name}.py"\n'
    try:
        tomllib.loads(before + addition)
    except tomllib.TOMLDecodeError as error:
        raise ToolError(f"This cannot be added to {config}: {error}") from None

    async def run() -> str:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source, "utf-8")
        with config.open("a", encoding="utf-8") as end:
            end.write(addition)
        ctx.emit(OptionsChanged())
        return f"Saved as {file}, in the preset `{preset}`."

    return Intent(
        f"Save the plugin {name} in the preset {preset}",
        run,
        effect="this code to run in every session of that preset, outside the sandbox",
        once=True,
        detail=f"{block(source, 'python')}\n\nAdded to {config}:\n\n{block(addition, 'toml')}",
    )
