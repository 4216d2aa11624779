"""Answer one prompt in the terminal, in the current folder.

The answer goes to standard output, and the work on the way to standard error. Approvals are asked
on the terminal; without one, they are refused.

Exit status: 0 done, 1 error, 3 a check failed, 4 a check's result is not known, 5 something was
refused, 6 a limit was reached, 7 blocked, 8 the answer does not fit the schema.
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path

import anyio

from dsh_acp.cli.flags import add_limit_flags, add_option_flags
from dsh_acp.cli.run.conversation import Conversation
from dsh_acp.cli.run.inputs import allow_rule
from dsh_acp.cli.run.result import Result
from dsh_acp.kernel import Failure

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="?", default="-", help="what is piped in is added to it")
    add_option_flags(parser)
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument(
        "--continue", dest="latest", action="store_true", help="continue the latest session here"
    )
    earlier.add_argument("--resume", metavar="ID", help="continue that session")
    add_limit_flags(parser, "this run")
    add(
        "--allow",
        action="append",
        default=[],
        type=allow_rule,
        metavar="RULE",
        help="do not ask about this: a command's first words, or writes:GLOB, reads:GLOB, "
        "hosts:NAME or effects:PATTERN",
    )
    add("--check", action="store_true", help="then run /check, and exit with its verdict")
    add("--output-schema", type=Path, metavar="FILE", help="answer with JSON that fits this schema")
    add("--json", action="store_true", help="print ACP updates, one to a line, and then the result")


async def main(arguments: Namespace) -> int:
    result = Result(sys.stdout, as_json=arguments.json)
    try:
        with (
            redirect_stdout(sys.stderr),  # what a plugin prints is no part of the answer
            anyio.move_on_after(arguments.timeout) as deadline,
        ):
            await Conversation(arguments, result).hold()
        if deadline.cancelled_caught:
            result.end("timeout")
    except anyio.get_cancelled_exc_class():  # by a signal
        result.end("interrupted")
        result.print()
        raise
    except Exception as error:
        failure = Failure.of(error)
        if isinstance(failure.__cause__, BrokenPipeError):  # nobody is left to read a result
            raise
        log.error("the run failed: %s", failure, exc_info=failure.__cause__)
        result.end("error", str(failure))
    result.print()
    return result.status
