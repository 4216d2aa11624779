"""A program, `restrict.py RULES ARGV...`, that puts itself under Landlock and becomes ARGV.

It runs before every command, in a bare interpreter, so it imports only the standard library.
The numbers are those of the kernel's `include/uapi/linux/landlock.h`.
"""

import ctypes
import json
import os
import signal
import struct
import sys

OLDEST_VERSION = 4
"""The first that can refuse TCP."""
STOPPED_SINCE = {"signals to other programs": 6, "Unix sockets": 9, "UDP": 10}

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES, _RESOLVE_UNIX = 1 << 6 | 1 << 11, 1 << 16
_TCP, _UDP, _ABSTRACT_SOCKETS, _SIGNALS = 0b11, 0b1100, 1, 2

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def restrict(read: list[str], write: list[str], network: bool) -> None:
    abi = version()
    if abi < OLDEST_VERSION:
        raise OSError("Landlock is off, or older than Linux 6.7")
    files = (1 << 15) - 1 | _RESOLVE_UNIX * (abi >= 9)
    net = 0 if network else _TCP | _UDP * (abi >= 10)
    handled = struct.pack("QQQ", files, net, (_ABSTRACT_SOCKETS | _SIGNALS) * (abi >= 6))
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    _allow(ruleset, "/", _READ_DIR)
    for path in read:
        _allow(ruleset, path, _EXECUTE | _READ_FILE)
    for path in write:
        _allow(ruleset, path, files & ~_MAKE_DEVICES)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    # Root's capabilities would let a command read the agent's environment, among much else.
    _checked(_libc.capset(ctypes.create_string_buffer(_CAPABILITY_HEADER), bytes(24)))


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    if not os.path.isdir(place):
        rights &= _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
    # A rule that the kernel turns down only allows less.
    _libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, place), 0)
    os.close(place)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    try:
        restrict(**json.loads(sys.argv[1]))
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"Cannot run {sys.argv[2]} in the sandbox: {error}")
