"""macOS's Seatbelt, through `sandbox-exec`.

Of the rules for one operation, the last that matches holds. But a rule that names an operation,
such as `file-read-data`, beats one for `file-read*` wherever that stands. So each operation that is
denied by name anywhere must be named wherever it is allowed again.

The profile was compared rule by rule with those of Codex and of Anthropic's sandbox-runtime. It
leaves out sandbox-runtime's services for sound, Launch Services and distributed notifications, and
its task ports, since through those a command could act outside the sandbox.
"""

from pathlib import Path

from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox.plan import Plan

_BASE = """(version 1)
(deny default)
(allow file-read-metadata process-exec process-fork sysctl-read iokit-get-properties)
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype" "kern.tcsm_enable"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient" "IOSurfaceRootUserClient"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"
  "com.apple.system.opendirectoryd.membership" "com.apple.bsd.dirhelper"
  "com.apple.PowerManagement.control" "com.apple.FSEvents" "com.apple.logd"
  "com.apple.system.logger" "com.apple.system.notification_center" "com.apple.fonts"
  "com.apple.FontObjectsServer" "com.apple.cfprefsd.daemon" "com.apple.cfprefsd.agent")
  (local-name "com.apple.cfprefsd.agent"))
(allow file-read* file-read-data (literal "/") (subpath "/dev"))
(allow file-ioctl (regex #"^/dev/(u?random|dtracehelper)$"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))"""
_TLS = """(allow system-socket)
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent"
  "com.apple.networkd" "com.apple.ocspd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))"""
_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
# Not in all of `/private/tmp`, where ssh-agent listens.
_OWN_SOCKETS = """(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound network-outbound (subpath {0}))"""
# F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that only reads.
_NEVER = "(deny system-fcntl (fcntl-command 80 110))"
_READ, _WRITE = "file-read* file-read-data", "file-write* file-write-unlink"
_RULES = {
    "none": f"(deny file-read-data {_WRITE} (subpath {{0}}))",
    "read": f"(allow {_READ} (subpath {{0}})) (deny {_WRITE} (subpath {{0}}))",
    "write": f"(allow {_READ} {_WRITE} (subpath {{0}}))",
}


def confinement() -> Confinement:
    return Confinement("full", "Runs in a Seatbelt sandbox.")


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    # Paths go in as parameters, so that no name can be read as part of the profile.
    numbers: dict[Path, int] = {}

    def named(path: Path) -> str:
        return f'(param "P{numbers.setdefault(path, len(numbers))}")'

    profile = [_BASE]
    if not plan.is_closed:
        profile.append(f"(allow {_READ})")
    profile += [_RULES[access].format(named(path)) for path, access in plan.outermost_first()]
    profile += [f"(allow file-read-data (literal {named(f)}))" for f in _on_the_way(plan)]
    profile += [f"(deny file-write-unlink (literal {named(f)}))" for f in _kept_in_place(plan)]
    if not plan.only_reads:
        profile.append(_OWN_SOCKETS.format(named(plan.temp)))
    if plan.network:
        profile += [_TLS, _NETWORK]
    elif plan.gateway_port:
        profile.append(_TLS)
        for port in (plan.gateway_port, *plan.ports):
            profile.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
    profile.append(_NEVER)
    parameters = [f"-DP{number}={path}" for path, number in numbers.items()]
    return ("/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--", *launch.argv)


def _on_the_way(plan: Plan) -> list[Path]:
    """`getcwd` and some bundlers list each folder above the project. They learn only names."""
    folders = {folder for path in plan.own for folder in path.parents}
    return sorted(folder for folder in folders if plan.access(folder) == "none")


def _kept_in_place(plan: Plan) -> list[Path]:
    """Rules go by path, so renaming a folder around a closed file would lay that open."""
    folders = {folder for path in plan.rules for folder in (path, *path.parents)}
    return sorted(folder for folder in folders if plan.access(folder) == "write")
