"""The table of programs: what is known of a command from its first words.

Each row is a regular expression for those words. Options may stand wherever a row has a space, so
`uv run` also stands for `uv --quiet run`. In a lookahead, write a space as `\\s`.

To teach the agent a program, add it to one row.
"""

import re
from functools import cache, lru_cache
from os.path import basename

Words = tuple[str, ...]

MAX_LEADING_WORDS = 64

# Commands that run another command. Deny rules look behind all of them.

PREFIX = r"time( -p)?|env|nice|nohup|timeout|\w+=\S*"
LAUNCHER = (
    r"npx|bunx|uvx|(npm|pnpm|yarn|bundle|mise) exec|(uv|poetry|pipenv|pdm|hatch|pixi) run"
    r"|([\w./-]*/bin/)?python[\d.]*(\s-[uBI])* -m"
)
"""These run a tool of the project, so a rule or a grant for the tool holds behind them."""
OTHER_LAUNCHER = (
    r"sudo|doas|ionice|stdbuf|cross-env|dotenv|xvfb-run|(conda|mamba|micromamba|coverage|pipx) run"
    r"|(npm|pnpm|yarn|bun) (x|dlx)|uv tool run|(asdf|composer|rbenv|pyenv) exec|mise x"
)
"""These change what runs or what it may do, but end with its exit status."""
WRAPPER = (
    rf"{PREFIX}|{LAUNCHER}|{OTHER_LAUNCHER}|(ba|da|z|k|c|tc|fi|a|r?w)?sh|busybox|eval|exec|command"
    r"|builtin|su|watch|xargs|parallel|find|setsid|flock|strace|ltrace|script|ssh|chroot|unshare"
    r"|nsenter|hyperfine|entr|nodemon|tmux|screen|concurrently|direnv|nix|nix-shell|valgrind|perf"
    r"|rustup run|cargo watch|(docker|podman|kubectl)( compose)? (run|exec)|yarn workspaces"
)

# How many of its first words a grant covers.

