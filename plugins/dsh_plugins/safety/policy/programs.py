"""What is known of programs by their names: which tool a command is, and how wide its grant."""

import re
from os.path import basename

from msgspec import Struct

Words = tuple[str, ...]

# The words after these name code to run, or do harm that no rewind takes back.
_ALWAYS_EXACT = re.compile(
    r"(ba|da|z|k|c|tc|fi|a|r?w)?sh|pwsh|nu|busybox|eval|exec|source|\.|trap|alias|command|builtin"
    r"|env|sudo|doas|su|nice|ionice|nohup|time|timeout|watch|xargs|parallel|setsid|stdbuf|flock"
    r"|strace|ltrace|script|ssh|scp|rsync|chroot|unshare|nsenter|hyperfine|entr|nodemon|tmux|screen"
    r"|(i?python|pypy|perl|ruby|php|lua(jit)?|tclsh|node(js)?)[\d.]*|tsx|ts-node|vite-node|zx|irb"
    r"|R|Rscript|julia|java|jshell|scala|kotlin|groovy|elixir|iex|erl|ghci|runghc|osascript|expect"
    r"|gdb|lldb|valgrind|perf|n?vim?|emacs|ed|ex|sqlite3|psql|mysql|mongosh|redis-cli|dotenv"
    r"|concurrently|cross-env|xvfb-run|direnv|nix|nix-shell|npx|uvx|bunx|pipx|tar|zip|unzip|patch"
    r"|rm|rimraf|shred|unlink|truncate|dd|ln|install|chown|kill|pkill|killall|crontab|at|open"
    r"|declare|typeset|readonly|let|mapfile|readarray|getopts|pushd|popd|shopt|hash|enable|unset"
)
# Of each family, the subcommands that are as good as an interpreter.
_EXACT_SUBCOMMANDS = re.compile(
    r"(npm|pnpm|yarn|bun) (exec|x|dlx|node|create|init|explore|publish|unpublish)|go tool"
    r"|(uv|poetry|pipenv|pdm|hatch|conda|mamba|micromamba|pixi|rustup|coverage|deno) run|uv tool"
    r"|deno eval|(mise|asdf|bundle|composer|rbenv|pyenv) (exec|x)|mix (run|eval)|cargo watch"
    r"|(docker|podman|kubectl)( compose)? (run|exec|rm|rmi|delete|down)|\w+ \w+ (prune|delete)"
    r"|rails (runner|console|db:\w+)|terraform (apply|destroy)"
    r"|yarn workspaces|gh (alias|extension|auth|secret)|gh \w+ (merge|close|archive|transfer)"
    r"|git (filter-branch|filter-repo|bisect|submodule|difftool|mergetool|config|hook|for-each-repo"
    r"|clean|gc|prune|reflog|update-ref|replace|grep|diff|log|show)"
)
_RUNS_OTHER_CODE = re.compile(
    r"--?(exec|toolexec|vettool|eval|upload-pack|receive-pack|script-shell|node-options|config)"
    r"(=.*)?|:::",
    re.DOTALL,
)
# With these flags, git does what a rewind cannot take back, or runs a command.
_GIT_RISKS = {
    "reset": ("", "hard merge keep"),
    "push": ("fd", "force force-with-lease force-if-includes delete mirror prune"),
    "branch": ("DfMCd", "force delete"),
    "tag": ("df", "force delete"),
    "checkout": ("fB", "force"),
    "switch": ("fC", "force force-create discard-changes"),
    "worktree": ("fB", "force"),
    "fetch": ("f", "force"),
    "rm": ("f", "force"),
    "rebase": ("x", "exec"),
    "clone": ("uc", "upload-pack config template"),
    "stash": ("", ""),
    "remote": ("", ""),
}
_GIT_RISKY_WORDS = {"stash": r"drop|clear", "push": r"[+:].*", "remote": r"rm|remove|prune"}
_SENDS_TO_GITHUB = re.compile(r"(-i?[XfF]|--(method|field|raw-field|input)).*", re.DOTALL)

_ONE_TOOL = re.compile(
    r"pytest|unittest|ruff|mypy|pyright|ty|black|isort|flake8|pylint|eslint|prettier|tsc|jest"
    r"|vitest|biome|mocha|gofmt|goimports|golangci-lint|rustfmt|shellcheck|rspec|rubocop|ctest"
    r"|clang-format|stylua|phpunit|curl|wget|mkdir|rmdir|touch|cp|mv|chmod|gcc|g\+\+|clang|cc"
)
_NEEDS_A_SUBCOMMAND = re.compile(
    r"git|gh|go|cargo|npm|pnpm|yarn|bun|deno|uv|pip3?|poetry|mise|docker|podman|kubectl|dotnet"
    r"|swift|zig|mix|bundle|composer|rails|terraform|aws|gcloud|az|brew|apt(-get)?|coverage"
)
_TWO_SUBCOMMANDS = re.compile(
    r"(npm|pnpm|yarn|bun|mise|composer|turbo|nx) (run|run-script)|deno task|uv pip|docker compose"
    r"|go run|gh (?!api$).*|(aws|gcloud|az) .*"
)
_RUNS_EACH_TASK = re.compile(r"g?make|just|task|rake|(\./)?(gradlew?|mvnw?)")
_TASK_RUNNER_FLAG = re.compile(r"-[jsknBq]\d*|--(silent|quiet|keep-going|offline|no-daemon)")
_NAME = re.compile(r"[a-zA-Z][\w:-]*|\.(/\w[\w-]*)*/?")
_FLAG_BEFORE_A_SUBCOMMAND = re.compile(r"-[sqr]|--(silent|quiet|offline|locked|frozen)|\+\w+")
_SELECTS_A_PACKAGE = ("--filter", "-F", "--workspace", "-w")

