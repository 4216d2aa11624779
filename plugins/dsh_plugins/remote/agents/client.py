"""One task for another agent, with us as its ACP client."""

import os
import shlex
from functools import partial

import anyio
from anyio.abc import Process
from anyio.streams.stapled import StapledByteStream

from dsh_acp import __version__
from dsh_acp.kernel import Context
from dsh_acp.lib.mode import on_read_only
from dsh_acp.lib.peer import AUTH_REQUIRED, NO_SUCH_METHOD, Peer, RpcError
from dsh_acp.lib.streams import Tail
from dsh_acp.seams.data import Json
from dsh_acp.seams.markdown import block, code
from dsh_acp.seams.messages import new_call_id
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.session import Session
from dsh_acp.seams.subagents import Delegate
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Call, Command, Intent, Result, ToolError, Tools
from dsh_plugins.remote.agents import Program
from dsh_plugins.remote.agents.mirror import Mirror

STARTING_SECONDS = 60
STOPPING_SECONDS = 1
STDERR_SECONDS = 0.1


class Client:
    def __init__(self, ctx: Context, program: Program, task: Delegate) -> None:
        self._ctx, self._program, self._task = ctx, program, task
        self._target = task.target or ctx.get(Target)
        self._cwd = task.cwd or ctx[Session].cwd
        self._call = Call(new_call_id(), "agent", {"prompt": task.prompt}, parent=task.call_id)
        self._mirror = Mirror(ctx, task.agent, self._call.id)
        self._stderr = Tail()

    async def run(self) -> str:
        name, tools = self._task.agent, self._ctx[Tools]
        if self._task.fork:
            raise ToolError(f"`{name}` cannot be given this conversation. Put it in the prompt.")
        where = f"on the target {self._target.name}" if self._target else "on this machine"
        # In our workspace it counts as a command, so that rules and a rewind cover it.
        line, apart = shlex.join(self._program.command), self._task.cwd is not None
        intent = Intent(
            f"Run {name}: {self._task.description}",
            self._drive,
            command=None if apart else Command(line, self._cwd, "unsandboxed"),
            effect=f"running the agent {name} {where}, with no sandbox" if apart else "",
            detail=f"{code(line)} follows its own rules, and asks only "
            f"when those say so.\n\n{block(self._task.prompt)}",
        )
        follower = self._ctx.branch()
        on_read_only(follower, lambda: tools.stop(self._call.id))
        try:
            result = await tools.perform(self._call, "execute", intent)
        finally:
            await follower.close()
        if result.failed:
            raise ToolError(result.text)
        return result.text

    async def _drive(self) -> Result:
        passed = () if self._target else self._program.pass_env
        env = {name: os.environ[name] for name in passed if name in os.environ} | self._program.env
        launch = Launch(self._program.command, self._cwd, "unsandboxed", env, stdin=True)
        processes = self._target.processes if self._target else self._ctx[Processes]
        try:
            async with processes.spawn(launch) as process, anyio.create_task_group() as tasks:
                assert process.stdin and process.stdout
                peer = Peer(StapledByteStream(process.stdin, process.stdout), self._handle)
                # Shielded, so that the agent can still be told of Stop.
                connection = anyio.CancelScope(shield=True)
                tasks.start_soon(self._serve, peer, process, connection)
                try:
                    answer = await self._converse(peer)
                except RpcError:
                    await anyio.sleep(STDERR_SECONDS)
                    raise
                finally:
                    connection.cancel()
        except* RpcError as errors:
            raise self._explain(errors.exceptions[0]) from None
        finally:
            self._mirror.close()
        return Result.of(answer, exit_code=0)

    async def _serve(self, peer: Peer, process: Process, connection: anyio.CancelScope) -> None:
        with connection:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(peer.run)
                assert process.stderr
                await self._stderr.follow(process.stderr)

    async def _converse(self, peer: Peer) -> str:
        with anyio.move_on_after(STARTING_SECONDS) as starting:
            info = {"name": "dsh-acp", "version": __version__}
            hello = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": info}
            version = (await peer.request("initialize", hello)).get("protocolVersion")
            if version != 1:
                raise ToolError(f"`{self._task.agent}` speaks version {version} of ACP, not 1.")
            opened = await peer.request("session/new", {"cwd": str(self._cwd), "mcpServers": []})
        if starting.cancelled_caught:
            raise RpcError(0, f"it did not start in {STARTING_SECONDS} s.")
        return await self._task.converse(partial(self._turn, peer, opened.get("sessionId")))

    async def _turn(self, peer: Peer, session: object, prompt: str) -> tuple[object, str]:
        asked = {"sessionId": session, "prompt": [{"type": "text", "text": prompt}]}
        waiting, answered = anyio.CancelScope(shield=True), anyio.Event()

        async def pass_on_stop() -> None:
            try:
                await answered.wait()
            finally:
                if not answered.is_set():
                    peer.notify("session/cancel", {"sessionId": session})
                    self._mirror.dismiss_questions()
                    waiting.deadline = anyio.current_time() + STOPPING_SECONDS

        response = Json()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pass_on_stop)
            try:
                with waiting:
                    response = await peer.request("session/prompt", asked)
            finally:
                answered.set()
        await anyio.lowlevel.checkpoint()
        return response.get("stopReason"), self._mirror.take_answer()

    async def _handle(self, method: str, params: Json) -> Json | None:
        if method == "session/update":
            self._mirror.update(params["update"])
            return None
        if method == "session/request_permission":
            choice = await self._mirror.ask(params["toolCall"], params["options"])
            outcome = {"outcome": "selected", "optionId": choice}
            return {"outcome": {"outcome": "cancelled"} if choice is None else outcome}
        raise RpcError(NO_SUCH_METHOD, f"There is no method `{method}`.")

    def _explain(self, error: Exception) -> ToolError:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        said = self._stderr.text
        if isinstance(error, RpcError) and error.code == AUTH_REQUIRED:
            said = "Log in with its own command, or name its key in `pass_env`."
        return ToolError(f"The agent `{self._task.agent}` failed: {error} {said}".strip())