EXACT = (
    rf"{WRAPPER}|pwsh|nu|source|\.|trap|alias|scp|rsync|pipx|tar|zip|unzip|patch|gdb|lldb|n?vim?"
    r"|(i?python|pypy|perl|ruby|php|lua(jit)?|tclsh|node(js)?)[\d.]*|tsx|ts-node|vite-node|zx|irb"
    r"|R|Rscript|julia|java|jshell|scala|kotlin|groovy|elixir|iex|erl|ghci|runghc|osascript|expect"
    r"|emacs|ed|ex|sqlite3|psql|mysql|mongosh|redis-cli"
    r"|rm|rimraf|shred|unlink|truncate|dd|ln|install|chown|kill|pkill|killall|crontab|at|open"
    r"|declare|typeset|readonly|let|mapfile|readarray|getopts|pushd|popd|shopt|hash|enable|unset"
    r"|(npm|pnpm|yarn|bun) (exec|node|create|init|explore|publish|unpublish)|(go|uv) tool"
    r"|(deno|mix) (run|eval)|(docker|podman|kubectl)( compose)? (rm|rmi|delete|down)"
    r"|\w+ \w+ (prune|delete)|rails (runner|console|db:\w+)|terraform (apply|destroy)"
    r"|gh (alias|extension|auth|secret)|gh \w+ (merge|close|archive|transfer)"
    r"|git (filter-branch|filter-repo|bisect|submodule|difftool|mergetool|config|hook|for-each-repo"
    r"|clean|gc|prune|reflog|update-ref|replace|grep|diff|log|show|read-tree|checkout-index)"
)
"""The words after these name code to run, or do harm that no rewind takes back."""
CHECK_TOOL = (
    r"pytest|unittest|ruff|mypy|pyright|ty|black|isort|flake8|pylint|eslint|prettier|tsc|jest"
    r"|vitest|biome|mocha|gofmt|goimports|golangci-lint|rustfmt|shellcheck|rspec|rubocop|ctest"
    r"|clang-format|stylua|phpunit"
)
"""The project's check tasks run these, so the family `checks` covers them too."""
TOOL = rf"{CHECK_TOOL}|curl|wget|mkdir|rmdir|touch|cp|mv|chmod|gcc|g\+\+|clang|cc"
HAS_SUBCOMMANDS = (
    r"git|gh|go|cargo|npm|pnpm|yarn|bun|deno|uv|pip3?|poetry|mise|docker|podman|kubectl|dotnet"
    r"|swift|zig|mix|bundle|composer|rails|terraform|aws|gcloud|az|brew|apt(-get)?|coverage"
)
HAS_TWO_SUBCOMMANDS = (
    r"(npm|pnpm|yarn|bun|mise|composer|turbo|nx) (run|run-script)|deno task|uv pip|docker compose"
    r"|go (run|mod)|zig build(?=\s[a-z])|gh (?!api\s)\S+|(aws|gcloud|az) \S+"
)
TASK_RUNNER = r"g?make|just|task|rake|gradlew?|mvnw?"
_CHECK_VERB = r"test|check|lint|typecheck|type-check|build|compile|verify|fmt|format"
# A task's name can go on to say anything, as `build:publish` does, so only these words may follow.
_CHECK_DETAIL = (
    rf"{_CHECK_VERB}|{CHECK_TOOL}|tests|unit|integration|e2e|smoke|all|full|ci|fast|quick|slow|short"
    r"|race|cov|coverage|watch|fix|types?|docs?|debug|dev|js|ts|css|go|py|python|rust|md"
    r"|client|server|frontend|backend|web|ui|api|app|lib|cli"
)
_CHECK_TASK = rf"({_CHECK_VERB})([:-]({_CHECK_DETAIL}))*"
FAMILIES = {
    "checks": r"(go|cargo|dotnet|swift|zig|deno) (build|test|check|vet|clippy|fmt)"
    r"|go mod (tidy|download|verify|why|graph)"
    rf"|((npm|pnpm|yarn|bun|mise)( run)?|zig build|{TASK_RUNNER}) {_CHECK_TASK}",
    "commits": r"git (add|commit|mv|branch|switch|checkout|stash)",
    "lookups": r"gh (api|search \S+|\S+ (view|list|diff|checks|status))",
}
"""First words that users allow together. "Always" on one of them grants its whole family."""

# What a command is for.

