"""What `/commit` asks of git. All of it runs in the sandbox, since filters and hooks are programs.

Files travel as tar archives, in the form that they have in the work tree. Git converts them both
ways, so line endings and filters work as for `git checkout` and `git add`.
"""

import io
import os
import tarfile
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import Struct

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import git
from dsh_acp.seams.processes import UNATTENDED, Completed, Launch, Processes, variables
from dsh_acp.seams.session import Session
from dsh_acp.seams.worktrees import Version

_SCRATCH = """set -e
scratch=$(mktemp -d "${TMPDIR:-/tmp}/dsh-commit.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
"""
_LOOK = """set -e
git rev-parse --show-toplevel; printf '\\0'
git rev-parse --quiet --verify HEAD || :; printf '\\0'
git branch --show-current; printf '\\0'
for name in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do
  [ ! -e "$(git rev-parse --git-path $name)" ] || echo $name
done
git ls-files --unmerged -- :/ | head -n 1; printf '\\0'
git log -n 10 --no-merges --format='%B---' 2>/dev/null || :
"""
_READ = """
cat >"$scratch/names"
mkdir "$scratch/head" "$scratch/staged"
check_out() {
  xargs -0 git --literal-pathspecs ls-files -z -- <"$scratch/names" >"$scratch/known"
  git checkout-index --force -z --stdin --prefix="$scratch/$1/" <"$scratch/known"
}
check_out staged
export GIT_INDEX_FILE="$scratch/index"
git read-tree "${1:---empty}"
check_out head
COPYFILE_DISABLE=1 tar -cf - -C "$scratch" head staged
"""
# The commit is made from an index of its own, as `git commit --only` does it. The real one is
# touched only after that has worked. A hook's `git add` takes whole files, and with them what was
# left out. That has happened if the patch of what was left out no longer applies to the commit.
_COMMIT = """
tar -xf - -C "$scratch"
mkdir -p "$scratch/head" "$scratch/staged"
git_dir=$(git rev-parse --absolute-git-dir)
apply="git apply --cached --whitespace=nowarn --no-ignore-whitespace"
enter() {
  git -C "$scratch/$1" --git-dir="$git_dir" --work-tree=. update-index --add --remove --replace \\
    -z --stdin <"$scratch/$1-names"
}
[ ! -e "$git_dir/index.lock" ] || { echo "Another git is at work: $git_dir/index.lock"; exit 1; }
[ ! -e "$git_dir/index" ] || cp -p "$git_dir/index" "$scratch/index"
(
  export GIT_INDEX_FILE="$scratch/index"
  git read-tree ${1:+--reset} "${1:---empty}"
  enter head
  git write-tree >"$scratch/tree"
  planned=$(cat "$scratch/tree")
  git ls-files --others --exclude-standard >"$scratch/untracked"
  cp -p "$scratch/index" "$scratch/everything"
  everything=$(
    GIT_INDEX_FILE="$scratch/everything"
    git add --update --ignore-errors >/dev/null 2>&1 || :
    git write-tree
  )
  git commit --file="$scratch/message"
  git diff-tree -r -z --name-only "$planned" HEAD >"$scratch/by-hooks"
  [ -s "$scratch/by-hooks" ] || exit 0
  xargs -0 git --literal-pathspecs diff-tree -p --binary "$planned" "$everything" -- \\
    <"$scratch/by-hooks" >"$scratch/left-out"
  git read-tree HEAD
  if git diff-tree -r --name-only "$planned" HEAD | grep -Fxf "$scratch/untracked" ||
    { [ -s "$scratch/left-out" ] && ! $apply --check "$scratch/left-out"; }
  then
    if [ -n "$1" ]; then git update-ref -m "Take back a commit" HEAD "$1"
    else git update-ref -d HEAD; fi
    echo "The commit was taken back: a hook added changes that are not this thread's, in the files"
    echo "named above. Commit or stash those changes yourself, and then try again."
    exit 1
  fi
)
planned=$(cat "$scratch/tree")
[ ! -s "$scratch/unstaged-names" ] ||
  git --literal-pathspecs reset -q "$planned" --pathspec-file-nul \\
    --pathspec-from-file="$scratch/unstaged-names"
enter staged
[ ! -s "$scratch/by-hooks" ] || xargs -0 -n 1 sh -c \\
  'git --literal-pathspecs diff-tree -p --binary "$1" HEAD -- "$2" | $0' "$apply" "$planned" \\
  <"$scratch/by-hooks"
git update-index -q --refresh >/dev/null || :
printf '\\0'
cat "$scratch/by-hooks"
"""

