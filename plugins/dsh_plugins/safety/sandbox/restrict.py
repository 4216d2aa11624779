"""A program, `restrict.py RULES ARGV...`, that puts itself under Landlock and becomes ARGV.

It runs before every command, in a bare interpreter, so it imports only the standard library.
The numbers are those of the kernel's `include/uapi/linux/landlock.h`.
"""

import ctypes
import errno
import json
import os
import signal
import struct
import sys

OLDEST_VERSION = 4
"""The first that can refuse TCP."""
STOPPED_SINCE = {"signals to other programs": 6, "Unix sockets": 9, "UDP": 10}

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_ALL_FILE_RIGHTS = (1 << 15) - 1
_MAKE_DEVICES, _RESOLVE_UNIX = 1 << 6 | 1 << 11, 1 << 16
_TCP, _UDP, _ABSTRACT_SOCKETS, _SIGNALS = 0b11, 0b1100, 1, 2
_CONNECT_TCP = 0b10

# For each processor, its audit number, and the numbers of socket, of the chmod, chown and utime
# families, and of those that set or remove an extended attribute.
_REFUSED_CALLS = {
    "x86_64": (
        0xC000003E,
        (41, 90, 91, 268, 92, 93, 94, 260, 132, 235, 261, 280, 188, 189, 190, 197, 198, 199),
    ),
    "aarch64": (0xC00000B7, (198, 52, 53, 54, 55, 88, 5, 6, 7, 14, 15, 16)),
}
# io_uring_setup, fchmodat2, setxattrat, removexattrat and file_setattr.
_REFUSED_EVERYWHERE = (425, 452, 463, 466, 469)
_X32_CALLS = 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def restrict(
    listed: list[str],
    read: list[str],
    write: list[str],
    network: bool,
    ports: list[int],
    only_reads: bool,
) -> None:
    abi = version()
    if abi < OLDEST_VERSION:
        raise OSError("Landlock is off, or older than Linux 6.7")
    files = _ALL_FILE_RIGHTS | (_RESOLVE_UNIX if abi >= 9 else 0)
    net = 0 if network else _TCP | (_UDP if abi >= 10 else 0)
    scopes = _ABSTRACT_SOCKETS | _SIGNALS if abi >= 6 else 0
    handled = struct.pack("QQQ", files, net, scopes)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    for path in listed:
        _allow(ruleset, path, _READ_DIR)
    for path in read:
        _allow(ruleset, path, _EXECUTE | _READ_FILE)
    for path in write:
        _allow(ruleset, path, files & ~_MAKE_DEVICES)
    for port in () if network else ports:
        _libc.syscall(_ADD_RULE, ruleset, 2, struct.pack("QQ", _CONNECT_TCP, port), 0)
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    if only_reads:
        _refuse_what_landlock_cannot()
    # Root's capabilities would let a command read the agent's environment, among much else.
    _checked(_libc.capset(ctypes.create_string_buffer(_CAPABILITY_HEADER), bytes(24)))


def _refuse_what_landlock_cannot() -> None:
    """A seccomp filter against sockets, and against changing a file's mode, owner or times."""
    if os.uname().machine not in _REFUSED_CALLS:
        raise OSError("a read-only line needs bubblewrap on this kind of processor")
    architecture, refused = _REFUSED_CALLS[os.uname().machine]
    load, jump_if_equal, jump_if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, refuse = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x50000 | errno.EPERM)
    steps = [(load, 0, 0, 4), (jump_if_equal, 1, 0, architecture), refuse, (load, 0, 0, 0)]
    steps += [(jump_if_at_least, 0, 1, _X32_CALLS), refuse]
    for number in (*refused, *_REFUSED_EVERYWHERE):
        steps += [(jump_if_equal, 0, 1, number), refuse]
    code = b"".join(struct.pack("HBBI", *step) for step in (*steps, allow))
    buffer = ctypes.create_string_buffer(code, len(code))
    program = struct.pack("HP", len(steps) + 1, ctypes.addressof(buffer))
    _checked(_libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(2), program))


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
