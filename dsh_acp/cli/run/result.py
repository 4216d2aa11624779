"""How a `run` ended: its exit status, and the last thing on its standard output."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from msgspec import structs

from dsh_acp.cli.escaping import harmless
from dsh_acp.lib.change_log import changed_in
from dsh_acp.lib.outcome import Outcome, Reason
from dsh_acp.lib.wording import listed
from dsh_acp.seams.data import Json, encode
from dsh_acp.seams.events import Answered, Event, Record, Reminder, Replied, ToolFinished

EXIT_STATUSES: dict[Reason, int] = {
    "completed": 0,
    "error": 1,
    "check_failed": 3,
    "check_unknown": 4,
    "refused": 5,
    "max_steps": 6,
    "max_cost": 6,
    "max_rounds": 6,
    "max_tokens": 6,
    "timeout": 6,
    "jobs_running": 6,
    "blocked": 7,
    "invalid_output": 8,
    "interrupted": 130,
}
MAX_NAMED_REFUSALS = 5


class Result:
    def __init__(self, stdout: TextIO, *, as_json: bool) -> None:
        self._stdout, self._as_json = stdout, as_json
        self.session = ""
        self.logged = Outcome()
        self.streamed: list[str] = []
        """The words that have gone to standard error."""
        self._changed: list[str] = []
        self._failed_command = ""
        self._end: tuple[Reason, str] | None = None
        self._output: Json = {}
        self._before_check: Outcome | None = None

    def note(self, outcome: Outcome, records: Sequence[Record], blobs: Path) -> None:
        self.logged = outcome
        self._failed_command = _failed_command([record.event for record in records])
        self._changed = [path for path, net in changed_in(records, blobs).items() if net.is_work]

    def end(self, reason: Reason, error: str = "") -> None:
        """Give a reason that the log cannot know."""
        self._end = reason, error

    def give_json(self, value: object) -> None:
        self._output = {"output": value}

    def expect_check(self) -> None:
        self._before_check = self.logged

    @property
    def status(self) -> int:
        return EXIT_STATUSES[self._outcome().reason]

    def print(self) -> None:
        outcome = self._outcome()
        if outcome.reason != "completed":
            print(harmless(f"dsh-acp: {_explained(outcome)}"), file=sys.stderr)
        if self._as_json:
            self.print_json(self._summary(outcome))
        elif self._output:
            print(json.dumps(self._output["output"]), file=self._stdout)
        elif outcome.answer and outcome.reason != "invalid_output":
            self._print_answer(outcome)

    def print_json(self, value: Json) -> None:
        print(encode(value).decode(), file=self._stdout, flush=True)

    def _print_answer(self, outcome: Outcome) -> None:
        is_one_place = os.path.sameopenfile(self._stdout.fileno(), sys.stderr.fileno())
        if not (is_one_place and outcome.answer.strip() in "".join(self.streamed)):
            print(harmless(outcome.answer.strip("\n")), file=self._stdout)

    def _verdict(self) -> str:
        """The verdict of the checks that the user asked for. A goal's own checks do not count."""
        checked, before = self.logged.checked, self._before_check
        if before is not None:
            return checked.verdict if checked and checked != before.checked else "unknown"
        return checked.verdict if checked and not self.logged.steps else ""

    def _outcome(self) -> Outcome:
        outcome = self.logged
        if self._before_check and self._before_check.answer:
            outcome = structs.replace(outcome, answer=self._before_check.answer)
        if self._end:
            return structs.replace(outcome, reason=self._end[0], error=self._end[1])
        if self._failed_command and outcome.reason == "completed" and not self._verdict():
            answer = "" if outcome.answer == self._failed_command else outcome.answer
            return structs.replace(
                outcome, reason="error", error=self._failed_command, answer=answer
            )
        if outcome.is_cut_short or self._verdict() in ("", "passed"):
            return outcome
        reason = "check_failed" if self._verdict() == "failed" else "check_unknown"
        return structs.replace(outcome, reason=reason)

    def _summary(self, outcome: Outcome) -> Json:
        spent, verdict = outcome.spent, self._verdict()
        checks = outcome.checked.results if outcome.checked else ()
        stop = {"error": "error", "timeout": "cancelled", "interrupted": "cancelled"}
        return {
            "sessionId": self.session or None,
            "stopReason": stop.get(outcome.reason, outcome.ending),
            **({"check": verdict} if verdict else {}),
            "reason": outcome.reason,
            "error": outcome.error or None,
            "answer": outcome.answer,
            **self._output,
            "changedFiles": self._changed,
            "checks": [{"command": each.check.command, "outcome": each.outcome} for each in checks],
            "refusals": outcome.refusals,
            "steps": outcome.steps,
            "usage": spent.as_usage(),
            "cost": spent.whole_cost,
        }


def _failed_command(logged: Sequence[Event]) -> str:
    """What went wrong with a slash command or a `!COMMAND`, if anything did."""
    is_the_users = not any(isinstance(event, Replied) for event in logged)
    for event in logged:
        if isinstance(event, Answered) and event.failed:
            return event.text
        if isinstance(event, Reminder) and event.source == "shell" and is_the_users:
            statuses = (each.exit_code for each in logged if isinstance(each, ToolFinished))
            if status := next(filter(None, statuses), 0):
                return f"The command exited with status {status}."
    return ""


def _explained(outcome: Outcome) -> str:
    if outcome.reason != "refused":
        return outcome.explanation
    titles = list(dict.fromkeys(refusal.title for refusal in outcome.refusals))
    return f"Refused: {listed(titles, MAX_NAMED_REFUSALS)}. See `--mode` and `--allow`."
