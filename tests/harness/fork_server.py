"""A program that imports the agent once, and then starts each agent as a fork of itself.

A request comes on standard input, which is a Unix socket. It carries five descriptors: a file with
the arguments, environment and folder; the agent's three streams; and a pipe for the replies, which
are its process id and, later, its exit status.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import sys
import time

from dsh_acp.lib.shell import programs

NOT_LOADED = ("__main__", ".holder", ".demo.project", ".e2b_route", ".web", ".monty.")
"""These are programs of their own, or are slow to load and rarely used."""
LIBRARIES = ("anyio._backends._asyncio", "httpcore2", "inotify_simple", "platformdirs", "sqlite3")


def load_the_agent():
    for name in LIBRARIES:
        importlib.import_module(name)
    packages = ["dsh_acp", "dsh_plugins"]
    for package in packages:
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            name = f"{package}.{module.name}"
            if not any(part in name for part in NOT_LOADED):
                importlib.import_module(name)
                packages += [name] if module.ispkg else []
    for name, row in vars(programs).items():
        if name.isupper() and isinstance(row, str) and not name.startswith("_"):
            programs.leading(("git", "status"), row)  # which compiles its rough pattern
    gc.freeze()  # or each fork would copy every page that the collector touches


def serve():
    """Returns only in a fork, with the request that it is for."""
    tests, replies = socket.socket(fileno=os.dup(0)), {}
    wakeup, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking)
    signal.signal(signal.SIGCHLD, lambda *_: None)

    def report_exits():
        for pid in list(replies):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                with contextlib.suppress(BrokenPipeError), replies.pop(pid) as reply:
                    reply.write(b"%d\n" % os.waitstatus_to_exitcode(status))

    while True:
        ready, _, _ = select.select([tests, wakeup], [], [])
        if wakeup in ready:
            os.read(wakeup, 1000)
            report_exits()
            continue
        _, descriptors, _, _ = socket.recv_fds(tests, 1, 5)
        if not descriptors:
            os._exit(0)
        *handed_on, pipe = descriptors
        reply = open(pipe, "wb", buffering=0)  # noqa: SIM115
        if (pid := os.fork()) == 0:
            os.setsid()
            reply.write(b"%d\n" % os.getpid())  # only now can its group be killed
            for file in (tests, reply, *replies.values()):
                file.close()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.close(wakeup)
            os.close(waking)
            return handed_on
        replies[pid] = reply
        for descriptor in handed_on:
            os.close(descriptor)


def become_the_agent(request, *streams):
    with open(request, "rb") as file:
        arguments, environment, folder = json.load(file)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = sys.__stdin__ = open(0, errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv[1:] = arguments

    from dsh_acp.cli import main

    try:
        main()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            exit_status.append(ending.code)
        raise


def skip_freeing_the_modules():
    """That would take longer than most tests."""
    if exit_status:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(exit_status[0])


if __name__ == "__main__":
    exit_status = []
    atexit.register(skip_freeing_the_modules)  # first, so that it runs last
    load_the_agent()
    become_the_agent(*serve())
