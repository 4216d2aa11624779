"""Tells the model where the private home made a difference: a write that did not reach the user's
home, or a config of theirs that a program did not get."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dsh_acp.lib import home, toolchains
from dsh_acp.lib.shell.invocation import Invocation
from dsh_acp.lib.shell.programs import CHORE, leading
from dsh_acp.lib.wording import listed
from dsh_acp.seams.markdown import code
from dsh_plugins.safety.sandbox.advice import MAX_PATHS, asking
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.run import Run

MAX_ENTRIES = 1000

_CONFIGS = (".{}rc", ".{}", ".config/{}", "Library/Application Support/{}")
_FORMATS = ("toml", "yaml", "yml", "json", "conf", "cfg", "ini")
_READ_NO_CONFIG_HERE = ("bash", "sh", "zsh", "fish")
_OF_TOOLCHAINS = (*toolchains.DOWNLOADS, *toolchains.SHARED, *toolchains.CACHES)
_QUIET = {
    *(home.tools_folder(name) for name in _OF_TOOLCHAINS),
    *(".local/share/pnpm", "Library/pnpm", ".local/share/virtualenv", ".local/share/pypoetry"),
} - {".local/lib"}
_KNOWN = {*_QUIET, *map(home.tools_folder, toolchains.CONFIG_FILES)}


class HomeNotes:
    def __init__(self) -> None:
        self._files: dict[Path, dict[str, int]] = {}
        self._told: set[str] = set()

    def before(self, folder: Path) -> None:
        if folder not in self._files:
            self._files[folder] = dict(_files_in(folder))

    def after(self, run: Run, plan: Plan, *, can_ask: bool) -> list[str]:
        if run.home is None or plan.only_reads:
            return []
        return [*self._about_writes(run, run.home, can_ask), *self._about_configs(run, plan)]

    def _about_writes(self, run: Run, folder: Path, can_ask: bool) -> Iterator[str]:
        old, new = self._files[folder], dict(_files_in(folder))
        self._files[folder] = new
        changed = [name for name, stamp in new.items() if old.get(name) != stamp]
        names = [name for name in dict.fromkeys(map(_told_as, changed)) if name not in self._told]
        # A tool's own folder changes at each run, so that is said once.
        self._told.update(name for name in names if name not in changed)
        names += [name for name in _changed_by_name(run, folder) if name not in names]
        if names:
            written = listed([code(f"~/{name}") for name in names], MAX_PATHS)
            places = [home.real_home() / name for name in names[:MAX_PATHS]]
            cure = f" If it must change there, {asking('writable_paths', places)}."
            yield (
                f"In the sandbox, `~` is this workspace's private home, {code(str(folder))}. So "
                f"{written} changed only there, and not in the user's own home.{cure * can_ask}"
            )
        for name in run.replaced:
            yield (
                f"An earlier command's own {code(f'~/{name}')} has been set aside, and the user's "
                "applies again. Keep such settings in the project."
            )

    def _about_configs(self, run: Run, plan: Plan) -> Iterator[str]:
        for command in run.commands:
            tool = Invocation(tuple(word.text for word in command.words)).likely_tool
            program = "".join(tool[:1])
            if not program or program in (*self._told, *_READ_NO_CONFIG_HERE):
                continue
            self._told.add(program)
            names = [form.format(program) for form in _CONFIGS]
            names += [f"{name}.{ending}" for name in names[:3] for ending in _FORMATS]
            paths = (Path(os.path.realpath(home.users(n))) for n in names if n not in _KNOWN)
            hidden = [path for path in paths if os.path.exists(path) and plan.hides(path)]
            if hidden and not leading(tool, CHORE):
                yield (
                    f"{code(program)} ran without the user's {code(str(hidden[0]))}, which the "
                    f"sandbox hides. If it needs that, {asking('readable_paths', hidden[:1])}."
                )


def _told_as(name: str) -> str:
    is_a_tools_own = name.startswith((".", "Library/")) and "/bin/" not in name
    return home.tools_folder(name) if is_a_tools_own else name


def _changed_by_name(run: Run, folder: Path) -> Iterator[str]:
    """What the line itself writes or removes under `~`, also in a cache."""
    for path in filter(run.paths_changed.__contains__, run.paths_under_tilde):
        name = "/".join(home.parts_in_home(path) or ())
        own = folder / name
        is_private = os.path.realpath(own) == str(own)
        if name and is_private and (own.exists() or os.path.exists(path)):
            yield name


def _files_in(top: Path) -> Iterator[tuple[str, int]]:
    """The name and change time of its shallowest files, outside the toolchains' own folders."""
    folders, room = [""], MAX_ENTRIES
    for folder in folders:
        with suppress(OSError), os.scandir(f"{top}/{folder}") as entries:
            for entry in entries:
                name, room = folder + entry.name, room - 1
                if room < 0:
                    return
                if entry.is_file(follow_symlinks=False):
                    yield name, entry.stat(follow_symlinks=False).st_ctime_ns
                elif entry.is_dir(follow_symlinks=False):
                    inner = f"{name}/bin/" if name in _QUIET else f"{name}/"
                    if name not in toolchains.CACHES and not os.path.islink(f"{top}/{inner[:-1]}"):
                        folders.append(inner)
