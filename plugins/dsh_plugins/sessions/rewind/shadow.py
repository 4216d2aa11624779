"""A git repository in the agent's home, whose work tree is the user's folder.

It has an index and objects, and no commits. It reads no config, so no hook, filter or fsmonitor
can run, and its own attributes overrule the folder's, so bytes stay as they are. Sessions share
the objects, and each has its own copy of the index.
"""

import fcntl
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync

from dsh_acp.kernel import Failure
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Launch, Processes

FILES = {
    "HEAD": "ref: refs/heads/none\n",
    "info/attributes": "* -text -crlf -ident !eol !filter !working-tree-encoding\n",
    "info/exclude": "node_modules/\n.venv/\n__pycache__/\n.env\n.env*.local\n",
}
SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.compression=1"),
    *("core.protectNTFS=false", "core.protectHFS=false", "gc.autoDetach=false"),
)
PACK_FROM = 100
"""So many files are stored as one pack, which is much faster than a file for each."""


class Shadow:
    def __init__(self, processes: Processes, folder: Path, root: Path) -> None:
        self._processes, self.folder, self._root = processes, folder, root
        self._shared_index = folder / "index"
        self._index = folder / f"own-{os.urandom(6).hex()}"
        folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("objects", "refs", "info"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY)

    async def open(self) -> set[str]:
        """Begin from the index that the last session left. Gives the paths in it."""
        with suppress(BlockingIOError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            await self._tidy()
        await run_sync(fcntl.flock, self._lock, fcntl.LOCK_SH)
        with suppress(FileNotFoundError):
            shutil.copy2(self._shared_index, self._index)  # git relies on its time
        try:
            return await self._git("ls-files", "-z")
        except Failure:
            self._shared_index.unlink(missing_ok=True)
            raise

    def share(self) -> None:
        """Spare the next session the reading of every file."""
        with suppress(FileNotFoundError):
            os.replace(shutil.copy2(self._index, f"{self._index}.copy"), self._shared_index)

    def close(self) -> None:
        self._index.unlink(missing_ok=True)
        os.close(self._lock)

    async def touched(self) -> set[str]:
        """The paths in the index whose size, times or inode differ, to the second."""
        return await self._git("diff-files", "-z", "--name-only")

    async def ignored(self, paths: Collection[str]) -> set[str]:
        literal = [f"./{path}" for path in paths]  # a leading colon would be magic
        found = await self._feed(literal, "check-ignore", "--no-index", may_miss=True)
        return {path.removeprefix("./") for path in found}

    async def copy_out(self, paths: Collection[str], into: str) -> None:
        await self._feed(paths, "checkout-index", "--quiet", f"--prefix={into}/", may_miss=True)

    async def drop(self, paths: Collection[str]) -> None:
        await self._feed(paths, "update-index", "--force-remove")

    async def store(self, paths: Collection[str]) -> None:
        packing = ("-c", "core.bigFileThreshold=1") * (len(paths) >= PACK_FROM)
        await self._feed(sorted(paths), *packing, "update-index", "--add", "--remove", "--replace")

    async def _tidy(self) -> None:
        """With no other session at work here, only the shared index counts."""
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        for left in self.folder.glob("own-*"):
            shutil.rmtree(left) if left.is_dir() else left.unlink()
        if self._shared_index.exists():
            os.link(self._shared_index, self._index)
            with suppress(Failure):
                await self._git("gc", "--auto", "--quiet", "--prune=now")
            self._index.unlink()

    async def _feed(self, paths: Collection[str], *words: str, may_miss: bool = False) -> set[str]:
        if not paths:
            return set()
        input = os.fsencode("\0".join(paths) + "\0")
        return await self._git(*words, "-z", "--stdin", input=input, may_miss=may_miss)

    async def _git(self, *words: str, input: bytes = b"", may_miss: bool = False) -> set[str]:
        settings = (*SETTINGS, f"core.excludesFile={self._root}/.git/info/exclude")
        argv = ("git", *(word for setting in settings for word in ("-c", setting)), *words)
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_COMMON_DIR": str(self.folder),
            "GIT_OBJECT_DIRECTORY": str(self.folder / "objects"),
            "GIT_INDEX_FILE": str(self._index),
            "GIT_WORK_TREE": str(self._root),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_COUNT": "0",
        }
        try:
            launch = Launch(argv, self._root, "host", env, stdin=bool(input))
            done = await self._processes.run(launch, input)
        except FileNotFoundError:
            raise Failure("git is not installed") from None
        if done.status and not (may_miss and done.status == 1):
            raise Failure(f"git says {code(done.stderr.decode(errors='replace')[-300:])}")
        return set(os.fsdecode(done.stdout).split("\0")) - {""}
