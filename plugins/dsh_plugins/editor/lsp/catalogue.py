"""The language servers that need no config."""

import os

from dsh_acp.kernel import Table


class Server(Table, frozen=True):
    command: tuple[str, ...] = ()
    """With none, the language has no server."""
    extensions: tuple[str, ...] = ()
    runs_project_code: bool = False


_PYTHON = (".py", ".pyi")
_SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")

# For each language, in order of preference.
KNOWN = {
    "python": [
        Server(("basedpyright-langserver", "--stdio"), _PYTHON),
        Server(("pyright-langserver", "--stdio"), _PYTHON),
        Server(("ty", "server"), _PYTHON),
        Server(("pylsp",), _PYTHON, runs_project_code=True),
        Server(("jedi-language-server",), _PYTHON),
    ],
    # It loads the compiler and its plugins from the project's node_modules.
    "typescript": [Server(("typescript-language-server", "--stdio"), _SCRIPTS, True)],
    # It runs build scripts and macros.
    "rust": [Server(("rust-analyzer",), (".rs",), True)],
    "go": [Server(("gopls",), (".go",))],
    "c": [Server(("clangd", "--background-index=false"), (".c", ".h", ".cc", ".cpp", ".hpp"))],
}

# The protocol's name for a file's language, where it is not the name of the server's table.
LANGUAGE_IDS = {
    **dict.fromkeys(_PYTHON, "python"),
    **dict.fromkeys((".js", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".cc", ".cpp", ".hpp"), "cpp"),
    ".tsx": "typescriptreact",
    ".jsx": "javascriptreact",
}


def available(configured: dict[str, Server]) -> dict[str, Server]:
    """The user's own servers first, then the known ones on PATH."""
    servers = dict(configured)
    if os.environ.get("DSH_ACP_LSP") != "off":
        for language, choices in KNOWN.items():
            if found := next((s for s in choices if is_installed(s.command[0])), None):
                servers.setdefault(language, found)
    return {language: server for language, server in servers.items() if server.command}


def is_installed(program: str) -> bool:
    paths = (os.path.join(folder, program) for folder in os.get_exec_path())
    return any(os.access(path, os.X_OK) and os.path.isfile(path) for path in paths)
