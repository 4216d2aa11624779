"""Finding the programs that the sandbox itself relies on."""

import os
import shutil


def installed(name: str) -> str | None:
    """The system's own copy if there is one, or else the first on the PATH.

    Call it once, on import, before any command could put a program of that name on the PATH.
    """
    return shutil.which(name, path=os.defpath) or shutil.which(name)
