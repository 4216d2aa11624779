"""Finding the sandbox that works on this machine, and saying why a better one does not."""

import logging
import re
import sys
import tempfile
from pathlib import Path
from typing import Protocol

import anyio
from msgspec import Struct, structs

from dsh_acp.seams.processes import Confinement, Launch, Processes
from dsh_plugins.safety.sandbox import bubblewrap
from dsh_plugins.safety.sandbox.plan import Plan

log = logging.getLogger(__name__)

_CANDIDATES = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
_INSTALL = "Install bubblewrap (`apt install bubblewrap`) for a full sandbox."
_APPARMOR = (
    "bubblewrap is installed, but AppArmor keeps it from making user namespaces. To let it: `sudo "
    "apt install apparmor-profiles && sudo cp /usr/share/apparmor/extra-profiles/"
    "bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor`. That profile is "
    "reported to keep Flatpak apps from saving files."
)
_NO_NAMESPACES = (
    "bubblewrap is installed, but this system does not let it make namespaces. Start a container "
    "with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
    "systempaths=unconfined`; elsewhere, check the sysctls `kernel.unprivileged_userns_clone` and "
    "`user.max_user_namespaces`."
)
_CAUSES = {
    r"uid map: Permission denied|RTM_NEWADDR": _APPARMOR,
    r"namespace|pivot_root|mount proc|make / slave": _NO_NAMESPACES,
}


class Provider(Protocol):
    def confinement(self) -> Confinement: ...

    def wrap(self, launch: Launch, plan: Plan) -> tuple[str, ...]:
        """The argv that runs the launch within the plan."""


class Choice(Struct, frozen=True):
    name: str = "none"
    provider: Provider | None = None
    advice: str = ""
    """Why there is no full sandbox, and the cure."""


_working: dict[str, Choice] = {}


async def choose(wanted: str, processes: Processes) -> Choice:
    if wanted == "none":
        return Choice(advice="The config switches the sandbox off, with `provider` in [sandbox].")
    if wanted in _working:
        return _working[wanted]
    advice = "The config names this sandbox, with `provider` in [sandbox]."
    for name in _CANDIDATES if wanted == "auto" else (wanted,):
        provider = _load(name)
        problem = await problem_with(provider, processes)
        if problem is None:
            is_full = provider.confinement().level == "full"
            _working[wanted] = Choice(name, provider, "" if is_full else advice)
            return _working[wanted]
        log.warning("%s does not work: %s", name, problem)
        if name != "landlock" or wanted == name:
            advice = advice_for(name, problem)
    return Choice(advice=advice)


async def problem_with(
    provider: Provider, processes: Processes, network_holder: int | None = None
) -> str | None:
    launch = Launch(("/bin/sh", "-c", ":"), Path("/"))
    try:
        with anyio.fail_after(10), tempfile.TemporaryDirectory(prefix="dsh-") as temp:
            plan = Plan({}, Path(temp), network=False, network_holder=network_holder)
            probe = await processes.run(structs.replace(launch, argv=provider.wrap(launch, plan)))
    except FileNotFoundError:
        return "not installed"
    except (OSError, TimeoutError) as error:
        return str(error) or "no answer in 10 s"
    return probe.stderr.decode(errors="replace").strip() if probe.status else None


def advice_for(name: str, problem: str) -> str:
    if name == "bubblewrap":
        if problem == "not installed":
            return _INSTALL
        for symptom, advice in _CAUSES.items():
            if re.search(symptom, problem):
                return advice
    return f"{name} does not work here: {problem}"


def _load(name: str) -> Provider:
    if name == "landlock":
        from dsh_plugins.safety.sandbox import landlock  # it loads ctypes

        return landlock
    if name == "seatbelt":
        from dsh_plugins.safety.sandbox import seatbelt

        return seatbelt
    return bubblewrap
