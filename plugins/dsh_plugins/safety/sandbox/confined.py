"""One session's sandbox: it starts each program within a plan, and reports what that stopped."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)

import anyio
from anyio.abc import Process
from msgspec import structs

from dsh_acp.kernel import Context, Next
from dsh_acp.lib.mode import mode_of, on_mode_change
from dsh_acp.seams.boundary import READ_ONLY_MODES
from dsh_acp.seams.jobs import Port
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import Text
from dsh_acp.seams.processes import Completed, Confinement, Launch, Processes
from dsh_acp.seams.sandbox import Confine, Remark, Terms
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Result
from dsh_plugins.safety.sandbox import Sandbox, bubblewrap, providers
from dsh_plugins.safety.sandbox.advice import Adviser
from dsh_plugins.safety.sandbox.command_home import CommandHome
from dsh_plugins.safety.sandbox.missing_paths import made_for
from dsh_plugins.safety.sandbox.network.gateway import Gateway
from dsh_plugins.safety.sandbox.network.listening import describe_ports, open_ports
from dsh_plugins.safety.sandbox.network.namespace import PrivateNetwork
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.planner import Planner
from dsh_plugins.safety.sandbox.providers import Choice
from dsh_plugins.safety.sandbox.review import Review
from dsh_plugins.safety.sandbox.run import Run, current
from dsh_plugins.safety.sandbox.temp import TempFolder

_MAX_REMEMBERED = 100
_MAX_RESTARTS = 5
_BROKEN_PIPE = 141
_FREEDOM = {"read-only": 0, "plan": 0, "ask": 1, "auto": 1, "full-access": 2}


class Confined(Processes):
    def __init__(
        self, ctx: Context, settings: Sandbox, temp: TempFolder, network: PrivateNetwork
    ) -> None:
        self._ctx, self._settings, self._temp = ctx, settings, temp
        self._inner, self._network = ctx[Processes], network
        self._planner = Planner(ctx, temp)
        self._home, self._adviser = CommandHome(), Adviser(temp)
        self.review = Review(ctx, self._planner)
        self._running: dict[Process, int] = {}
        self._runs: dict[str, Run] = {}
        self._latest: Run | None = None
        self._can_enter_network: bool | None = None
        self._trying_network = anyio.Lock(fast_acquire=True)
        on_mode_change(ctx, self._end_those_beyond)
        # After a reload, nothing would hold its programs to the mode.
        ctx.effect(lambda: self._end_above(-1))

    @property
    def _mode(self) -> str:
        return mode_of(self._ctx)

    @property
    def has_network(self) -> bool:
        return self._settings.network

    def missing_folders(self) -> list[str]:
        """The `writable` folders that do not exist. The sandbox can open only those that do."""
        session = self._ctx[Session]
        return [name for name in self._settings.writable if not os.path.exists(session.path(name))]

    async def choice(self) -> Choice:
        if self._mode == "full-access":
            return Choice(advice="The mode is full-access.")
        return await providers.choose(self._settings.provider, self._inner)

    async def confinement(self) -> Confinement:
        if self._mode == "full-access":
            return await self._inner.confinement()
        choice = await self.choice()
        if choice.provider is None:
            unconfined = (await self._inner.confinement()).description
            return Confinement("none", f"{unconfined} {choice.advice}")
        own = choice.provider.confinement()
        if self._mode in READ_ONLY_MODES:
            limits = "It can write only in a temp folder, and has no network."
        else:
            folders = "".join(f", {code(name)}" for name in self._settings.writable)
            network = "has the network" if self._settings.network else "asks before each new host"
            limits = f"It can write in the workspace{folders} and temp folders, and {network}."
        description = " ".join(filter(None, [own.description, choice.advice, limits]))
        return structs.replace(own, description=description)

    async def supervise(self, call: Call, intent: Intent, execute: Next[Result]) -> Result:
        """Run a command on its terms, and add to its result what the sandbox had to do with it."""
        assert intent.command
        point = Confine(call, intent)

        async def as_set() -> Terms:
            return point.terms

        run = Run(call, intent.command, await self._ctx.run(point, as_set))
        choice = await self.choice()
        is_confined = choice.provider is not None and run.command.reach in ("sandbox", "network")
        if choice.name != "bubblewrap" or not is_confined:
            self._temp.link_names_in(run.command.line, also_new=is_confined)
        if self._can_enter_network is None and self._joins_private_network(run, choice):
            self._ctx.spawn(self._private_network)  # while the command waits for its snapshot
        if is_confined and not self._runs:
            self._ctx.spawn(self._planner.find_toolchains)
        self._remember(run)
        if self._mode != "full-access":
            self.review.prepare()  # it too goes on beside the snapshot
            if not (is_confined and run.command.is_fresh):
                await self.review.ready()
        ports = self._network.shared.user_ports
        may_ask_for_ports = is_confined and self._is_kept_from_localhost(run)
        if may_ask_for_ports and choice.name != "bubblewrap" and not run.goes_on:
            await ports.ask_about_those_in(run.command.line, self._ctx, run)
        token = current.set(run)
        try:
            with (
                made_for(run, self._planner),
                self._watching_as_a_whole(run, choice if is_confined else None),
            ):
                result = await execute()
                for _ in range(_MAX_RESTARTS):
                    if choice.name == "bubblewrap" and bubblewrap.lost_a_socket(result.text):
                        result = await execute()
            failed = _failed_commands(run, result)
            if may_ask_for_ports:
                await self._settle_ports(run, result.text if failed else "")
            await self.review.ask_about(run)
        finally:
            current.reset(token)
            run.has_returned = True
            self.review.leave(run)
        notes = self._notes(run, result.text, failed)
        run.notes.clear()
        return structs.replace(result, content=(*result.content, *map(Text, notes)))

    def ports_of_job(self, call: str) -> list[Port]:
        run = self._runs.get(call)
        return open_ports(run.pid, run.plan) if run and run.pid and run.plan else []

    def about_job(self, asked: Remark) -> list[str]:
        run = self._runs.get(asked.call.id)
        if run is None or run.plan is None:
            return []
        ports = describe_ports(run.pid, run.plan, for_user=asked.for_user) if run.pid else []
        if asked.for_user:
            return ports
        return [*ports, *self._notes(run, asked.output, [run.command.line] if run.status else [])]

    async def run(self, launch: Launch, input: bytes = b"", limit: int = sys.maxsize) -> Completed:
        done = await super().run(launch, input, limit)
        for _ in range(_MAX_RESTARTS):
            if done.status == 1 and bubblewrap.lost_a_socket(os.fsdecode(done.stderr)):
                done = await super().run(launch, input, limit)
        return done

    @asynccontextmanager
    async def spawn(self, launch: Launch) -> AsyncIterator[Process]:
        choice, mode, run = await self.choice(), self._mode, current.get()
        async with AsyncExitStack() as stack:
            if choice.provider:
                plan, env = await self._plan(launch, run, choice, stack)
                argv = choice.provider.wrap(launch, plan)
                launch = structs.replace(launch, argv=argv, env={**env, **launch.env})
                if run and run.command.is_fresh and not plan.only_reads:
                    await self.review.ready()
                    stack.enter_context(self.review.watching(run, plan, choice))
            process = await stack.enter_async_context(self._inner.spawn(launch))
            self._running[process] = _FREEDOM[mode]
            try:
                if run:
                    run.pid = process.pid
                self._end_those_beyond(self._mode)  # it may have changed meanwhile
                yield process
            finally:
                self._running.pop(process, None)
                if run:
                    run.pid, run.status = None, process.returncode

    def _end_those_beyond(self, mode: str) -> None:
        """A running program cannot be put in a tighter sandbox."""
        self._end_above(_FREEDOM[mode])

    def _end_above(self, allowed: int) -> None:
        for process, freedom in list(self._running.items()):
            if freedom > allowed and process.returncode is None:
                del self._running[process]
                with suppress(ProcessLookupError):
                    process.kill()

    async def _plan(
        self, launch: Launch, run: Run | None, choice: Choice, stack: AsyncExitStack
    ) -> tuple[Plan, dict[str, str]]:
        terms = run.terms if run else Terms()
        if run and not run.command.is_fresh:  # later commands would inherit what this one was given
            terms = Terms(hidden=terms.hidden)
        may_write = self._mode not in READ_ONLY_MODES and not terms.only_reads
        approved = may_write and launch.reach == "network"
        network = approved or (may_write and self._settings.network)
        program = launch.argv[0]
        plan = self._planner.plan(terms, may_write=may_write, network=network, program=program)
        plan = structs.replace(plan, has_mounts=choice.name == "bubblewrap")
        plan = self._planner.with_pnpm_store(plan, launch)
        if plan.has_mounts:
            self._temp.lent.update(path.name for path in bubblewrap.lent_from_tmp(launch, plan))
        env: dict[str, str] = {}
        if run:
            plan, env = await self._connected(plan, run, may_write, stack)
            run.plan = plan
        private = self._planner.private_home(terms, may_write=may_write)
        return plan, env | stack.enter_context(self._home.entered(private, plan, launch, run))

    async def _connected(
        self, plan: Plan, run: Run, may_write: bool, stack: AsyncExitStack
    ) -> tuple[Plan, dict[str, str]]:
        """The plan with its ways out: the private network, the user's ports and the gateway."""
        private, ports = None, self._network.shared.user_ports
        if plan.has_mounts and not plan.network and not plan.only_reads:
            private = await self._private_network()
        if private:
            plan = structs.replace(plan, network_holder=private.pid)
            stack.enter_context(ports.during(self._ctx, lambda: self._asker(run)))
            if may_write:
                await ports.listen_for(run)
        if not may_write or (plan.has_mounts and not (private or plan.network)):
            return plan, {}
        gateway = Gateway(self._ctx, lambda: self._asker(run), private)
        stack.push_async_callback(gateway.close)
        plan = structs.replace(plan, gateway_port=gateway.port, ports=tuple(sorted(ports.allowed)))
        return plan, gateway.variables()

    def _is_kept_from_localhost(self, run: Run) -> bool:
        is_apart = run.command.reach == "sandbox" and not self._settings.network
        return is_apart and not run.terms.only_reads and self._mode not in READ_ONLY_MODES

    async def _settle_ports(self, run: Run, errors: str) -> None:
        ports = self._network.shared.user_ports
        await ports.answered(run)
        if freed := await ports.give_up_those_in(errors):
            run.notes.append(f"The sandbox was using port {freed[0]}, and has freed it. Try again.")
        else:
            await ports.ask_about_those_in(errors, self._ctx, run)

    def _remember(self, run: Run) -> None:
        """Keep a run for later, since it may turn out to be a job that the model asks about."""
        self._latest = self._runs[run.call.id] = run
        if len(self._runs) > _MAX_REMEMBERED:
            oldest = next((id for id, known in self._runs.items() if known.pid is None), "")
            self._runs.pop(oldest, None)

    def _asker(self, run: Run) -> Run:
        """A persistent shell acts for whichever command it was given last."""
        return run if run.command.is_fresh else self._latest or run

    def _joins_private_network(self, run: Run, choice: Choice) -> bool:
        is_apart = run.command.reach == "sandbox" and not self._settings.network
        return choice.name == "bubblewrap" and is_apart and not run.terms.only_reads

    async def _private_network(self) -> PrivateNetwork | None:
        network = self._network.shared
        async with self._trying_network:
            if self._can_enter_network is False:
                return None
            if not await network.start(bubblewrap.isolate_network()):
                return None
            if self._can_enter_network is None:
                problem = await providers.problem_with(bubblewrap, self._inner, network.pid)
                self._can_enter_network = problem is None
        return network if self._can_enter_network else None

    def _watching_as_a_whole(self, run: Run, choice: Choice | None) -> AbstractContextManager[None]:
        """Watch protected files during a command that `spawn` does not watch.

        `choice` is its sandbox.
        """
        if self._mode == "full-access" or (choice and run.command.is_fresh):
            return nullcontext()
        if choice is None:
            return self.review.only_telling(run)
        may_write = self._mode not in READ_ONLY_MODES
        run.plan = self._planner.plan(Terms(), may_write=may_write, network=self._settings.network)
        return self.review.watching(run, run.plan, choice)

    def _notes(self, run: Run, output: str, failed: list[str]) -> list[str]:
        if run.plan is None:
            return list(run.notes)
        can_ask = self._mode not in READ_ONLY_MODES
        advice = self._adviser.explain(run, output, failed, can_ask=can_ask)
        about_home = self._home.notes.after(run, run.plan, can_ask=can_ask and not run.call.by_user)
        return [*run.notes, *about_home, *advice]


def _failed_commands(run: Run, result: Result) -> list[str]:
    """A pipe or a later command may hide a failure from the line's own status."""
    if result.statuses:
        return [each.command for each in result.statuses if each.status not in (0, _BROKEN_PIPE)]
    return [run.command.line] if result.failed else []
