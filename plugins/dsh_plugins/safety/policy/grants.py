"""What the user has always allowed: for this session in its log, for this workspace in a ledger."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import msgspec

from dsh_acp.kernel import Context
from dsh_acp.lib.ledger import Ledger
from dsh_acp.seams.config import Home
from dsh_acp.seams.data import Data
from dsh_acp.seams.events import Event
from dsh_acp.seams.processes import Reach
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import ChildOpened

MAX_BUTTON_CHARACTERS = 47

_REACHES = {"sandbox": "", "network": " with the network"}
# Each in a few words, and in full.
_FAMILIES = {
    "checks": ("builds and checks", "the usual commands that build, test, lint and format"),
    "commits": (
        "everyday git",
        "git's commands that stage, move, commit and stash files, and make, rename and switch "
        "branches",
    ),
    "lookups": ("GitHub look-ups", "the commands of gh that view, list and search"),
}
_KINDS = {
    **dict.fromkeys(("folder", "readable"), "reading there"),
    **dict.fromkeys(("prefix", "family"), "these commands"),
    "edits": "edits",
    "effect": "this",
    "host": "this host",
    "writable": "writing there",
    "exact": "this exact command",
    "line": "this exact line",
}


class Permit(Data, frozen=True):
    """One grant. This is a stored format.

    An `exact` one is for a command that nothing feeds. A `line` is one word, the line as written. A
    `family` has a name from `FAMILIES`. A `folder` can be read for the session, and a `readable` or
    `writable` one for the workspace.
    """

    kind: Literal[
        "edits", "folder", "effect", "host", "prefix", "family", "exact", "line", "readable",
        "writable",
    ]  # fmt: skip
    words: tuple[str, ...] = ()
    reach: Reach = "sandbox"
    workdir: str = "."
    """Where an exact command runs, since that decides which script it names."""

    @property
    def outlasts_the_session(self) -> bool:
        return self.kind not in ("edits", "folder", "effect")


def summarize(permits: Sequence[Permit]) -> str:
    """Their scope in a few words, for a button. The card has all of it."""
    whole = describe(permits, "`{}`".format)
    if len(whole) <= MAX_BUTTON_CHARACTERS:
        return whole
    stored = [permit.outlasts_the_session for permit in permits]
    lifetime = " in this workspace" if all(stored) else "" if any(stored) else " for this session"
    for short in (map(_named, permits), (_KINDS[permit.kind] for permit in permits)):
        text = _listed(list(dict.fromkeys(short))) + lifetime
        if len(text) <= MAX_BUTTON_CHARACTERS:
            return text
    return f"what is listed{lifetime}"


def _named(permit: Permit) -> str:
    if permit.kind == "prefix":
        return f"`{shlex.join(permit.words)}`"
    if permit.kind == "family":
        return _FAMILIES[permit.words[0]][0]
    return f"`{permit.words[0]}`" if permit.kind == "host" else _KINDS[permit.kind]


def describe(permits: Sequence[Permit], quote: Callable[[str], str]) -> str:
    """Their scope and lifetime, as in "`ruff` with any arguments, in this workspace"."""
    prefixes = [quote(shlex.join(p.words)) for p in permits if p.kind == "prefix"]
    stored = [f"{_listed(prefixes)} with any arguments"] if prefixes else []
    stored += [_scope(p, quote) for p in permits if p.outlasts_the_session and p.kind != "prefix"]
    temporary = [_scope(p, quote) for p in permits if not p.outlasts_the_session]
    groups = {"in this workspace": stored, "for this session": temporary}
    return "; ".join(f"{_listed(what)}, {lifetime}" for lifetime, what in groups.items() if what)


def _scope(permit: Permit, quote: Callable[[str], str]) -> str:
    words = shlex.join(permit.words) if permit.kind == "exact" else "".join(permit.words)
    match permit.kind:
        case "edits":
            return "workspace edits"
        case "folder" | "readable":
            return f"reading {quote(words)}"
        case "writable":
            return f"commands to write in {quote(words)}"
        case "family":
            return _FAMILIES[words][1]
        case "host":
            return f"requests to {quote(words)}"
        case "effect":
            return words
    place = "" if permit.workdir == "." else f" from {quote(permit.workdir)}"
    return f"exactly {quote(words)}{place}{_REACHES.get(permit.reach, ' with no sandbox')}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class SessionGrants(Event, frozen=True):
    """The full list of the session's grants, from this point on."""

    type = "approval/grants"
    lasting = True
    permits: tuple[Permit, ...]


class Grants:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        ctx.on(ChildOpened)(self._share)

    def __iter__(self) -> Iterator[Permit]:
        """The grants, read afresh, and only when a verdict needs them."""
        return iter(self.held())

    def held(self) -> list[Permit]:
        logged = self._ctx[Session].last(SessionGrants)
        stored = msgspec.convert(self._ledger().read(), list[Permit])
        return [*map(_upgraded, stored), *(logged.permits if logged else ())]

    def add(self, permits: Sequence[Permit]) -> None:
        self._keep(list(dict.fromkeys([*self.held(), *permits])))

    def revoke(self, permits: Sequence[Permit]) -> None:
        self._keep([permit for permit in self.held() if permit not in permits])

    def _keep(self, permits: list[Permit]) -> None:
        changed = set(permits) ^ set(self.held())
        if any(permit.outlasts_the_session for permit in changed):
            stored = [permit for permit in permits if permit.outlasts_the_session]
            self._ledger().write(msgspec.to_builtins(stored))
        if not all(permit.outlasts_the_session for permit in changed):
            temporary = tuple(permit for permit in permits if not permit.outlasts_the_session)
            self._ctx[Session].append(SessionGrants(temporary))

    def _share(self, opened: ChildOpened) -> None:
        """Keep a subagent's grants the same as its parent's. To the user they are one session."""
        parent, child = self._ctx[Session], opened.ctx[Session]
        if held := parent.last(SessionGrants):
            child.append(held)
        follower = self._ctx.branch()
        opened.ctx.effect(follower.close)
        follower.on(SessionGrants)(lambda _: _copy(parent, child))
        opened.ctx.on(SessionGrants)(lambda _: _copy(child, parent))

    def _ledger(self) -> Ledger:
        return Ledger(self._ctx[Home].data / "grants", self._ctx[Session].local_cwd)


def _upgraded(permit: Permit) -> Permit:
    """The first release stored an exact command together with the `timeout 5` before it."""
    if permit.kind != "exact":
        return permit
    from dsh_acp.lib.shell.invocation import unwrapped  # not needed before the first call

    return msgspec.structs.replace(permit, words=unwrapped(permit.words))


def _copy(source: Session, target: Session) -> None:
    held = source.last(SessionGrants)
    if held and held != target.last(SessionGrants):
        target.append(held)
