"""What a read-only line sees of the system: programs, libraries and a few files of `/etc`."""

import os
from functools import cache
from pathlib import Path

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"),
    *("/run/current-system", "/System", "/Library/Developer", "/Library/Apple"),
    *("/Applications/Xcode.app", "/private/var/select", "/private/var/db/timezone"),
    "/Library/Preferences/com.apple.dt.Xcode.plist",  # Apple's git checks the licence there
    *("/opt/homebrew/Cellar", "/opt/homebrew/opt", "/opt/homebrew/etc/gitconfig"),
    "/home/linuxbrew/.linuxbrew",
)
_IN_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "locale.alias", "magic", "nsswitch.conf"),
    *("passwd", "group", "os-release", "gitconfig", "gitattributes", "static"),
)


@cache
def essentials() -> list[Path]:
    paths = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _IN_ETC)]
    return [path for path in paths if os.path.exists(path)]
