"""macOS's Seatbelt, through `sandbox-exec`. Of the rules that match, the last one holds."""

from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox.plan import Plan

_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))"""
_NETWORK = """(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))"""
_RULES = {
    "none": "(deny file-read-data file-write* (subpath {0}))",
    "read": "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))",
    "write": "(allow file-read* file-write* (subpath {0})) (deny file-write-unlink (literal {0}))",
}


def confinement() -> Confinement:
    return Confinement("full", "Runs in a Seatbelt sandbox.")


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    # Paths go in as parameters, so that no name can be read as part of the profile.
    profile, parameters = [_BASE, _NETWORK * plan.network], []
    for number, (path, access) in enumerate(plan.outermost_first()):
        profile.append(_RULES[access].format(f'(param "P{number}")'))
        parameters.append(f"-DP{number}={path}")
    return ("/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--", *launch.argv)
