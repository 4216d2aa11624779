"""One session's sandbox: the provider that works here, and the plan for each program."""

import hashlib
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Protocol

import anyio
from anyio.abc import Process
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.seams.boundary import READ_ONLY_MODES, Boundary
from dsh_acp.seams.config import Home
from dsh_acp.seams.events import Notice
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Text
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Command, Result
from dsh_plugins.safety.sandbox import Sandbox, caches
from dsh_plugins.safety.sandbox.plan import Plan, existing, git_folder, protected_in_git
from dsh_plugins.safety.sandbox.tripwire import Tripwire

log = logging.getLogger(__name__)

_CANDIDATES = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
_FREEDOM = {"read-only": 0, "plan": 0, "ask": 1, "auto": 1, "full-access": 2}
_BLOCKED = re.compile(
    r"read-only file system|permission denied|operation not permitted|resource busy|EROFS|EACCES"
    r"|network is unreachable|could(n't| not) (resolve|connect)|name resolution|ENOTFOUND|EAI_AGAIN"
    r"|ENETUNREACH|ECONNREFUSED|connection refused|dns error|dial (tcp|udp)",
    re.IGNORECASE,
)


class Provider(Protocol):
    def confinement(self) -> Confinement: ...

    def wrap(self, launch: Launch, plan: Plan) -> tuple[str, ...]:
        """The argv that runs the launch within the plan."""


_working: dict[str, Provider] = {}


class Confined(Processes):
    def __init__(self, ctx: Context, settings: Sandbox) -> None:
        self._ctx, self._settings = ctx, settings
        self._inner, self._boundary, self._session = ctx[Processes], ctx[Boundary], ctx[Session]
        self._tripwire = Tripwire(self._watched, self._tell_of_changes)
        self._first_seen: dict[Path, str] = {}
        self._running: dict[Process, int] = {}
        # After a reload, nothing would hold its programs to the mode.
        ctx.effect(lambda: self._end_above(-1))

    @property
    def _mode(self) -> str:
        return self._ctx[Options].get("mode")

    async def confinement(self) -> Confinement:
        if self._mode == "full-access":
            return await self._inner.confinement()
        if (provider := await self._provider()) is None:
            unconfined = (await self._inner.confinement()).description
            return Confinement("none", f"{unconfined} No sandbox is in use; bubblewrap gives one.")
        own = provider.confinement()
        if self._mode in READ_ONLY_MODES:
            limits = "It can write only in a temp folder, and has no network."
        else:
            folders = "".join(f", {code(name)}" for name in self._settings.writable)
            network = "the network" if self._settings.network else "no network"
            limits = f"It can write in the workspace{folders} and temp folders, and has {network}."
        return Confinement(own.level, f"{own.description} {limits}")

    @asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[Process]:
        provider, mode = await self._provider(), self._mode
        if provider and mode != "full-access":
            plan, env = self._plan(launch)
            argv = provider.wrap(launch, plan)
            launch = structs.replace(launch, argv=argv, env={**env, **launch.env})
        # A program that takes input lives long, while the user and approved edits change files too.
        with nullcontext() if launch.stdin or mode == "full-access" else self._tripwire.watching():
            async with self._inner.spawn(launch) as process:
                self._running[process] = _FREEDOM[mode]
                try:
                    self.end_those_beyond(self._mode)  # it may have changed meanwhile
                    yield process
                finally:
                    self._running.pop(process, None)

    def end_those_beyond(self, mode: str) -> None:
        """A running program cannot be put in a tighter sandbox."""
        self._end_above(_FREEDOM[mode])

    def _end_above(self, allowed: int) -> None:
        for process, freedom in list(self._running.items()):
            if freedom > allowed and process.returncode is None:
                del self._running[process]
                with suppress(ProcessLookupError):
                    process.kill()

    async def watch(self, command: Command, run: Next[Result]) -> Result:
        """Tell the user of a protected file that changed, and the model of a likely block."""
        if self._mode == "full-access":
            return await run()
        with self._tripwire.watching():
            result = await run()
        if result.failed and command.reach in ("sandbox", "network"):
            limits = await self._ctx.scope[Processes].confinement()
            if limits.level != "none" and _BLOCKED.search(result.text):
                way_out = " If it must do more, set `sandbox_permissions` and `justification`."
                hint = f"\nThe sandbox may be the cause. {limits.description}"
                hint += way_out * (self._mode not in READ_ONLY_MODES)
                return structs.replace(result, content=(*result.content, Text(hint)))
        return result

    def _plan(self, launch: Launch) -> tuple[Plan, dict[str, str]]:
        boundary, may_write = self._boundary, self._mode not in READ_ONLY_MODES
        approved = may_write and launch.reach == "network"
        plan = Plan({}, self._temp, approved or (may_write and self._settings.network))
        cache = self._cache if may_write else self._temp
        plan.allow("read", boundary.readable)
        plan.allow("write" if may_write else "read", [*self._writable(), *self._git_folders()])
        plan.allow("write", [self._temp, cache, *(caches.download_folders() if approved else ())])
        plan.protect(self._protected())
        plan.allow("none", boundary.secret)
        return plan, {"TMPDIR": str(self._temp), **caches.variables(cache)}

    def _writable(self) -> Iterator[Path]:
        for folder in self._boundary.writable:
            # A command may since have put a link in its place.
            real = os.path.realpath(folder)
            if self._first_seen.setdefault(folder, real) == real:
                yield folder

    def _git_folders(self) -> list[Path]:
        return list(filter(None, map(git_folder, existing(self._boundary.workspace))))

    def _protected(self) -> Iterator[Path]:
        yield from self._boundary.protected
        yield from filter(os.path.isfile, (root / ".git" for root in self._boundary.workspace))
        for folder in self._git_folders():
            yield from protected_in_git(folder)

    def _watched(self) -> set[Path]:
        home = self._ctx[Home]
        # Sessions are written in the agent's home all the time.
        return {*self._protected(), home.config / "config.toml"} - {home.config, home.data}

    def _tell_of_changes(self, names: list[str]) -> None:
        listed = ", ".join(code(self._session.label(Path(name))) for name in names[:10])
        text = (
            f"Protected files changed while a command ran: {listed}{', …' * (len(names) > 10)}. "
            "Such files can run code outside the sandbox, so check them."
        )
        self._session.append(Notice(text, "warning"))

    async def _provider(self) -> Provider | None:
        wanted = self._settings.provider
        if wanted == "none" or self._mode == "full-access":
            return None
        if wanted not in _working:
            for name in _CANDIDATES if wanted == "auto" else (wanted,):
                provider: Provider = import_module(f".{name}", __package__)
                if await self._works(provider):
                    _working[wanted] = provider
                    break
        return _working.get(wanted)

    async def _works(self, provider: Provider) -> bool:
        launch = Launch(("/bin/sh", "-c", ":"), Path("/"))
        argv = provider.wrap(launch, Plan({}, self._temp, network=False))
        with suppress(OSError), anyio.move_on_after(10):
            trial = await self._inner.run(structs.replace(launch, argv=argv))
            if trial.status:
                log.warning("a sandbox does not work: %s", trial.stderr.decode(errors="replace"))
            return trial.status == 0
        return False

    @cached_property
    def _temp(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="dsh-")).resolve()
        self._ctx.effect(lambda: shutil.rmtree(folder, ignore_errors=True))
        self._boundary.allow_writing(self._ctx, folder)
        return folder

    @cached_property
    def _cache(self) -> Path:
        name = hashlib.sha256(os.fsencode(self._session.header.cwd)).hexdigest()[:12]
        folder = self._ctx[Home].data / "caches" / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
