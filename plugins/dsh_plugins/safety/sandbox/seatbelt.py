"""macOS's Seatbelt, through `sandbox-exec`. Of the rules that match, the last one holds.

The services that it allows are those which Codex and Anthropic's sandbox-runtime both found that
ordinary programs need.
"""

from dsh_acp.seams.processes import Confinement, Launch
from dsh_plugins.safety.sandbox.plan import Plan

_BASE = """(version 1)
(deny default)
(allow file-read-metadata process-exec process-fork sysctl-read)
(allow ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"
  "com.apple.system.opendirectoryd.membership" "com.apple.bsd.dirhelper"
  "com.apple.PowerManagement.control"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))"""
_TLS = """(allow system-socket)
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent"
  "com.apple.networkd" "com.apple.ocspd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))"""
_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
# F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor that only reads.
_NEVER = "(deny system-fcntl (fcntl-command 80 110))"
_RULES = {
    "none": "(deny file-read-data file-write* (subpath {0}))",
    "read": "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))",
    "write": "(allow file-read* file-write* (subpath {0})) (deny file-write-unlink (literal {0}))",
}


def confinement() -> Confinement:
    return Confinement("full", "Runs in a Seatbelt sandbox.")


def wrap(launch: Launch, plan: Plan) -> tuple[str, ...]:
    profile = [_BASE]
    if not plan.is_closed:
        profile.append("(allow file-read*)")
    if plan.network:
        profile += [_TLS, _NETWORK]
    elif plan.gateway_port:
        profile += [_TLS, f'(allow network-outbound (remote ip "localhost:{plan.gateway_port}"))']
    # Paths go in as parameters, so that no name can be read as part of the profile.
    parameters = []
    for number, (path, access) in enumerate(plan.outermost_first()):
        profile.append(_RULES[access].format(f'(param "P{number}")'))
        parameters.append(f"-DP{number}={path}")
    profile.append(_NEVER)
    return ("/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--", *launch.argv)
