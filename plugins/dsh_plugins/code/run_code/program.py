"""One run of a program: its calls, the data that they return, and what the model must also hear."""

from msgspec import structs

from dsh_acp.kernel import Context
from dsh_acp.lib.program_data import data_of
from dsh_acp.seams.data import encode
from dsh_acp.seams.events import Reminder
from dsh_acp.seams.messages import Text, ToolCall, new_call_id
from dsh_acp.seams.scripts import Function, Scripts
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Result, Tools
from dsh_plugins.code.run_code.stubs import COMMAND_TOOL, identifier


class Program:
    def __init__(self, ctx: Context, call: Call) -> None:
        self._ctx, self._call, self._batch = ctx, call, ctx[Tools].batch()
        self._remarks: list[str] = []
        """What results said beside their data, such as the errors that a command brought in."""
        self._answers: list[str] = []
        """Of subagents. They are too costly to lose with a program that does not finish."""

    async def run(self, code: str) -> Result:
        names = (name for name in self._ctx[Tools].offered if name != self._call.name)
        functions = {identifier(name): self._function(name) for name in names}
        result = None
        try:
            result = await self._ctx[Scripts].run(code, functions)
        finally:
            if result is None and self._answers:
                self._ctx[Session].append(Reminder("program", "\n\n".join(self._answers)))
        said = [*dict.fromkeys(self._remarks), *(self._answers if result.failed else ())]
        return structs.replace(result, content=(*result.content, *map(Text, said)))

    def _function(self, name: str) -> Function:
        async def function(*positional: object, **arguments: object) -> object:
            if positional:
                raise TypeError(f"Pass the arguments of `{name}` by keyword.")
            is_checked = arguments.pop("check", True) if name == COMMAND_TOOL else True
            call = ToolCall(new_call_id(), name, encode(arguments).decode())
            result = await self._batch.call(call, self._call.id)
            if result.failed and (is_checked or result.exit_code is None):
                raise (PermissionError if result.refused else RuntimeError)(result.text)
            if name == "subagent" and not arguments.get("run_in_background"):
                title = arguments.get("description", "")
                self._answers.append(f"The subagent “{title}” had answered:\n{result.text}")
            data, remark = await data_of(result)
            if remark:
                self._remarks.append(f"From `{name}`: {remark}")
            return data if is_checked else {"output": data, "exit_code": result.exit_code}

        return function
