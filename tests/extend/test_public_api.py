"""What was released keeps working: every public name, with its parameters in their order.

To record additions: python tests/extend/test_public_api.py > tests/fixtures/public-api.txt
"""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import dsh_acp.seams

RELEASED = Path(__file__).parents[1] / "fixtures/public-api.txt"
SEAMS = [f"seams.{module.name}" for module in pkgutil.iter_modules(dsh_acp.seams.__path__)]


def public_api():
    for short in ("kernel", "sdk", "testing", *SEAMS):
        module = import_module(f"dsh_acp.{short}")
        own = (n for n, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__)
        for name in getattr(module, "__all__", own):
            if not name.startswith("_"):
                yield from describe(f"{short}.{name}", getattr(module, name))


def describe(name, value):
    if inspect.isroutine(value):
        yield name, [name for name in inspect.signature(value).parameters if name != "self"]
        return
    yield name, list(getattr(value, "__struct_fields__", ()))
    for member in vars(value) if inspect.isclass(value) else ():
        inner = getattr(value, member, None)
        if not member.startswith("_") and (inspect.isroutine(inner) or type(inner) is property):
            yield from describe(f"{name}.{member}", inner)


def test_nothing_released_is_removed_renamed_or_reordered():
    now = dict(public_api())
    released = [line.split() for line in RELEASED.read_text().splitlines()]
    broken = [n for n, *given in released if n not in now or now[n][: len(given)] != given]
    assert released and not broken


if __name__ == "__main__":
    for name, parameters in public_api():
        print(name, *parameters)
