"""Targets: other machines for files and commands. `target` moves the session to one."""

from msgspec import field

from dsh_acp.kernel import Context, Failure, Table, did_you_mean
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.files import Files
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Processes
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Tools
from dsh_acp.seams.trust import Trust

WAYS = ("ssh", "docker", "kubectl", "prefix", "e2b")


class Address(Table, frozen=True):
    ssh: str = ""
    docker: str = ""
    kubectl: str = ""
    options: tuple[str, ...] = ()
    """More arguments for `ssh`, `docker exec` or `kubectl exec`."""
    prefix: tuple[str, ...] = ()
    e2b: str = ""
    """A template's name."""
    path: str = ""
    """The workspace's folder there."""


class Settings(Table, frozen=True):
    target: str = ""
    targets: dict[str, Address] = field(default_factory=dict)


needs = (Boundary, Files, Options, Processes, Prompt, Session, Tools)
wants = (Commands, Target, Trust)
provides = (Files, Processes, Settings, Target, Trust)


def apply(ctx: Context, settings: Settings) -> None:
    for name, address in settings.targets.items():
        if sum(bool(getattr(address, way)) for way in WAYS) != 1:
            raise Failure(f"give [targets.{name}] exactly one of `{'`, `'.join(WAYS)}`.")
        if address.path and not address.path.startswith("/"):
            raise Failure(f"the `path` of [targets.{name}] must begin with a slash.")
    if settings.target and settings.target not in settings.targets:
        hint = did_you_mean(settings.target, settings.targets)
        raise Failure(f"there is no table [targets.{settings.target}].{hint}")
    ctx.provide(Settings, settings)  # for isolation
    if settings.target or ctx.get(Target) is not None:
        from dsh_plugins.remote.targets.moving import move

        move(ctx, settings)
