"""Brings back what commands removed from git: refs, stashes, and whole repositories.

It only adds. A ref that has moved stays where it is, and gets its earlier commits back in reach.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib import git
from dsh_acp.lib.change_log import dropped_stashes, net_refs, ref_name, repository_name
from dsh_acp.lib.snapshot_store import SnapshotStore
from dsh_acp.lib.wording import listed
from dsh_acp.seams.changes import GitChanged
from dsh_acp.seams.markdown import code

ESSENTIAL = ("HEAD", "index", "config")
MAX_NAMED = 20


class Repair:
    """What one repository lacks now of what these events removed. Its methods block."""

    def __init__(self, store: SnapshotStore, events: Sequence[GitChanged], of_new: bool) -> None:
        self.git_dir = Path(events[0].git_dir)
        self._store, self._events, self._of_new = store, events, of_new
        self._lost = next((event for event in events if event.lost), None)
        self._survey()

    def _survey(self) -> None:
        refs, dropped = net_refs(self._events), dropped_stashes(self._events)
        wanted = {old for old, _ in refs.values()} | dropped.keys()
        if self._of_new:
            for event in self._events:
                refs |= event.refs
                wanted.update(event.dropped, (old for old, _ in event.refs.values()))
        present = set(self._ask("for-each-ref", "--format=%(refname)").split("\n"))
        self._refs = {
            ref: old for ref, (old, new) in refs.items() if not new and ref not in present
        }
        stashed = self._ask("rev-list", "--walk-reflogs", "refs/stash", "--").split()
        self._stashes = {id: message for id, message in dropped.items() if id not in stashed}
        self._pruned = self._missing(wanted - {""})
        self._files: dict[str, tuple[int, str]] = {}
        self._is_replaced = False
        if self._lost:
            files = json.loads(self._store.read(self._lost.lost) or "{}")
            tips = {old for old, _ in self._lost.refs.values() if old}
            self._is_replaced = bool(tips) and self._missing(tips) == tips
            lacks = any(name in files and not (self.git_dir / name).exists() for name in ESSENTIAL)
            self._files = files if lacks or self._is_replaced else {}

    def names(self) -> list[str]:
        """The names, for the user, of what this repair would bring back."""
        if self._files:
            return [f"the repository {repository_name(self._events[0].repository)}"]
        names = [*map(ref_name, self._refs), *(f"the stash {code(s[:10])}" for s in self._stashes)]
        return names or [f"the commit {code(id[:10])}" for id in sorted(self._pruned)]

    def carry_out(self) -> str:
        """Gives a sentence or two for the user."""
        what, aside = listed(self.names(), MAX_NAMED), ""
        try:
            if self._files and self._is_replaced and (self.git_dir / "HEAD").exists():
                self._require_a_whole_copy()
                aside = f" The one that had taken its place is in {code(str(self._set_aside()))}."
            if self._files or self._pruned:
                self._write_back()
                self._survey()
            for name, id in self._refs.items():
                self._update(name, id, "", message="dsh-acp: brought back")
            for id, message in self._stashes.items():
                self._update("refs/stash", id, message=message or "dsh-acp: brought back")
        except (OSError, Failure) as error:
            return f"Could not bring back {what}: {error}.{aside}"
        return f"Brought back {what}.{aside}"

    def _require_a_whole_copy(self) -> None:
        """A working repository must not make way for one that cannot come back."""
        tips = [old for old, _ in self._lost.refs.values() if old] if self._lost else []
        kept = self._store.objects_of(str(self.git_dir))
        asked = "".join(f"{tip}\n" for tip in tips).encode()
        words = (f"--git-dir={self.git_dir}", "rev-list", "--quiet", "--no-walk", "--stdin")
        env = {"GIT_OBJECT_DIRECTORY": f"{kept}/objects"}
        done = git.run(Path("/"), *words, input=asked, env=env)
        if done.returncode or any(self._store.size(c) is None for _, c in self._files.values()):
            raise Failure("its copy has expired")

    def _set_aside(self) -> Path:
        aside = self._place(f"replaced-{os.urandom(4).hex()}")
        aside.mkdir()
        # A sandbox that is running holds these two in place.
        for name in set(os.listdir(self.git_dir)) - {aside.name, "hooks", "config"}:
            (self.git_dir / name).rename(aside / name)
        with suppress(FileNotFoundError):
            shutil.copyfile(self._place("config"), aside / "config")
        return aside

    def _write_back(self) -> None:
        kept = self._store.objects_of(str(self.git_dir))
        for source in (*kept.glob("objects/**/*"), *kept.glob("lfs/objects/**/*")):
            target = self._place(str(source.relative_to(kept)))
            if source.is_file() and not (source.is_symlink() or target.exists()):
                target.parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(source, target)
                except OSError:
                    shutil.copyfile(source, target.with_name("tmp_obj_restored"))
                    target.with_name("tmp_obj_restored").replace(target)
        for name in ("objects", "refs"):
            self._place(name).mkdir(parents=True, exist_ok=True)
        # HEAD comes last, so that a repair that is cut short is still seen to be needed.
        for name, (mode, content) in sorted(self._files.items(), key=lambda row: row[0] == "HEAD"):
            target = self._place(name)
            if not target.exists() or (name == "config" and self._is_replaced):
                if (data := self._store.read(content)) is None:
                    raise Failure(f"the copy of {code(name)} has expired")
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)
                target.chmod(mode)

    def _update(self, name: str, *values: str, message: str) -> None:
        for written in (name, f"logs/{name}", "logs/HEAD"):
            self._place(written)
        words = ("update-ref", "--no-deref", "--create-reflog", "-m", message, name, *values)
        done = git.run(Path("/"), f"--git-dir={self.git_dir}", *words)
        if done.returncode:
            raise Failure(f"git says {code(done.stderr.decode(errors='replace').strip()[-300:])}")

    def _place(self, name: str) -> Path:
        """A path in the git folder.

        The write is outside the sandbox, so a link on the way is refused.
        """
        path = self.git_dir / name
        if os.path.realpath(path) != str(path):
            raise Failure(f"{code(str(path))} is behind a link")
        return path

    def _missing(self, ids: Collection[str]) -> set[str]:
        asked = "".join(f"{id}\n" for id in ids).encode()
        found = self._ask("cat-file", "--batch-check=%(objectname)", input=asked) if ids else ""
        return set(ids).difference(found.splitlines())

    def _ask(self, *words: str, input: bytes = b"") -> str:
        done = git.run(Path("/"), f"--git-dir={self.git_dir}", *words, input=input)
        return "" if done.returncode else os.fsdecode(done.stdout)


def repairs(store: SnapshotStore, events: Sequence[GitChanged], *, of_new: bool) -> list[Repair]:
    """The repairs that bring back what git lost. `of_new` includes what the same commands made."""
    groups: defaultdict[str, list[GitChanged]] = defaultdict(list)
    for event in events:
        if event.git_dir:  # earlier releases kept nothing of git's
            groups[event.git_dir].append(event)
    wanted = (group for group in groups.values() if of_new or not group[0].is_new)
    return [repair for group in wanted if (repair := Repair(store, group, of_new)).names()]
