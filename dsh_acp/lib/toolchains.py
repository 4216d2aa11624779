"""The tables of toolchains: what they need of the user's home folder, and how they differ.

Paths are relative to the home. A tool that is in no table still works: it is found through the
PATH, and keeps its files in the private home. A row only lets it use what the user already has.
"""

import re

CONFIG_FILES = (
    # JavaScript
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/.bunfig.toml"),
    *(".config/pnpm/rc", ".config/pnpm/config.yaml", ".config/pnpm/auth.ini"),
    *("Library/Preferences/pnpm/rc", "Library/Preferences/pnpm/config.yaml"),
    "Library/Preferences/pnpm/auth.ini",
    # Python
    *(".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf"),
    *(".config/uv/uv.toml", ".config/pdm/config.toml", ".condarc", ".mambarc"),
    *(".config/pypoetry/config.toml", ".config/pypoetry/auth.toml"),
    "Library/Application Support/pypoetry/config.toml",
    "Library/Application Support/pypoetry/auth.toml",
    # The JVM
    *(".m2/settings.xml", ".m2/settings-security.xml", ".m2/toolchains.xml", ".mavenrc"),
    *(".gradle/gradle.properties", ".gradle/init.gradle", ".gradle/init.gradle.kts"),
    ".sbt/repositories",
    # Others
    *(".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes"),
    *(".cargo/config.toml", ".cargo/config"),
    *(".config/go/env", "Library/Application Support/go/env"),
    *(".gemrc", ".bundle/config", ".config/composer/config.json", ".config/composer/auth.json"),
    *(".nuget/NuGet/NuGet.Config", ".bazelrc", ".Rprofile"),
    *(".config/mise/config.toml", ".asdfrc", ".rustup/settings.toml"),
)
"""The config files that commands can read, though the rest of the home is closed to them.

Without one of these, its tool would quietly use another registry or version. Many hold a token.
"""

CONFIGS_NAMED_BY = (
    *("NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"),
    *("GOENV", "RIPGREP_CONFIG_PATH"),
)
"""The variables that name such a file."""

FOUND_ABOVE = (
    *(".editorconfig", ".tool-versions", "mise.toml", ".mise.toml", ".nvmrc", ".node-version"),
    *(".python-version", ".ruby-version", ".prettierrc", ".prettierrc.json", ".clang-format"),
    *("go.work", "rust-toolchain.toml", ".cargo/config.toml", ".yarnrc.yml"),
)
"""Tools look for these in each folder from the project up to the home."""

INSTALLED = (
    *(".nvm", ".volta", ".local/share/fnm", ".pyenv", ".rbenv", ".rvm", ".asdf", ".sdkman"),
    *(".jdks", "Library/Java", "Library/Android/sdk", "Android/Sdk", ".ghcup", ".opam"),
    *(".gradle/init.d", ".config/mise/conf.d", ".config/ruff", ".local/share/direnv/allow"),
    *("miniconda3", "anaconda3", "miniforge3", "micromamba", ".conda/envs"),
    # The language servers that editors install, and the Node.js that Zed runs them with.
    *(".local/share/nvim/mason", ".local/share/zed/languages", ".local/share/zed/node"),
    *("Library/Application Support/Zed/languages", "Library/Application Support/Zed/node"),
)
"""Folders that commands can read as they are, also when nothing on the PATH leads there."""

DOWNLOADS = (
    *(".rustup/toolchains", ".rustup/update-hashes", ".local/share/uv/python"),
    *(".local/share/mise/installs/*", ".local/share/mise/plugins"),
    ".local/share/mise/http-tarballs",
    *(".local/state/mise/trusted-configs", ".local/lib/python*/site-packages"),
    *("Library/Python/*/lib/python/site-packages", ".gem/ruby/*/*", ".local/share/gem/ruby/*/*"),
    *(".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"),
    *(".yarn/berry/cache", ".local/share/yarn/berry/cache", ".cache/node/corepack/v1/*"),
    *(".cache/ms-playwright", "Library/Caches/ms-playwright", ".cache/puppeteer/*"),
    *(".cache/Cypress", "Library/Caches/Cypress", ".cache/huggingface/hub"),
    *(".gradle/wrapper/dists/*/*", ".gradle/jdks", ".m2/wrapper/dists/*"),
    *(".nuget/packages/*", ".pub-cache/hosted/*"),
)
"""Folders that hold one download in each entry. Commands can use those, and add their own."""

DOWNLOAD_TOPS = tuple(re.sub(r"/[^/]*\*.*", "", pattern) for pattern in DOWNLOADS)
"""Each of those, up to the folder before its first wildcard."""

MAVEN_REPOSITORY = ".m2/repository"
GRADLE_CACHES = ".gradle/caches"
CARGO_DOWNLOADS = (".cargo/registry", ".cargo/git")
GO_MODULES = "go/pkg/mod"
SHARED = (MAVEN_REPOSITORY, GRADLE_CACHES, *CARGO_DOWNLOADS, GO_MODULES)
"""Downloads that cannot be linked one by one. A variable tells the tool where they are."""

MOVED_BY = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GRADLE_USER_HOME": ".gradle",
    "PNPM_HOME": ".local/share/pnpm",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
    "HF_HOME": ".cache/huggingface",
}
"""The variables with which users keep one of those folders somewhere else."""

NAMED_BY = (
    r"(JAVA|JDK|ANDROID|MAVEN|M2|GRADLE|CUDA)_HOME|(DOTNET|FLUTTER|ANDROID_SDK|PYENV|VCPKG)_ROOT"
    r"|GOROOT|NVM_DIR|(LD_LIBRARY|PKG_CONFIG|CMAKE_PREFIX|NODE)_PATH|PYTHONPATH"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|PIP_CERT|\w+_(CA_BUNDLE|CAINFO)"
    r"|(?i:NPM_CONFIG_CAFILE)"
)
"""The variables whose value is a toolchain or a certificate, which commands can read."""

CACHES = (".cache", "Library/Caches", ".local/state", ".npm", ".bun", ".config/go", ".java")
"""Where tools keep what nobody expects to find in the user's own home afterwards."""

START_UP_FILES = (
    *(".profile", ".bash_profile", ".bash_login", ".bash_logout", ".bashrc", ".bash_aliases"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".xprofile", ".xinitrc"),
    *(f".config/fish/{name}" for name in ("config.fish", "conf.d", "functions")),
    *(f".config/nvim/{name}" for name in ("init.lua", "init.vim", "lua", "plugin", "after")),
    *(".config/zed/settings.json", ".config/zed/tasks.json", ".vimrc", ".emacs", ".tmux.conf"),
    *(".config/autostart", ".config/systemd", ".config/environment.d", ".config/direnv"),
    *("Library/LaunchAgents", ".claude.json", ".claude/settings.json", ".codex/config.toml"),
)
"""These often hold tokens, so commands cannot read them, wherever a link puts them."""

START_UP = (*START_UP_FILES, "bin", ".local/bin", ".cargo/bin", "go/bin")
"""What shells, editors and the desktop run. It is protected, even inside a workspace."""
