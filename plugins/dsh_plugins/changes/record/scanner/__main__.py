"""Answers each request on standard input, until the agent closes it or dies."""

import gc
import os
import pickle
import sys

from dsh_plugins.changes.record.scanner.scanner import Scanner


def main() -> None:
    gc.disable()  # it would walk every entry again and again, and nothing here makes cycles
    scanner = Scanner(pickle.load(sys.stdin.buffer))
    while True:
        answer(scanner.scan(pickle.load(sys.stdin.buffer)))
        scanner.tidy()


def answer(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main()
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:  # half a snapshot is no base for the next
        answer(str(error) or repr(error))
    os._exit(0)  # freeing the entries one by one would take long
