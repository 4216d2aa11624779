"""The layers of config, in order: profile and preset, the user's file, the workspace's, the
preset's own choices, patches, the environment, flags."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from dsh_acp import __version__
from dsh_acp.kernel import ConfigError, Layer, Row, did_you_mean, merge
from dsh_acp.seams.config import Config, Home, Tree

_LAYER_KEYS = ("plugins", "presets", "preset")
_PRESET_KEYS = ("plugins", "extends", "description")
_PICKERS = ("mode", "model", "thinking")
_CHOICES = (*_PICKERS, "temperature", "seed", "tools")
"""The settings in which a preset beats the defaults of the config files."""
_NEW_PRESET = {"extends": "standard", "description": "Your own preset"}

Named = dict[str, list[Layer]]
"""Presets or profiles, each with the layers that define and patch it."""


def find_home() -> Home:
    if folder := os.environ.get("DSH_ACP_HOME"):
        path = Path(os.path.expanduser(folder)).resolve()
        return Home(path, path)
    from platformdirs import PlatformDirs  # slow to import

    folders = PlatformDirs("dsh-acp")
    return Home(folders.user_config_path, folders.user_data_path)


def shorthands() -> dict[str, str]:
    """Top-level keys, such as `model`, and the row whose setting each of them is."""
    return dict(_built_in("profiles")["base"][0].values["shorthands"])


class LayeredConfig(Config):
    version = __version__

    def __init__(self, home: Home, profile: str, patches: Sequence[Path], flags: Sequence[Layer]):
        self._home, self._patches, self._flags = home, patches, flags
        self._profile = _lineage("profile", profile, _built_in("profiles"))

    def resolve(
        self,
        preset: str | None = None,
        workspace: Sequence[Layer] = (),
        above: Sequence[Layer] = (),
    ) -> Tree:
        files = list(self._files(workspace))
        users = [*files, *self._overrides(), *above]
        presets = _built_in("presets")
        for layer in users:
            for name, table in layer.tables("presets").items():
                earlier = presets.get(name, [Layer(layer.origin, _NEW_PRESET)])
                presets = presets | {name: [*earlier, Layer(layer.origin, table)]}
        where = ""
        if not preset:
            preset, where = _latest("preset", [*self._profile, *users])
        is_default = not preset and not where
        if is_default:
            preset, where = _latest("default_preset", self._profile)
            # The user's patch of it may hold a deny rule, which another preset would drop.
            is_default = presets[preset] == _built_in("presets")[preset]
        lineage = _lineage("preset", preset, presets, where)
        users = [self._spell_out(layer, _LAYER_KEYS) for layer in users]
        lineage = [self._spell_out(layer, _PRESET_KEYS) for layer in lineage]
        defaults, overrides = users[: len(files)], users[len(files) :]
        choices = [_only(_CHOICES, layer) for layer in lineage]
        if _latest("mode", workspace)[0].lower() == "read-only":
            choices += [_only(("mode",), layer) for layer in defaults[-len(workspace) :]]
        rows = merge([*self._profile, *lineage, *defaults, *choices, *overrides])
        if (last := _latest("last_row", self._profile)[0]) in rows:
            rows[last] = rows.pop(last)
        _check(rows, chain(*presets.values(), *_built_in("profiles").values()))
        offered = {name: _latest("description", layers)[0] for name, layers in presets.items()}
        return Tree(
            preset,
            {name: description for name, description in offered.items() if description},
            {id: row for id, row in rows.items() if row.use},
            is_default,
            _pickers(choices) if _pickers(lineage) else {},
        )

    def defaults(self) -> Tree:
        """The profile alone, with no layer of the user's."""
        return Tree("", {}, merge(self._profile))

    def _files(self, workspace: Sequence[Layer]) -> Iterator[Layer]:
        file = self._home.config / "config.toml"
        if os.path.exists(file):
            yield Layer.read(file)
        yield from workspace

    def _overrides(self) -> Iterator[Layer]:
        yield from map(Layer.read, self._patches)
        if model := os.environ.get("DSH_ACP_MODEL"):
            yield Layer("DSH_ACP_MODEL", {"model": model})
        yield from self._flags

    def _spell_out(self, layer: Layer, own_keys: Sequence[str]) -> Layer:
        """Turn each top-level key, such as `model`, into the row's setting that it stands for."""
        rows = dict(layer.tables("plugins"))
        for key, value in layer.values.items():
            if id := shorthands().get(key):
                rows[id] = {**rows.get(id, {}), key: value}
            elif key not in own_keys:
                hint = did_you_mean(key, [*own_keys, *shorthands()])
                raise ConfigError(f"{layer.origin}: unknown key `{key}`.{hint}")
        return Layer(layer.origin, {"plugins": rows})


@cache
def _built_in(folder: str) -> Named:
    files = sorted((Path(__file__).parent / folder).glob("*.toml"))
    return {file.stem: [Layer.read(file)] for file in files}


def _lineage(kind: str, name: str, known: Named, where: str = "") -> list[Layer]:
    """A preset or profile, after those that it extends."""
    names: list[str] = []
    while name or not names:
        if name in names:
            raise ConfigError(f"{where}{kind} `{name}` extends itself.")
        if name not in known:
            raise ConfigError(f"{where}there is no {kind} `{name}`.{did_you_mean(name, known)}")
        names.append(name)
        name, where = _latest("extends", known[name])
    return [layer for name in reversed(names) for layer in known[name]]


def _only(keys: Sequence[str], layer: Layer) -> Layer:
    """The part of a spelled-out layer that these top-level keys stand for."""
    given = layer.tables("plugins")
    rows: dict[str, dict[str, object]] = {}
    for key in keys:
        if key in given.get(id := shorthands()[key], {}):
            rows.setdefault(id, {})[key] = given[id][key]
    return Layer(layer.origin, {"plugins": rows})


def _pickers(layers: Sequence[Layer]) -> dict[str, str]:
    rows = merge(_only(_PICKERS, layer) for layer in layers).values()
    values = {key: str(value) for row in rows for key, value in row.settings.items()}
    return {key: values[key] for key in _PICKERS if key in values}


def _latest(key: str, layers: Sequence[Layer]) -> tuple[str, str]:
    """A key's value in the last layer that has it, and that layer's name to begin an error with."""
    found = ((str(x.values[key]), f"{x.origin}: ") for x in reversed(layers) if key in x.values)
    return next(found, ("", ""))


def _check(rows: dict[str, Row], others: Iterable[Layer]) -> None:
    """Refuse a patch for a row that no preset or profile has, since it would do nothing."""
    known = {id for layer in others for id, row in layer.tables("plugins").items() if "use" in row}
    for id, row in rows.items():
        if not row.use and id not in known:
            hint = did_you_mean(id, known) or " To add a plugin, give it a `use`."
            raise ConfigError(f"{row.origin()}: there is no plugin row `{id}`.{hint}")
        if row.scope not in ("process", "session"):
            raise ConfigError(row.describe('`scope` must be "process" or "session".', "scope"))
