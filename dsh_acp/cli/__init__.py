"""The `dsh-acp` command. This file sets up the garbage collector before anything else is loaded."""

import gc
import sys

NEW_OBJECTS_PER_COLLECTION = 10_000


def main() -> None:
    _skip_collections_while_modules_load()
    from dsh_acp.cli.program import run

    run()


def _skip_collections_while_modules_load() -> None:
    """They would find nothing, and take a tenth of the start. Frozen objects are not searched."""
    modules = 0

    def before_a_collection(phase: str, _: dict[str, int]) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()
        elif phase == "start":
            gc.callbacks.remove(before_a_collection)
            gc.unfreeze()  # or the sessions that are open now could never be freed

    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    gc.callbacks.append(before_a_collection)
