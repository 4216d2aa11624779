"""One run of a script, in a worker process of its own."""

import io
from collections.abc import Mapping

import anyio
from anyio.abc import TaskGroup
from pydantic_monty import AsyncMonty, MontyError, MontyRuntimeError, ResourceLimits

from dsh_acp.seams.scripts import Function
from dsh_acp.seams.store import StoreError
from dsh_acp.seams.tools import Result
from dsh_plugins.code.monty import gathering

MAX_PRINTED = 10_000_000
MAX_CALLS = 100_000


async def run(
    code: str, functions: Mapping[str, Function], seconds: float, megabytes: int
) -> Result:
    printed = io.StringIO()
    limits = ResourceLimits(
        max_feed_duration_secs=seconds,
        max_total_sleep_secs=600,
        max_memory=megabytes * 2**20,
        max_suspensions=MAX_CALLS,
    )

    def on_print(_: str, text: str) -> None:
        printed.write(text[: max(0, MAX_PRINTED - printed.tell())])

    async with anyio.create_task_group() as calls:
        lookup = {name: _owned(function, calls) for name, function in functions.items()}
        try:
            async with AsyncMonty(max_processes=1) as pool, pool.checkout(limits=limits) as worker:
                if (rewritten := gathering.rewritten(code)) != code:
                    await worker.feed_run(gathering.PRELUDE)
                value = await worker.feed_run(
                    rewritten, external_lookup=lookup, print_callback=on_print
                )
            ending, failed = "" if value is None else str(value), False
        except MontyError as error:
            ending = error.display() if isinstance(error, MontyRuntimeError) else str(error)
            failed = True
        calls.cancel_scope.cancel()
    return Result.of((printed.getvalue() + ending).strip() or "(No output.)", failed=failed)


def _owned(function: Function, calls: TaskGroup) -> Function:
    """Monty leaves its calls running when it is cancelled, so make them tasks of our own."""

    async def call(*arguments: object, **keywords: object) -> object:
        done = anyio.Event()
        outcome: object = RuntimeError("The call was stopped.")

        async def task() -> None:
            nonlocal outcome
            try:
                outcome = await function(*arguments, **keywords)
            except StoreError:
                raise  # it ends the turn, and is not for the script to catch
            except Exception as error:
                outcome = error
            finally:
                done.set()

        calls.start_soon(task)
        await done.wait()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return call
