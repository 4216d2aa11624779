"""Which ports a job listens on, and which the user's own programs do."""

import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from errno import EADDRINUSE
from functools import lru_cache
from pathlib import Path

from dsh_acp.seams.jobs import Port
from dsh_plugins.safety.sandbox.network.accepting import LOOPBACKS
from dsh_plugins.safety.sandbox.plan import Plan

_LISTEN = 10
# From the kernel's `netlink.h` and `inet_diag.h`.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP = 4, 20, 0x301
_LOCAL_ADDRESSES = (bytes(16), bytes([127, 0, 0, 1]) + bytes(12), bytes(15) + b"\1")


def open_ports(pid: int, plan: Plan) -> list[Port]:
    """The ports that a program listens on.

    In the private network, one has no link until forwarded.
    """
    if sys.platform != "linux" or not (plan.network or plan.network_holder):
        return []
    return [Port(n, f"http://localhost:{n}" if plan.network else "") for n in sorted(_ports(pid))]


def describe_ports(pid: int, plan: Plan, *, for_user: bool) -> list[str]:
    if plan.only_reads:
        return []
    if not plan.network and not plan.network_holder:
        advice = "Here a job can serve a port only if it and its clients ask for `network`."
        return [] if for_user else [advice]
    if sys.platform != "linux":
        return []
    ports = sorted(_ports(pid))
    if not ports:
        return ["It listens on no port."]
    listed = ", ".join(f"localhost:{port}" for port in ports)
    if plan.network:
        for_whom = "" if for_user else ", for the user and for commands that have `network`"
        return [f"It listens on {listed}{for_whom}."]
    if for_user:
        return [f"It listens on {listed} in the sandbox. To open it, type `/forward {ports[0]}`."]
    return [f"It listens on {listed}. Commands reach that; for the user, call `forward_port`."]


def is_in_use(port: int, new_socket: Callable[[int], socket.socket] = socket.socket) -> bool:
    """Found by trying to take the port, so that no server sees a connection."""
    for family, address in LOOPBACKS.items():
        try:
            with new_socket(family) as trial:
                if sys.platform == "linux":  # elsewhere it would let two sockets share the port
                    trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((address, port))
        except OSError as error:
            if error.errno == EADDRINUSE:
                return True
    return False


def ports_of_other_programs() -> set[int]:
    """The loopback ports of other programs, on Linux. The agent's own forwards are left out."""
    listeners: list[tuple[int, int]] = []
    with suppress(OSError):
        for family in LOOPBACKS:
            listeners += _listeners(family)
    ours = _own_among(frozenset(inode for _, inode in listeners))
    return {port for port, inode in listeners if inode not in ours}


@lru_cache(maxsize=1)  # the listeners seldom change between two commands
def _own_among(inodes: frozenset[int]) -> set[int]:
    files = _open_files(os.getpid())
    return {inode for inode in inodes if f"socket:[{inode}]" in files}


def _listeners(family: int) -> Iterator[tuple[int, int]]:
    """The port and inode of each listener. Reading `/proc/net/tcp` would cost milliseconds."""
    wanted = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, 1 << _LISTEN)
    header = struct.pack("=IHH8x", 16 + len(wanted), _SOCK_DIAG_BY_FAMILY, _REQUEST_DUMP)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + wanted)
        while answers := kernel.recv(65536):
            while answers:
                length, kind = struct.unpack_from("=IH", answers)
                if kind != _SOCK_DIAG_BY_FAMILY:  # the end, or an error
                    return
                if answers[24:40] in _LOCAL_ADDRESSES:
                    yield int.from_bytes(answers[20:22]), struct.unpack_from("=I", answers, 84)[0]
                answers = answers[length:]


def _open_files(pid: int) -> set[str]:
    files = set()
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                files.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
    return files


def _ports(pid: int) -> set[int]:
    open_files = {file for member in _family(pid) for file in _open_files(member)}
    ports = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]:
                fields = line.split()
                if int(fields[3], 16) == _LISTEN and f"socket:[{fields[9]}]" in open_files:
                    ports.add(int(fields[1].rpartition(":")[2], 16))
    return ports


def _family(pid: int) -> Iterator[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            parent = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(name))
    waiting = [pid]
    while waiting:
        member = waiting.pop()
        waiting += children.pop(member, ())
        yield member
