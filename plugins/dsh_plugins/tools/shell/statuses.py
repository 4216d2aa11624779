"""The exit status of each command in a line, since `pytest | tail` exits with that of `tail`.

Before each simple command, bash runs its DEBUG trap. Ours prints how the pipeline before it ended,
between marks that are taken out of the output again. It starts no process and writes no file, so it
works in any sandbox and on any target. The line follows the trap as it was written.
"""

import os
import re
from collections.abc import AsyncIterable, AsyncIterator

from dsh_acp.lib import shell
from dsh_acp.lib.streams import split_at
from dsh_acp.seams.events import Exit

MAX_COMMAND_CHARACTERS = 500
MAX_REPORT_BYTES = 1000

# These would remove the trap, close its descriptor, or run it for commands that we cannot count.
_MEDDLES = re.compile(r"(eval|exec|trap|shopt|ulimit)\b|set .*(-\w*[Tv]|functrace|verbose)")


class Statuses:
    def __init__(self, line: str) -> None:
        self._line = line
        self._mark = f"\x1e{os.urandom(6).hex()}".encode()
        self._reports: list[list[int]] = []
        pipelines = shell.pipelines(line) if re.search(r"[|;&\n]", line) else ()
        commands = [command for pipeline in pipelines for command in pipeline.commands]
        is_watched = len(commands) > 1 and not any(map(_MEDDLES.match, commands))
        self._pipelines = pipelines if is_watched else ()
        # With an EXIT trap bash must fork for the last command, which it does anyway for a pipe.
        self._traps_exit = is_watched and (len(pipelines[-1].commands) > 1 or "pipefail" in line)

    def script(self) -> str:
        """What bash is given. It is all on the line's first line, so errors keep their numbers."""
        if not self._pipelines:
            return self._line
        # The last argument keeps `$_` as it was, and the redirection keeps `set -x` quiet.
        mark = self._mark[1:].decode()
        # Each by its index, since `[*]` would join them with whatever IFS holds.
        longest = max(len(pipeline.commands) for pipeline in self._pipelines)
        members = " ".join(f"${{PIPESTATUS[{index}]-}}" for index in range(longest))
        report = rf'printf "\036{mark}%s;%.0s" "$? {members}" "$_" >&97'
        setup = "exec 97>&1; "
        if self._traps_exit:  # it does nothing, but the DEBUG trap runs before it
            setup += "trap '{ :; } 2>/dev/null' EXIT; "
        if "PIPESTATUS" in self._line:  # in an old bash, a trap may overwrite it
            setup += '[ "$BASH_VERSINFO" -lt 5 ] || '
        return f"{setup}trap '{{ {report} || : \"$_\"; }} 2>/dev/null' DEBUG; {self._line}"

    async def without_reports(self, output: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        held = b""
        async for piece in output:
            if not self._pipelines:
                yield piece
                continue
            data = re.sub(self._mark + rb"([\d ]*);", self._take, held + piece)
            data, held = split_at(data, self._mark)
            if len(held) > MAX_REPORT_BYTES:  # it is the command's own output, and no report
                data, held = data + held, b""
            if data:
                yield data
        if held:
            yield held

    def exits(self, status: int) -> tuple[Exit, ...]:
        """The exits of the commands that ran. Empty if the reports do not fit the line."""
        reports = self._reports if self._traps_exit else [*self._reports, [status, status]]
        exits: list[Exit] = []
        last = 0
        for pipeline in self._pipelines:
            if len(exits) >= len(reports) - 1:
                break  # bash ended here
            if pipeline.operator == ("&&" if last else "||"):
                continue
            end = len(exits) + len(pipeline.commands)
            if end >= len(reports):
                return ()
            last, *members = reports[end]
            members = [last] if len(pipeline.commands) == 1 else members
            if len(members) != len(pipeline.commands):
                return ()
            for command, member in zip(pipeline.commands, members, strict=True):
                exits.append(Exit(command[:MAX_COMMAND_CHARACTERS], member))
        return tuple(exits) if len(exits) == len(reports) - 1 else ()

    def _take(self, report: re.Match[bytes]) -> bytes:
        self._reports.append([int(number) for number in report[1].split()] or [0])
        return b""
