"""The parts of the user's home folder that toolchains need. Paths are relative to the home."""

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
    *(".cargo/config.toml", ".cargo/config"),
    *(".config/go/env", "Library/Application Support/go/env"),
    *(".gemrc", ".bundle/config", ".config/composer/config.json", ".config/composer/auth.json"),
    *(".nuget/NuGet/NuGet.Config", ".bazelrc", ".Rprofile"),
    *(".tool-versions", ".config/mise/config.toml"),
)
"""The config files that commands can read, though the rest of the home is closed to them.

Without one of these, its tool would quietly use another registry or version. Many hold a token.
"""
