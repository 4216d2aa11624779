"""The variables that lead tools to the private home, the temp folder and the proxy.

Most tools need only `HOME`, `TMPDIR` and `https_proxy`. All that differs between tools is here.
"""

import base64
import glob
import hashlib
import os
import re
from pathlib import Path

from dsh_acp.lib import home, toolchains
from dsh_acp.lib.programs import search_path
from dsh_acp.lib.secrets import is_secret_name
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.private_home import PrivateHome

SIGNER = Path(__file__).resolve().with_name("sign.sh")

# Each such check would be a question about a host.
_NO_UPDATE_CHECKS = {
    "npm_config_update_notifier": "false",
    "pnpm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_ENABLE_TELEMETRY": "0",
}
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"),
    # These tools ignore the usual ones, or would prefer a proxy from the user's config files.
    *("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY"),
    *("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
_NO_PROXY = "localhost,127.0.0.1,::1,0.0.0.0,.localhost"
# Never a search path such as LD_LIBRARY_PATH, since the sandbox's own launcher gets these too.
_NAMES_A_FOLDER = re.compile(r"(?!GNUPG|DSH_ACP_)\w+(HOME|_DIR|_ROOT|_PREFIX)", re.IGNORECASE)
_PRIVATE_PROGRAMS = (".local/bin", ".cargo/bin", "go/bin", ".bun/bin")


def variables(plan: Plan, private: PrivateHome, cwd: Path, is_home_open: bool) -> dict[str, str]:
    """A command's variables. `is_home_open` means that the user let it into their own home."""
    # zsh keeps its here-documents under TMPPREFIX.
    env = {"TMPDIR": str(plan.temp), "TMPPREFIX": str(plan.temp / "zsh"), **_NO_UPDATE_CHECKS}
    env |= _moved(plan, private.folder) | _downloads(plan, private) | _for_poetry(cwd)
    env["HOME"] = str(Path.home() if is_home_open else private.folder)
    installed = filter(os.path.isdir, (f"{private.folder}/{name}" for name in _PRIVATE_PROGRAMS))
    env["PATH"] = os.pathsep.join([*search_path(), *installed])
    if plan.pnpm_store:
        names = ("npm_config_store_dir", "pnpm_config_store_dir")
        env |= dict.fromkeys(names, str(plan.pnpm_store))
    if plan.gateway_port and not plan.network:
        env |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{plan.gateway_port}")
        env |= {"no_proxy": _NO_PROXY, "NO_PROXY": _NO_PROXY, "NODE_USE_ENV_PROXY": "1"}
    return env | _for_java(plan, env["HOME"]) | _for_git(plan)


def _moved(plan: Plan, private: Path) -> dict[str, str]:
    """A variable that names a place for a tool's own files gets one that commands can write."""
    env = {}
    for name, value in os.environ.items():
        if not value.startswith("/") or is_secret_name(name):
            continue
        path = Path(value.split(os.pathsep)[0])
        is_cache = "CACHE" in name.upper()
        is_a_tools_own = home.is_setting(path) and _NAMES_A_FOLDER.fullmatch(name)
        if not (name in toolchains.MOVED_BY or is_cache or is_a_tools_own):
            continue
        access = plan.access(Path(os.path.realpath(path)))
        if access == "write" or os.path.isfile(path):
            continue
        if name in toolchains.MOVED_BY:
            env[name] = str(private / toolchains.MOVED_BY[name])
        elif is_cache:
            env[name] = str(private / ".cache" / name.lower())
        elif access == "none" and os.pathsep not in value:
            env[name] = str(private.joinpath(*home.parts_in_home(path) or ()))
    return env


def _downloads(plan: Plan, private: PrivateHome) -> dict[str, str]:
    """Cargo and Go rebuild everything if the path of a package changes, so they keep the user's."""
    env = {}
    for variable, name, inside in (
        ("CARGO_HOME", ".cargo", "registry"),
        ("GOMODCACHE", toolchains.GO_MODULES, ""),
        ("GRADLE_RO_DEP_CACHE", toolchains.GRADLE_CACHES, "modules-2"),
    ):
        folders = [
            home.users(name),
            *([private.fallback.folder / name] if private.fallback else []),
        ]
        folder = next((folder for folder in folders if os.path.isdir(folder / inside)), None)
        is_own_cache = "_RO_" in variable and folder and plan.access(folder) == "write"
        if folder and not is_own_cache:
            env[variable] = str(folder)
    return env


def _for_poetry(cwd: Path) -> dict[str, str]:
    """The user's Poetry would not find an environment in the private home, but finds `.venv`."""
    if not os.path.exists(cwd / "pyproject.toml") or "POETRY_VIRTUALENVS_IN_PROJECT" in os.environ:
        return {}
    digest = hashlib.sha256(os.fsencode(os.path.realpath(cwd))).digest()
    pattern = f"*-{base64.urlsafe_b64encode(digest).decode()[:8]}-py*"
    for caches in (".cache", "Library/Caches"):
        if glob.glob(pattern, root_dir=home.users(f"{caches}/pypoetry/virtualenvs")):
            return {}  # the user has one already, and a new `.venv` would take its place
    return {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}


def _for_java(plan: Plan, home_folder: str) -> dict[str, str]:
    """Java reads none of the usual variables."""
    properties = {"user.home": home_folder, "java.io.tmpdir": str(plan.temp)}
    repository = home.users(toolchains.MAVEN_REPOSITORY)
    if os.path.isdir(repository):
        properties["maven.repo.local.tail"] = str(repository)
    if plan.gateway_port and not plan.network:
        for scheme in ("http", "https"):
            properties[f"{scheme}.proxyHost"] = "127.0.0.1"
            properties[f"{scheme}.proxyPort"] = str(plan.gateway_port)
        properties["aether.connector.http.useSystemProperties"] = "true"  # Maven 3.9
    options = [f"-D{name}={value}" for name, value in properties.items()]
    quoted = [f'"{option}"' if re.search(r"[\s']", option) else option for option in options]
    given = os.environ.get("JAVA_TOOL_OPTIONS", "")
    return {"JAVA_TOOL_OPTIONS": " ".join([given, *quoted]).strip()}


def _for_git(plan: Plan) -> dict[str, str]:
    settings = {}
    if plan.gateway_port:
        settings = dict.fromkeys(("gpg.program", "gpg.ssh.program"), str(SIGNER))
    elif any(access == "read" and os.path.isdir(f"{p}/lfs") for p, access in plan.rules.items()):
        # Even for `git status`, LFS stores each file that it compares.
        settings = {"lfs.storage": str(plan.temp / ".lfs")}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))} if settings else {}
    for number, (key, value) in enumerate(settings.items(), start=first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