USUAL_CHECK = (
    r"pytest|mypy|python3? -m unittest( discover)?|node --test|(cargo|go) test|make (test|check)"
    r"|(npm|pnpm|yarn|bun)( run)? (test|lint|check)"
)
"""These run as they are typed, and can be told from the prose around them."""
CHECK = (
    rf"{USUAL_CHECK}|unittest|tox|nox|(based)?pyright|(ty|ruff) check|flake8|pylint|jest|vitest"
    r"|mocha|tsc|tsgo|eslint|rspec|rubocop|phpunit|ctest|shellcheck|golangci-lint run|vue-tsc"
    r"|svelte-check|oxlint|lint-imports|(biome|pyrefly) check|playwright test|cargo nextest run"
    r"|(black|isort|prettier|ruff format|cargo fmt) --check"
    r"|(cargo|go|dotnet|swift|mix|deno|zig) (test|check|clippy|vet|build)"
    rf"|((npm|pnpm|yarn|bun|mise)( run)?|yarn workspace \S+|{TASK_RUNNER}|{LAUNCHER})"
    r" (test|check|lint|type[-:]?check|types|mypy|tsc|build|verify|ci)"
    r"(?!\S*(clean|setup|install|deps|prepare|list|help|watch))[\w:-]*"
)
FIXING_CHECK = r"pre-commit run|prek run"
"""These check the code, and may also rewrite it."""
SUMS_UP = (
    rf"{FIXING_CHECK}|pytest|(python3? -m )?unittest|node --test|(cargo|go) test|cargo nextest"
    r"|jest|vitest|mocha|rspec|phpunit|ctest|playwright test"
)
"""When these have run something, their output says so."""
NODE_INSTALL = r"(npm|pnpm|yarn|bun)( (i|install|ci|add|run prepare)|(?=\s$))|husky"
INSTALL = rf"{NODE_INSTALL}|((uv )?pip3?|uv|poetry|cargo) (install|add|sync)|go (get|mod)"
INSTALLS_HOOKS = r"(pre[-_]commit|prek|lefthook|git lfs) install"
CHANGES_PNPMS_STORE = r"pnpm (i|install|add|up|update|remove|rm|fetch|dedupe|import|dlx|create)"
DOWNLOAD = r"cargo (fetch|add|update|generate-lockfile)|go (get|mod (download|tidy))"
"""These fetch packages, and build nothing."""
PRINTER = r"echo|true|false|:|pwd|exit|seq|sleep|basename|dirname|tr|uname|whoami|id"
"""These take any words, and open no file."""
TEXT_TOOL = (
    rf"{PRINTER}|cd|ls|cat|head|tail|wc|cut|nl|tac|rev|stat|file|du|df|tree|realpath|readlink|which"
    r"|type|[ef]?grep|rg|fd|find|sort|uniq|diff|cmp|comm|paste|column|fold|expand|shuf|od|xxd"
    r"|hexdump|strings|base64|(md5|sha1|sha256|sha512|ck)sum|shasum|sed|[gm]?awk|jq|printf|date"
    r"|test|\[|nproc|hostname|set|wait|break|continue"
)
FILE_TOOL = r"cp|mv|mkdir|rmdir|touch|chmod|rm"
CHORE = (
    rf"{TEXT_TOOL}|{FILE_TOOL}|command|env|export|git|gh|kill|ln|mktemp|patch|perl|popd|ps|pushd"
    r"|read|source|tar|tee|trap|unset|unzip|xargs|\.|\[\[|go (env|doc|list|version)"
)
"""Whether these succeed says nothing about the code."""

# The options of launchers and task runners.

HARMLESS_OPTION = (
    r"-y|--yes|--no|--no-install|-q|--quiet|--frozen|--locked|--no-sync|--offline|--dev"
    r"|--all-extras|--(extra|group) [\w-]+|--"
)
"""These change nothing about what a launcher runs."""
OPTION_WITH_VALUE = (
    r"-[Cenpu]|--(with|with-editable|with-requirements|from|python|package|project|directory|extra"
    r"|(only-|no-)?group|env-file|environment|name|prefix|filter|workspace|manifest-path)"
)
_OPTIONS = rf"(?:(?>(?:{OPTION_WITH_VALUE}) \S+ |[-+]\S+ )(?:(?!run )[^-+\s]\S* )??)*?"
_ANY_WORDS = r"(?:\S++ )*?"
_MAX_ROUGH_CHARACTERS = 300  # it backtracks over every word


def leading(words: Words, row: str) -> Words:
    """The first words of a command if the row has them, and otherwise none."""
    text = joined(words[:MAX_LEADING_WORDS])
    # The exact pattern is ten times slower to compile, and the rough one rules out most rows.
    if len(text) <= _MAX_ROUGH_CHARACTERS and not _compiled(row, _ANY_WORDS).match(text):
        return ()
    match = _compiled(row, _OPTIONS).match(text)
    return words[: match[0].count(" ")] if match else ()


def by_name(words: Words) -> Words:
    """The command without its program's folder: `git push` for `/usr/bin/git push`."""
    if not words or "=" in words[0]:
        return words
    return (basename(words[0]) or words[0], *words[1:])


@lru_cache(maxsize=16)
def joined(words: Words) -> str:
    """The words as text for a regular expression: each is one piece, with a space after it."""
    return "".join(("_".join(re.split(r"\s", word)) or "_") + " " for word in words)


@cache
def _compiled(row: str, between_words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{row.replace(' ', ' ' + between_words)}) ")
