"""Copying a workspace to or on a target, and getting what changed in the copy as a patch.

A copy has the uncommitted files, but no ignored ones and no submodules. The original is only read.
"""

import os
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Failure
from dsh_acp.lib import caches, git
from dsh_acp.lib.naming import named
from dsh_acp.seams.markdown import code
from dsh_acp.seams.processes import Launch, Processes, Reach

_START = """set -e
new_folder() { (new=$(mktemp -d "${TMPDIR:-/tmp}/dsh-copy.XXXXXX") && cd "$new" && pwd -P); }
scratch=$(new_folder)
trap 'rm -rf "$scratch"' EXIT
stage() {
  source=
  git rev-parse --git-dir >/dev/null 2>&1 || source=--git-dir=$1
  git ${source:+"$source"} ls-files -z --cached --others --exclude-standard >"$scratch/list"
  xargs -0 sh -c 'for f; do [ ! -L "$f" ] && [ ! -f "$f" ] || printf "%s\\0" "$f"; done' sh \\
    <"$scratch/list" | git --git-dir="$1" --work-tree=. update-index --add -z --stdin
}
"""
_CLONE = """
top=$(git rev-parse --show-toplevel) below=$(git rev-parse --show-prefix)
copy=$(new_folder)
(export GIT_ALLOW_PROTOCOL=file; git clone --quiet --shared --no-checkout "$top" "$copy")
cd "$top"
stage "$copy/.git"
cd "$copy"
git remote remove origin
git rev-list --no-walk --all >.git/first-commits
git checkout-index --all --index
mkdir -p "./$below"
printf '%s\\0' "$copy" "$below" "$(git write-tree)"
"""
_PACK = """
git init --quiet "$scratch/copy"
stage "$scratch/copy/.git"
cd "$scratch/copy"
git write-tree
git write-tree | git pack-objects --quiet --revs --stdout
"""
_UNPACK = """
copy=${1:-$(new_folder)}
git init --quiet "$copy"
cd "$copy"
read -r tree
git index-pack --stdin >/dev/null
git reset --quiet --hard "$(git -c user.name=dsh-acp -c user.email= commit-tree -m Copy "$tree")"
printf %s "$copy"
"""
_CHANGES = """
cp -p "$(git rev-parse --git-path index)" "$scratch/index"
export GIT_INDEX_FILE="$scratch/index"
git add --all
git write-tree
git diff-index --cached --patch --binary --src-prefix="a/$2" --dst-prefix="b/$2" "$1"
"""
# Ignored files, inner repositories, and commits that HEAD does not lead to.
_REST = """
git ls-files -z --others --ignored --exclude-standard --directory --no-empty-directory
git ls-files -z --others --exclude-standard | tr '\\0' '\\n' | grep '/$' | tr '\\n' '\\0'
git ls-files -z --stage | tr '\\0' '\\n' | grep '^160000' | cut -f2- | tr '\\n' '\\0'
printf '\\0'
git rev-list --max-count=1 --abbrev-commit --all --reflog --not --ignore-missing HEAD \\
  $(cat .git/first-commits 2>/dev/null)
"""


class Place(Struct, frozen=True):
    processes: Processes
    folder: Path
    reach: Reach = "sandbox"

    async def run(self, script: str, *arguments: object, input: bytes = b"") -> bytes:
        argv = _argv(script, *arguments)
        launch = Launch(argv, self.folder, self.reach, stdin=bool(input), is_own=True)
        done = await self.processes.run(launch, input)
        if done.status:
            raise Failure(done.stderr.decode(errors="replace").strip()[-1000:] or "git failed")
        return done.stdout


class Copy(Struct):
    top: Place
    workspace: Path
    base: str
    """The tree that changes are counted from."""
    prefix: str = ""
    """From the top of the original's repository to what was copied."""

    async def changes(self) -> tuple[str, bytes]:
        """The tree as it now is, and the patch that leads there."""
        tree, _, patch = (await self.top.run(_CHANGES, self.base, self.prefix)).partition(b"\n")
        return tree.decode(), patch

    async def left_out_of_patch(self) -> tuple[str, ...]:
        """What a patch omits, in Markdown: ignored files, nested repositories and commits."""
        *paths, _, commit = os.fsdecode(await self.top.run(_REST)).split("\0")
        kept = [path.rstrip("/") for path in paths if caches.NAMES.isdisjoint(path.split("/"))]
        names = [named(kept)] if kept else []
        return (*names, f"the commit {code(commit.strip())}") if commit else tuple(names)

    async def remove(self) -> None:
        assert self.top.folder.name.startswith("dsh-copy.")
        await self.top.run('cd /; chmod -R u+w "$1"; rm -rf "$1"', self.top.folder)


async def worktree(original: Place) -> Copy:
    """A copy on the same target. It shares the history, but has its own branches and stash."""
    top, below, base, _ = os.fsdecode(await original.run(_CLONE)).split("\0")
    return Copy(Place(original.processes, Path(top)), Path(top, below), base)


async def send(original: Place, processes: Processes) -> Copy:
    """A copy in a new temp folder of another machine, without the history."""
    archive = await pack(original)
    folder = Path(os.fsdecode(await Place(processes, Path("/")).run(_UNPACK, input=archive)))
    return await describe_copy(original, archive, Place(processes, folder))


async def pack(original: Place) -> bytes:
    """The workspace as an archive: a tree's hash, a newline and a git packfile."""
    return await original.run(_PACK)


def unpack_command(folder: Path) -> tuple[str, ...]:
    """The command that unpacks an archive from its standard input into `folder`."""
    return _argv(_UNPACK, folder)


async def describe_copy(original: Place, archive: bytes, place: Place) -> Copy:
    """The record of an archive's copy at `place`. The caller does the unpacking."""
    prefix = await original.run("git rev-parse --show-prefix 2>/dev/null || :")
    base = archive.partition(b"\n")[0].decode()
    return Copy(place, place.folder, base, os.fsdecode(prefix.removesuffix(b"\n")))


async def apply(original: Place, patch: bytes) -> None:
    """Apply a patch whole, or not at all."""
    await original.run("git apply --whitespace=nowarn", input=patch)


def _argv(script: str, *arguments: object) -> tuple[str, ...]:
    return ("sh", "-c", git.SHELL_PRELUDE + _START + script, "sh", *map(str, arguments))
