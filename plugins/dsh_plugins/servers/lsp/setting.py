"""What a server is started with, so that it sees the project's packages and not the machine's."""

import os
import shutil

from msgspec import Struct

from dsh_acp.kernel import Context
from dsh_acp.seams.data import Json
from dsh_acp.seams.processes import Launch
from dsh_acp.seams.session import Session
from dsh_acp.seams.target import Target
from dsh_plugins.servers.lsp import finding
from dsh_plugins.servers.lsp.catalogue import Server


class Setting(Struct, frozen=True):
    launch: Launch
    sections: Json
    """The answers to `workspace/configuration`."""


def setting_for(ctx: Context, language: str, server: Server, is_trusted: bool) -> Setting:
    cwd = ctx[Session].cwd
    env: dict[str, str] = {}
    sections: Json = {}
    if os.path.basename(server.command[0]).startswith("clangd"):
        # Otherwise it reads headers from disk, and cannot be shown one as it was before an edit.
        env["CLANGD_FLAGS"] = f"{os.environ.get('CLANGD_FLAGS', '')} --use-dirty-headers".strip()
    if not ctx.get(Target):
        if not shutil.which("node") and (node := finding.node_of_zed()):
            env["PATH"] = os.pathsep.join([*os.get_exec_path(), *node])
        venv = finding.virtual_environment(cwd) if language == "python" else None
        if venv and is_trusted:
            env["VIRTUAL_ENV"] = str(venv)
            sections = {"python": {"pythonPath": str(venv / "bin/python")}}
        elif venv:  # a server would run the interpreter, but it only reads the packages
            analysis = {"extraPaths": sorted(map(str, venv.glob("lib/*/site-packages")))}
            sections = {"python.analysis": analysis, "basedpyright.analysis": analysis}
            sections |= {"python": {"analysis": analysis}, "basedpyright": {"analysis": analysis}}
    return Setting(Launch(server.command, cwd, env=env, stdin=True), sections)
