"""Asks git which paths are ignored. No command of the scanner writes to a repository."""

import os
import subprocess
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from dsh_plugins.changes.record.scanner.stamps import is_recent

SECONDS = 60
ALWAYS_IGNORED = (".env", ".env*.local", ".env*.recovered-*")


class Git:
    def __init__(self) -> None:
        self.program: tuple[str, ...] = ()
        self.environment: dict[str, str] = {}

    def start(
        self, git_dir: str | Path, *words: str, cwd: str = "/", stdin: int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            (*self.program, "-C", cwd, f"--git-dir={git_dir}", *words),
            env={**self.environment, "GIT_FLUSH": "0", "GIT_NO_REPLACE_OBJECTS": "1"},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ask(self, git_dir: str | Path, *words: str, cwd: str = "/", input: str = "") -> str | None:
        """Git's output, or None if git is missing or fails.

        Status 1 only means that it found nothing.
        """
        try:
            process = self.start(git_dir, *words, cwd=cwd)
        except OSError:
            return None
        return _answer_of(process, input)


class IgnoreRules:
    def __init__(self, git: Git, root: Path, store: Path) -> None:
        self._git, self._root = git, root
        self._waiting: subprocess.Popen[bytes] | None = None
        self._waiting_version: tuple[int, ...] | None = None
        self._empty = store / "rules"  # a repository, so that the workspace need not be one
        for name in ("objects", "refs", "info"):
            (self._empty / name).mkdir(parents=True, exist_ok=True)
        rules = "\n".join([self._users_rules(), *ALWAYS_IGNORED])
        for name, text in {"HEAD": "ref: refs/heads/none", "info/exclude": rules}.items():
            path, data = self._empty / name, os.fsencode(f"{text}\n")
            if not path.exists() or path.read_bytes() != data:
                path.write_bytes(data)
        tops = (top for top in (root, *root.parents) if is_checkout(str(top)))
        self.top = next(tops, root)
        # A repository of dotfiles may ignore all else in a home.
        if self.top != root and self.ignored([""]):
            self.top = root

    def _users_rules(self) -> str:
        """The user's global ignore file, which `ignored` hides from git by naming another."""
        named = self._git.ask(self._empty, "config", "--path", "core.excludesFile") or ""
        folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        file = Path(named.removesuffix("\n") or Path(folder, "git/ignore"))
        try:
            return os.fsdecode(file.read_bytes())
        except OSError:
            return ""

    def ignored(self, paths: Collection[str]) -> set[str]:
        if not paths:
            return set()
        above = f"./{self._root.relative_to(self.top)}/"  # a leading colon would be magic
        asked = {(above + path).rstrip("/"): path for path in paths}
        if self._waiting and not self._is_up_to_date(self._waiting):
            with self._waiting:
                self._waiting.kill()
            self._waiting = None
        process, self._waiting = self._waiting or self._start(), None
        answer = _answer_of(process, "\0".join(asked) + "\0") if process else None
        if answer is None:
            return {path for path in paths if os.path.basename(path).startswith(".env")}
        return {asked[path] for path in answer.split("\0")[:-1]}

    def start_git_ahead(self) -> None:
        """Start the git for the next question. It reads each `.gitignore` only when it is asked."""
        if self._waiting is None and (version := self._exclude_version()):
            self._waiting, self._waiting_version = self._start(), version

    def _is_up_to_date(self, waiting: subprocess.Popen[bytes]) -> bool:
        return waiting.poll() is None and self._waiting_version == self._exclude_version()

    def _exclude_version(self) -> tuple[int, ...] | None:
        """The version of `info/exclude`, which git reads as it starts. None if it is too new."""
        version: list[int] = []
        with suppress(OSError):
            version.append(self.top.stat().st_ino)
            exclude = os.stat(f"{self.top}/.git/info/exclude")
            if is_recent(exclude.st_ctime_ns, time.time_ns()):
                return None
            version += exclude.st_ino, exclude.st_ctime_ns
        return tuple(version)

    def _start(self) -> subprocess.Popen[bytes] | None:
        try:
            return self._git.start(
                self._empty,
                f"--work-tree={self.top}",
                *("-c", f"core.excludesFile={self.top}/.git/info/exclude"),
                *("check-ignore", "--no-index", "-z", "--stdin"),
                cwd=str(self.top),
            )
        except OSError:
            return None


def _answer_of(process: subprocess.Popen[bytes], input: str) -> str | None:
    with process:
        try:
            output, _ = process.communicate(os.fsencode(input), SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    return os.fsdecode(output) if process.returncode in (0, 1) else None


def is_checkout(folder: str) -> bool:
    return any(os.path.isfile(f"{folder}/.git{inside}") for inside in ("/HEAD", ""))