Versions = Mapping[str, Version | None]
"""By the path from the repository's top. None stands for no file."""


class Repository(Struct, frozen=True):
    top: Path
    head: str
    """Empty before the first commit."""
    branch: str
    is_merging: bool
    recent_messages: str


async def current(ctx: Context) -> Repository:
    try:
        printed = await _output(ctx, ctx[Session].cwd, _LOOK)
    except Failure as failure:
        raise Failure(f"This needs a git repository. {failure}") from None
    top, head, branch, merging, log = printed.split(b"\0", 4)
    return Repository(
        Path(os.fsdecode(top.removesuffix(b"\n"))),
        head.decode().strip(),
        branch.decode(errors="replace").strip(),
        bool(merging.strip()),
        log.decode(errors="replace"),
    )


async def read(
    ctx: Context, repository: Repository, names: Collection[str]
) -> tuple[Versions, Versions]:
    """The named files as HEAD has them, and as they are staged."""
    found: dict[str, dict[str, Version | None]] = {"head": {}, "staged": {}}
    if names:
        script, head = _SCRATCH + _READ, repository.head
        archive = await _output(ctx, repository.top, script, head, input=_listing(names))
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                side, _, name = member.name.partition("/")
                if member.issym():
                    found[side][name] = Version("link", os.fsencode(member.linkname))
                elif file := tar.extractfile(member):
                    is_program = member.mode & 0o100
                    found[side][name] = Version("executable" if is_program else "file", file.read())
    return found["head"], found["staged"]


async def commit(
    ctx: Context, repository: Repository, message: str, files: Versions, staged: Versions
) -> Completed:
    """Commit `files` on top of HEAD. Afterwards the index has them too, or else their `staged`.

    The output ends with a NUL, and then the paths in which a hook made the commit differ.
    """
    members = {
        "message": Version("file", message.encode(errors="replace")),
        "head-names": Version("file", _listing(files)),
        "staged-names": Version("file", _listing(staged)),
        "unstaged-names": Version("file", _listing(files.keys() - staged.keys())),
        **{f"head/{name}": version for name, version in files.items() if version},
        **{f"staged/{name}": version for name, version in staged.items() if version},
    }
    argv = ("sh", "-c", _SCRATCH + _COMMIT, "sh", repository.head)
    env = variables(ctx) | UNATTENDED
    launch = Launch(argv, repository.top, env=env, stdin=True, merge_stderr=True)
    return await ctx[Processes].run(launch, _archive(members))


async def _output(ctx: Context, cwd: Path, script: str, *words: str, input: bytes = b"") -> bytes:
    argv = ("sh", "-c", git.SHELL_PRELUDE + script, "sh", *words)
    done = await ctx[Processes].run(Launch(argv, cwd, stdin=True, is_own=True), input)
    if done.status:
        raise Failure(done.stderr.decode(errors="replace").strip()[-1000:] or "git failed")
    return done.stdout


def _listing(names: Collection[str]) -> bytes:
    return b"".join(os.fsencode(f"{name}\0") for name in sorted(names))


def _archive(members: Mapping[str, Version]) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, version in members.items():
            member = tarfile.TarInfo(name)
            member.uid, member.gid = os.getuid(), os.getgid()
            member.mode = 0o755 if version.kind == "executable" else 0o644
            if version.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(version.data)
            else:
                member.size = len(version.data)
            tar.addfile(member, io.BytesIO(version.data))
    return archive.getvalue()
