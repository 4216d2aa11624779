"""The protected files that everyday git has to change, so that it does not stop halfway.

The sandbox lets the command write them, and afterwards asks about any change that could run code.
Git acts on its config at once, also in the user's editor. So that file is open unasked only to a
line of nothing but git and readers.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib.git import repository_at, submodule_configs
from dsh_acp.lib.shell.invocation import git_parts
from dsh_acp.lib.shell.programs import INSTALLS_HOOKS, NODE_INSTALL, Words, leading
from dsh_acp.seams.boundary import PROTECTED
from dsh_acp.seams.markdown import code
from dsh_acp.seams.sandbox import Terms, is_harmless_git_setting
from dsh_plugins.safety.policy.access import Concern
from dsh_plugins.safety.policy.parts import Part
from dsh_plugins.safety.policy.places import Places

_MOVES_THE_WORK_TREE = (
    *("switch", "checkout", "merge", "pull", "rebase", "reset", "restore", "stash"),
    *("cherry-pick", "revert", "am", "apply", "bisect", "rm", "mv"),
)
_MAY_SET_CONFIG = ("push", "pull", "fetch", "branch", "checkout", "switch", "remote", "worktree")
_SETS_CONFIG = re.compile(
    r"(push|pull|fetch|branch) (.* )?(-\w*u|--set-upstream\S*|--unset-upstream) .*"
    r"|(checkout|switch|branch|worktree) (.* )?(-t|--track\S*) .*|branch (.* )?(-[mM]|--move) .*"
    r"|remote (add|rename|remove|rm|set-url) .*"
    r"|submodule (add|init|deinit|sync|set-url|.*--init) .*",
    re.DOTALL,
)


async def openings(
    parts: Sequence[Part], workdir: Path, places: Places
) -> tuple[list[Concern], Terms]:
    commands = [
        git_parts(part.words).words
        for part in parts
        if part.program == "git" and not part.looks_read_only
    ]
    commands = [words for words in commands if words]
    installs = any(leading(part.invocation.tool, NODE_INSTALL) for part in parts)
    hooks = [part for part in parts if leading(part.invocation.tool, INSTALLS_HOOKS)]
    top = await places.checkout_of(workdir) if commands or installs or hooks else None
    if top is None:
        return [], Terms()

    # On a target there is none, and no sandbox that would have to open these files.
    repository = repository_at(top)
    reviewed = []
    if any(words[0] in _MOVES_THE_WORK_TREE for words in commands):
        reviewed += [top / name for name in PROTECTED if not name.startswith(".git/")]
        for path in repository.protected() if repository else ():
            if path.is_relative_to(top) and not path.is_relative_to(top / ".git"):
                reviewed.append(path)
    if repository and any(map(_updates_submodules, commands)):
        reviewed += submodule_configs(repository.common_dir)
    # An option before the subcommand, such as `-c`, could make git run anything.
    is_only_git = all(not words[0].startswith("-") for words in commands) and all(
        [p.has_harmless_variables and (p.program == "git" or await p.is_plain()) for p in parts]
    )
    settings = [setting for words in commands for setting in _settings_made(words)]
    keys = [key for key, value in settings if not is_harmless_git_setting(key, value)]
    sets_config = bool(settings) or any(_SETS_CONFIG.fullmatch(" ".join(w) + " ") for w in commands)
    may_set_config = any(words[0] in _MAY_SET_CONFIG for words in commands)

    concerns, approved = [], []
    names_husky = any("husky" in part.words for part in parts)
    if installs and (names_husky or await _uses_husky(top, places)):
        reviewed.append(top / ".husky")
        if repository and not any(".husky" in hooks.parts for hooks in repository.hook_folders()):
            keys.append("core.hookspath")
            concerns.append(
                Concern("It sets up husky, whose git hooks you then run.", needs_user=True)
            )
        if not await places.kind(top / ".husky/_"):
            concerns.append(Concern(f"It may create {code('.husky/_')}.", needs_user=True))
            approved.append(top / ".husky/_")
    if hooks and repository:
        concerns.append(Concern("It installs git hooks, which you then run.", needs_user=True))
        approved += repository.hook_folders()[-1:] or [repository.common_dir / "hooks"]
        if any("lfs" in part.words for part in hooks):
            reviewed.append(top / ".git/config")
            keys += [f"filter.lfs.{key}" for key in ("clean", "smudge", "process", "required")]
    if keys or (sets_config and not is_only_git):
        which = f" to set {', '.join(map(code, keys))}" if keys else ""
        concerns.append(
            Concern(f"It may change the protected `.git/config`{which}.", needs_user=True)
        )
    if keys or sets_config or (may_set_config and is_only_git):
        reviewed.append(top / ".git/config")
    return concerns, Terms(
        approved=tuple(approved), reviewed=tuple(reviewed), git_settings=tuple(keys)
    )


def _updates_submodules(words: Words) -> bool:
    return words[0] == "submodule" or any(word.startswith("--recurse-sub") for word in words)


def _settings_made(words: Words) -> list[tuple[str, str]]:
    """The key and value that a `git config` sets in the repository."""
    if words[0] != "config" or {"--global", "--system", "--file", "-f"} & set(words):
        return []
    names = [word for word in words[1:] if word not in ("set", "unset") and word[:2] != "--"]
    return [(names[0].lower(), "".join(names[1:2]))] if names else []


async def _uses_husky(top: Path, places: Places) -> bool:
    with suppress(OSError):
        package = await places.read(top / "package.json")
        return bool(re.search(rb'"\w+"\s*:\s*"[^"]*\bhusky\b', package))
    return False
