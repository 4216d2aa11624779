"""The git side of a copy: its `.git`, its branch, and the commits that only it has.

These calls run outside the sandbox, so none of them checks files out: that could start a filter.
"""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

from dsh_acp.kernel import Failure
from dsh_acp.lib import git
from dsh_acp.seams.markdown import code
from dsh_acp.seams.worktrees import Worktree

SECONDS = 600


def output(
    cwd: Path, *words: str, input: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """What git prints. Raises `Failure` with its message if it fails."""
    done = git.run(cwd, *words, input=input, env=env, seconds=SECONDS)
    if done.returncode:
        raise Failure(done.stderr.decode(errors="replace").strip()[-1000:] or "git failed")
    return done.stdout


def names(cwd: Path, *words: str, env: Mapping[str, str] | None = None) -> list[str]:
    """The paths that `git ls-files` lists. An inner repository's ends in a slash."""
    listed = output(cwd, "ls-files", "-z", "--exclude-standard", *words, env=env)
    return list(dict.fromkeys(os.fsdecode(listed).split("\0")[:-1]))


def head_of(top: Path) -> str:
    """The commit that is checked out, or "" before the first."""
    return git.run(top, "rev-parse", "--quiet", "--verify", "HEAD").stdout.decode().strip()


def create(worktree: Worktree) -> tuple[str, ...]:
    """Give the empty folder a `.git` with the original's HEAD. Returns the commits it begins at."""
    top, original = Path(worktree.top), Path(worktree.original)
    head = head_of(original)
    if worktree.branch:
        if not head:
            raise Failure("The repository has no commit yet. Make one first.")
        output(original, "worktree", "add", "--no-checkout", "-b", worktree.branch, str(top), head)
    else:
        words = ("clone", "--quiet", "--shared", "--no-checkout", str(original), str(top))
        output(original, *words, env={"GIT_ALLOW_PROTOCOL": "file"})
        output(top, "remote", "remove", "origin")
        copy_excludes(original, top / ".git")
    if head:
        output(top, "read-tree", head)
    if worktree.branch:
        return (head,)
    return tuple(output(top, "rev-list", "--no-walk", "--all").decode().split())


def git_path(checkout: Path, name: str) -> Path:
    printed = output(checkout, "rev-parse", "--git-path", name)
    return checkout / os.fsdecode(printed.removesuffix(b"\n"))


def copy_excludes(original: Path, git_dir: Path) -> None:
    (git_dir / "info").mkdir(exist_ok=True)
    if (excludes := git_path(original, "info/exclude")).is_file():
        shutil.copyfile(excludes, git_dir / "info/exclude")


def stray_commits(worktree: Worktree, first: Collection[str]) -> list[str]:
    """The names of the commits that would be lost with the copy, and that its files do not show."""
    top = Path(worktree.top)
    if worktree.branch:  # its branches and stash are the repository's
        words = ["HEAD", "--not", "--branches", "--tags", "--remotes"]
    else:
        words = ["--all", "--reflog", "--not", "--ignore-missing", "HEAD", *first]
    try:
        found = output(top, "rev-list", "--max-count=1", "--abbrev-commit", *words).decode().strip()
    except Failure:
        return ["a repository that git cannot read"]
    return [f"the commit {code(found)}"] if found else []


def remove(worktree: Worktree, first: Collection[str]) -> None:
    top, original = Path(worktree.top), Path(worktree.original)
    delete_folder(top)
    if worktree.branch:
        git.run(original, "worktree", "remove", "--force", str(top))
        for commit in first:  # git deletes the branch only if it is still there
            git.run(original, "update-ref", "-d", f"refs/heads/{worktree.branch}", commit)


def delete_folder(folder: Path) -> None:
    """Package managers leave read-only folders, which have to be opened first."""
    if not folder.exists():
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:
        for parent, inside, _ in os.walk(folder):
            for path in (Path(parent, name) for name in inside):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)
