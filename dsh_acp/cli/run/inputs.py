"""What `run` reads besides its prompt: standard input, rules and a schema."""

import json
import os
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio

from dsh_acp.kernel import Failure

SILENT_SECONDS = 3
WAITING = "Waiting for standard input to end. If nothing is meant to come, add `< /dev/null`."

_KINDS = ("commands", "reads", "writes", "hosts", "effects")
_OTHER_AGENTS_TOOLS = ("Bash", "Read", "Edit", "Write", "WebFetch")


async def piped() -> str:
    """All of standard input, however slow its writer is."""
    if sys.stdin.isatty():
        return ""
    descriptor, data = sys.stdin.fileno(), bytearray()

    async def read() -> None:
        while True:
            with suppress(OSError):  # a plain file cannot be waited for, and need not be
                await anyio.wait_readable(descriptor)
            if not (more := os.read(descriptor, 2**20)):
                return
            data.extend(more)

    async def explain_the_wait() -> None:
        await anyio.sleep(SILENT_SECONDS)
        print(WAITING, file=sys.stderr)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(explain_the_wait)
        await read()
        tasks.cancel_scope.cancel()
    return data.decode("utf-8-sig", "replace")


def allow_rule(text: str) -> tuple[str, str]:
    """The kind of rule, and its pattern."""
    kind, _, pattern = text.partition(":")
    if kind not in _KINDS:
        kind, pattern = "commands", text
    if not pattern.strip() or text.partition("(")[0] in _OTHER_AGENTS_TOOLS:
        raise ArgumentTypeError(
            "write a command, as in 'npm test', or a rule, as in 'writes:src/**'"
        )
    return kind, pattern.strip()


def read_schema(file: Path) -> tuple[object, Callable[[str], object]]:
    """The schema, and a function that parses an answer or raises `ValueError`."""
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        schema = json.loads(file.read_bytes())
        Draft202012Validator({"type": "object"}).validate(schema)
        kind = validators.validator_for(schema, Draft202012Validator)
        kind.check_schema(schema)
    except OSError as error:
        raise Failure(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Failure(f"{file} is not JSON: {error}") from None
    except (exceptions.SchemaError, exceptions.ValidationError) as error:
        raise Failure(f"{file} is not a JSON Schema: {error.message}") from None
    validator = kind(schema, registry=Registry())  # an empty one, so that no `$ref` is fetched

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON.")

    def parse(text: str) -> object:
        value = json.loads(text, parse_constant=refuse)
        try:
            misfit = exceptions.best_match(validator.iter_errors(value))
        except Unresolvable as error:
            raise Failure(f"{file} refers to {error.ref}, which is not in that file.") from None
        if misfit:
            raise ValueError(f"At {misfit.json_path}: {misfit.message}")
        return value

    return schema, parse
