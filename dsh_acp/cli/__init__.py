"""The `dsh-acp` command. This file sets up the garbage collector before anything else is loaded."""

import gc
import sys

NEW_OBJECTS_PER_COLLECTION = 10_000


def main() -> None:
    _spare_the_modules()
    from dsh_acp.cli.program import run

    run()


def _spare_the_modules() -> None:
    """Keep the collector from searching what imports create. It would take a tenth of the start."""
    modules = 0

    def before_a_collection(phase: str, _: dict[str, int]) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()

    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    gc.callbacks.append(before_a_collection)
