"""From an intent to a verdict.

Refusals come first. Then each part of the intent may raise a concern, and the call asks if any
did. "Always" is offered only when every concern has a permit that would settle it.
"""

import os
import shlex
from collections.abc import AsyncIterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Command, Grant, Intent, Verdict
from dsh_plugins.safety.policy.grants import Grants, Permit
from dsh_plugins.safety.policy.places import Places
from dsh_plugins.safety.policy.rules import Firm, Permissions, Rules

MAX_COMMAND_BYTES = 100_000
MAX_LABEL_CHARACTERS = 200

_NO_SANDBOX = "Runs with no sandbox: it can reach all that you can."
_NETWORK = (
    "Runs in the sandbox, but with this machine's network. It can also add to the packages that "
    "Cargo and Go have downloaded."
)


class Concern(Struct, frozen=True):
    reason: str = ""
    permit: Permit | None = None
    firm: bool = False


class Judge:
    def __init__(self, ctx: Context, rules: Permissions, grants: Grants) -> None:
        self._ctx, self._rules, self._grants = ctx, rules, grants
        self._places, self._resolve = Places(ctx), ctx[Files].resolve

    @property
    def _mode(self) -> str:
        return self._ctx[Options].get("mode")

    async def refusal(self, intent: Intent) -> str | None:
        command = intent.command
        if command and len(command.line.encode(errors="replace")) > MAX_COMMAND_BYTES:
            return "A command can have at most 100 KB. Write it to a file, and run that."
        leaves = command and command.reach != "sandbox"
        if self._mode in READ_ONLY_MODES and (intent.writes or intent.effect or leaves):
            return f"Refused: in {self._mode} mode nothing may change or leave the sandbox."
        if await self._matches(intent, self._rules.deny):
            return "Refused by a deny rule in the user's config. Do not try another way to do it."
        return None

    async def verdict(self, intent: Intent) -> Verdict:
        if refusal := await self.refusal(intent):
            return Verdict("deny", refusal)
        concerns = [] if self._mode == "full-access" else [c async for c in self._concerns(intent)]
        if await self._matches(intent, self._rules.ask):
            concerns.append(Concern("A rule in your config asks about this.", firm=True))
        if intent.once:
            concerns = [Concern(concern.reason, firm=True) for concern in concerns]
        held = self._grants.held() if any(concern.permit for concern in concerns) else []
        if not (concerns := [concern for concern in concerns if concern.permit not in held]):
            return Verdict("allow")
        reasons = list(dict.fromkeys(concern.reason for concern in concerns if concern.reason))
        permits = list(dict.fromkeys(concern.permit for concern in concerns if concern.permit))
        label = f"Always allow {'; '.join(permit.scope('`{}`'.format) for permit in permits)}"
        grant = None
        if all(concern.permit for concern in concerns) and len(label) <= MAX_LABEL_CHARACTERS:
            grant = Grant(label, partial(self._grants.add, permits))
            reasons.append(f'"Always" allows {"; ".join(p.scope(code) for p in permits)}.')
        kind = Firm if any(concern.firm for concern in concerns) else Verdict
        return kind("ask", "\n\n".join(reasons), grant)

    async def only_reads(self, command: Command) -> bool:
        if self._mode in READ_ONLY_MODES:
            return (await self._ctx[Processes].confinement()).level != "none"
        segments = _module("syntax").pipeline(command.line)
        return segments is not None and all(map(_module("programs").only_reads, segments))

    async def _concerns(self, intent: Intent) -> AsyncIterator[Concern]:
        for path in intent.reads:
            if concern := await self._reading(path):
                yield concern
        for path in intent.writes:
            if concern := await self._writing(path):
                yield concern
        for host in intent.hosts:
            if not _is_named(host, self._rules.allow.hosts):
                yield Concern(f"Contacts {code(host)}.", Permit("host", (host.lower(),)))
        if intent.effect and not _is_named(intent.effect, self._rules.allow.effects):
            yield Concern(f"Allow {intent.effect}?", Permit("effect", (intent.effect,)))
        if intent.command:
            for concern in await self._running(intent.command):
                yield concern

    async def _reading(self, path: Path) -> Concern | None:
        places, real = self._places, await self._resolve(path)
        if await places.is_secret(real):
            return Concern(f"{code(str(real))} may hold credentials.", firm=True)
        if await places.is_readable(real) or await places.matches([real], self._rules.allow.reads):
            return None
        held = (permit.words[0] for permit in self._grants.held() if permit.kind == "folder")
        if any(map(real.is_relative_to, held)):
            return None
        entry = await self._ctx[Files].stat(real)
        folder = real if entry and entry.kind == "folder" else real.parent
        permit = None if Path.home().is_relative_to(folder) else Permit("folder", (str(folder),))
        return Concern(f"{code(str(real))} is outside the workspace.", permit, firm=True)

    async def _writing(self, path: Path) -> Concern | None:
        places, real = self._places, await self._resolve(path)
        if await places.is_protected(path, real) or await places.is_secret(real):
            reason = "is protected: a change to it can run code or loosen policy."
            return Concern(f"{code(str(real))} {reason}", firm=True)
        if await places.matches([real], self._rules.allow.writes):
            return None
        if not await places.is_writable(real):
            return Concern(f"{code(str(real))} is outside the workspace.", firm=True)
        if self._mode == "auto":
            return None
        return Concern(permit=Permit("edits") if await places.in_workspace(real) else None)

    async def _running(self, command: Command) -> list[Concern]:
        confinement = await self._ctx[Processes].confinement()
        if confinement.level == "none":
            return [Concern(confinement.description, firm=True)]
        if command.reach == "sandbox" and self._mode != "ask":
            return []
        reasons = {"sandbox": confinement.description, "network": _NETWORK}
        reason = reasons.get(command.reach, _NO_SANDBOX)
        workdir = await self._resolve(command.workdir)
        segments = _module("syntax").pipeline(command.line)
        if segments is None or not await self._places.in_workspace(workdir):
            return [Concern(reason)]
        return [
            Concern(reason, await self._permit(words, workdir, command))
            for words in segments
            if command.reach != "sandbox" or not await self._is_harmless(words, workdir)
        ]

    async def _permit(self, words: tuple[str, ...], workdir: Path, command: Command) -> Permit:
        if command.reach == "sandbox" and (prefix := _module("programs").prefix(words)):
            return Permit("prefix", prefix)
        place = os.path.relpath(workdir, await self._resolve(self._ctx[Session].cwd))
        return Permit("exact", words, command.reach, place)

    async def _is_harmless(self, words: tuple[str, ...], workdir: Path) -> bool:
        rules = map(shlex.split, self._rules.allow.commands)
        if any(list(words[: len(rule)]) == rule for rule in rules):
            return True
        programs = _module("programs")
        return programs.only_reads(words) and not any(
            [await self._reading(workdir / name) for name in programs.paths_in(words)]
        )

    async def _matches(self, intent: Intent, rules: Rules) -> bool:
        reads = list(intent.reads)
        if intent.command and (rules.commands or rules.reads):
            programs = _module("programs")
            for words in programs.commands_in(intent.command.line):
                if any(programs.resembles(words, rule) for rule in rules.commands):
                    return True
                names = map(os.path.expanduser, programs.paths_in(words))
                reads += [intent.command.workdir / name for name in names]
        return (
            any(_is_named(host, rules.hosts) for host in intent.hosts)
            or bool(intent.effect and _is_named(intent.effect, rules.effects))
            or await self._covers(rules.reads, [*reads, *intent.writes])
            or await self._covers(rules.writes, intent.writes)
        )

    async def _covers(self, patterns: Sequence[str], paths: Sequence[Path]) -> bool:
        if not patterns:
            return False
        real = [await self._resolve(path) for path in paths]
        return await self._places.matches([*paths, *real], patterns)


def _is_named(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower().rstrip("."), pattern.lower()) for pattern in patterns)


def _module(name: str) -> ModuleType:
    return import_module(f".{name}", __package__)  # they load tree-sitter