# Ways to run a tool of the project, each with the flags that change nothing about what runs.
_LAUNCHERS = re.compile(
    r"(?:npx|bunx|uvx|(?:npm|pnpm|yarn|bundle|mise) exec|(?:uv|poetry|pipenv|pdm|hatch) run"
    r"|(?:\S*/bin/)?python[\d.]*(?: -[uBI])* -m)"
    r"(?: (?:-y|--yes|--no|--no-install|-q|--quiet|--frozen|--locked|--no-sync|--offline|--dev"
    r"|--all-extras|--(?:extra|group) \w+|--))* (?=[^-\s])"
)
_PROJECT_PROGRAM = re.compile(r"(?:\./)?(?:[\w.-]+/)*(?:\.?venv/bin|node_modules/\.bin)/([^/]+)")
_ACTIVATION = re.compile(r"(?:\./)?(?:[\w-]+/)*\.?v?env/bin/activate")

_BUILD_CACHES = ("GOCACHE", "GOLANGCI_LINT_CACHE", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR")
_RISKY_VARIABLE = re.compile(
    r"(LD|DYLD|GIT|SSH|XDG|NPM|YARN|PNPM|PIP|UV|GEM|BUNDLE|LUA|JAVA|JDK|CMAKE|MISE|GCONV)_.*"
    r"|(BASH|PERL|RUBY|RUSTC|RUSTUP|MAKE|LESS|CARGO(?!_TERM_)|CGO_(?!ENABLED)).*"
    r"|PYTHON(?!UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8|IOENCODING).*"
    r"|.*(PATH|HOME|ROOT|OPTS?|OPTIONS|FLAGS|ARGS|CONFIG|RCFILE|PLUGINS?|PRELOAD|PROXY|SHELL|PAGER"
    r"|EDITOR|BROWSER|COMMAND|CMD|PROGRAM|WRAPPER|RUNNER|EXEC|TOOLCHAIN|MODULE)"
    r"|ENV|IFS|PS\d|CC|CXX|AR|LD|VISUAL|TMPDIR|(OLD)?PWD|GOENV|GLOBIGNORE|VIRTUAL_ENV"
    r"|RANDOM|SRANDOM|OPTIND|SECONDS|HISTCMD|POSIXLY_CORRECT"
)


class GitParts(Struct, frozen=True):
    folders: Words
    """What `-C` names."""
    words: Words
    """From the subcommand on, or from the first option that is not known."""


def git_parts(words: Words) -> GitParts:
    folders: list[str] = []
    rest = words[1:]
    while rest and rest[0] in ("-C", "--no-pager", "-P", "--no-optional-locks"):
        if rest[0] == "-C":
            folders += rest[1:2]
        rest = rest[2 if rest[0] == "-C" else 1 :]
    return GitParts(tuple(folders), rest)


def is_harmless_variable(name: str, value: str | None) -> bool:
    """`value` is None for a variable of the shell's own, which no program gets."""
    if value is None:
        return not _RISKY_VARIABLE.fullmatch(name)
    if name in _BUILD_CACHES:
        return True
    return not _RISKY_VARIABLE.fullmatch(name.upper()) and bool(re.fullmatch(r"[\w.,:+-]*", value))


def activates_environment(words: Words) -> bool:
    return len(words) == 2 and words[0] in ("source", ".") and bool(_ACTIVATION.fullmatch(words[1]))


def only_downloads(words: Words) -> bool:
    fetches = r"cargo (fetch|add|update|generate-lockfile) .*|go (get|mod (download|tidy)) .*"
    return bool(re.fullmatch(fetches, " ".join(words) + " ")) and not needs_exact_grant(words)


def unwrapped(words: Words) -> Words:
    """Without the `time`, `timeout 5` or `env CI=1` before it."""
    start = 0
    while start < len(words) - 1:
        word, following = words[start], words[start + 1]
        name, is_variable, value = word.partition("=")
        if word in ("time", "env", "nice", "nohup") and not following.startswith("-"):
            start += 1
        elif word == "timeout" and re.fullmatch(r"[\d.]+[smh]?", following):
            start += 2
        elif start and is_variable and is_harmless_variable(name, value):
            start += 1
        else:
            break
    return words[start:]


def as_tool(words: Words) -> Words:
    """The tool's own command line: `pytest -q` for `uv run pytest -q`."""
    while True:
        in_project = _PROJECT_PROGRAM.fullmatch(words[0])
        if in_project and ".." not in words[0].split("/"):
            words = (in_project[1], *words[1:])
        if words[0] in ("pnpm", "yarn") and _ONE_TOOL.fullmatch("".join(words[1:2])):
            words = words[1:]
        launcher = _LAUNCHERS.match(" ".join(re.sub(r"\s|^$", "_", word) for word in words[:12]))
        if not launcher or words[0].startswith(("/tmp/", "..")):
            return words
        words = words[launcher[0].count(" ") :]


def needs_exact_grant(words: Words) -> bool:
    """Whether no grant of its first words may cover it."""
    if _ALWAYS_EXACT.fullmatch(basename(words[0])) or "=" in words[0]:
        return True
    words = _by_name(words)
    if words[0] == "git":
        return _is_risky_git(git_parts(words).words)
    if words[:2] == ("gh", "api"):
        return any(map(_SENDS_TO_GITHUB.fullmatch, words))
    if words[0] == "cp" and any(re.fullmatch(r"--der.*|-[^-]*[Lsl].*", word) for word in words):
        return True
    if _ONE_TOOL.fullmatch(words[0]):
        return False
    starts = (" ".join(words[:count]) for count in (2, 3))
    return any(map(_EXACT_SUBCOMMANDS.fullmatch, starts)) or any(
        map(_RUNS_OTHER_CODE.fullmatch, words)
    )


def has_risky_flags(words: Words) -> bool:
    """Whether a word that the shell expands could make it need an exact grant."""
    words = _by_name(words)
    if words[0] == "git":
        return "".join(git_parts(words).words[:1]) in _GIT_RISKS
    return words[:2] == ("gh", "api") or bool(_RUNS_EACH_TASK.fullmatch(words[0]))


def is_known(program: str) -> bool:
    """No list of interpreters is complete, so any other program may be one."""
    tables = (_ONE_TOOL, _NEEDS_A_SUBCOMMAND, _RUNS_EACH_TASK)
    return any(table.fullmatch(program) for table in tables)


def prefixes(words: Words) -> list[Words]:
    """The first words to grant, for each task that it runs. Nothing, if it must be exact."""
    return [(words[0], *prefix[1:]) for prefix in _prefixes(_by_name(words))]


def _by_name(words: Words) -> Words:
    """`/usr/bin/git` takes the same words as `git`."""
    name = basename(words[0])
    return (name, *words[1:]) if is_known(name) else words


def _prefixes(words: Words) -> list[Words]:
    program, arguments = words[0], words[1:]
    if needs_exact_grant(words):
        return []
    if _ONE_TOOL.fullmatch(program):
        return [(program,)]
    if _RUNS_EACH_TASK.fullmatch(program):
        tasks = [word for word in arguments if not _TASK_RUNNER_FLAG.fullmatch(word)]
        return [(program, task) for task in tasks] if all(map(_NAME.fullmatch, tasks)) else []
    if not is_known(program) and any(map(_looks_like_code, arguments, arguments[1:])):
        return []
    if words[:2] == ("yarn", "workspace"):
        arguments = arguments[2:]
    arguments = git_parts(words).words if program == "git" else _from_subcommand(arguments)
    names = arguments[: 2 if _TWO_SUBCOMMANDS.fullmatch(" ".join((program, *arguments[:1]))) else 1]
    if not is_known(program) and "".join(names).startswith("."):
        names = ()
    if names and all(map(_NAME.fullmatch, names)) and not needs_exact_grant((program, *arguments)):
        is_bare_run = len(names) == 1 and _TWO_SUBCOMMANDS.fullmatch(f"{program} {names[0]}")
        return [] if is_bare_run else [(program, *names)]
    return [] if is_known(program) else [(program,)]


def _from_subcommand(arguments: Words) -> Words:
    while arguments:
        if arguments[0] in _SELECTS_A_PACKAGE:
            arguments = arguments[2:]
        elif _FLAG_BEFORE_A_SUBCOMMAND.fullmatch(arguments[0]):
            arguments = arguments[1:]
        else:
            break
    if arguments[:1] == ("run",):
        return ("run", *(word for word in arguments[1:] if word not in ("-s", "--silent")))
    return arguments


def _looks_like_code(flag: str, value: str) -> bool:
    return flag in ("-c", "-e", "-E", "-r") and bool(re.search(r"[\s(;]", value))


def _is_risky_git(words: Words) -> bool:
    if not words or words[0].startswith("-") or _EXACT_SUBCOMMANDS.fullmatch(f"git {words[0]}"):
        return True
    letters, names = _GIT_RISKS.get(words[0], ("", ""))
    for word in words[1:]:
        if word.startswith("--"):
            # Git takes any start of a long option.
            start = word[2:].partition("=")[0]
            long_options = (*names.split(), "exec", "upload-pack", "receive-pack")
            if start and any(name.startswith(start) for name in long_options):
                return True
        elif (word.startswith("-") and set(letters) & set(word)) or re.fullmatch(
            _GIT_RISKY_WORDS.get(words[0], "(?!)"), word
        ):
            return True
    return False
