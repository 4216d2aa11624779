"""Print what an editor needs to start the agent, or add it to the editor's settings."""

import itertools
import json
import os
import shutil
import sys
import sysconfig
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dsh_acp.cli.setup import jsonc
from dsh_acp.kernel import Failure
from dsh_acp.lib.storage import write_atomically

SNIPPETS = {
    "zed": "zed/settings.json",
    "neovim": "neovim/init.lua",
    "jetbrains": "jetbrains/acp.json",
    "emacs": "emacs/dsh-acp.el",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("editor", choices=SNIPPETS, type=str.lower)
    parser.add_argument("--write", action="store_true", help="add it to Zed's or JetBrains' file")


async def main(arguments: Namespace) -> int:
    snippet, settings = _snippet(arguments.editor), _settings_file(arguments.editor)
    if not arguments.write:
        where = f"{settings}, or run this again with --write" if settings else "your init file"
        print(f"Add this to {where}:\n", file=sys.stderr)
        print(snippet, end="")
    elif settings:
        _add(json.loads(snippet)["agent_servers"]["dsh"], settings)
    else:
        raise Failure("--write is for zed and jetbrains. Leave it out, and paste what is printed.")
    return 0


def _snippet(editor: str) -> str:
    package = Path(__file__).parents[2]
    # An installed package holds the folder. In a checkout it is beside the package.
    configs = package / "editor-configs"
    configs = configs if configs.is_dir() else package.parent / "editor-configs"
    paths = {"dsh-acp": _executable(), "/path/to/editor-configs/neovim": configs / "neovim"}
    snippet = (configs / SNIPPETS[editor]).read_text(encoding="utf-8")
    for placeholder, path in paths.items():
        snippet = snippet.replace(f'"{placeholder}"', json.dumps(str(path), ensure_ascii=False))
    return snippet


def _executable() -> Path:
    """This program's absolute path. An editor started from the desktop has a PATH of its own."""
    if Path(sys.argv[0]).name == "dsh-acp":
        return Path(sys.argv[0]).absolute()
    return Path(sysconfig.get_path("scripts"), "dsh-acp")


def _settings_file(editor: str) -> Path | None:
    chosen = os.environ.get("XDG_CONFIG_HOME") if sys.platform != "darwin" else None
    return {
        "zed": Path(chosen or Path.home() / ".config", "zed/settings.json"),
        "jetbrains": Path.home() / ".jetbrains/acp.json",
    }.get(editor)


def _add(entry: dict[str, object], file: Path) -> None:
    try:
        old = new = file.read_bytes().decode() if file.exists() else ""
        for key, value in reversed(entry.items()):
            if value:  # the user's own `args` and `env` stay
                new = jsonc.put(new, ("agent_servers", "dsh", key), value)
        if new == old:
            print(f"{file} already has it.")
            return
        _replace(file, new)
    except (OSError, ValueError, RecursionError) as error:
        raise Failure(f"{file} was left as it is: {error}") from None
    print(f"Added dsh to {file}. Start a thread with it from the editor's agent panel.")


def _replace(file: Path, text: str) -> None:
    target = file.resolve()  # it may be a link into a repository of dotfiles
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        names = (file.with_name(f"{file.name}.bak{n or ''}") for n in itertools.count())
        backup = next(name for name in names if not name.exists())
        shutil.copy2(target, backup)
        print(f"The old settings are in {backup}.")
    write_atomically(target, text.encode())
