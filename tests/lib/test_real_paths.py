"""`RealPaths` agrees with `os.path.realpath`."""

import errno
import os
import random
from pathlib import Path

import pytest

from dsh_acp.lib.real_paths import RealPaths

NAMES = ["a", "b", "c", "..", "."]


@pytest.mark.parametrize("seed", range(10))
def test_among_links_loops_and_missing_folders(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)

    def any_name():
        return "/".join(rng.choices(NAMES, k=rng.randint(1, 3)))

    top = tmp_path / "1/2/3/4"
    for folder in (top, top / "a", top / "a/b"):
        folder.mkdir(parents=True)
    for link in ("b", "c", "a/a", "a/b/c"):
        (top / link).symlink_to(rng.choice([any_name(), top / any_name()]))
    monkeypatch.chdir(top)
    paths = [start / any_name() for start in (top, Path()) for _ in range(100)]
    paths = [path for path in paths if not is_in_a_loop(path)] + [Path("/"), Path("/tmp")]
    assert list(map(RealPaths().of, paths)) == [Path(os.path.realpath(path)) for path in paths]


def is_in_a_loop(path):
    """What such a path resolves to is arbitrary, and nothing can open it."""
    try:
        os.stat(path)
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
