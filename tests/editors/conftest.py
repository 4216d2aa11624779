import pytest

from harness.zed_like import ZedLike


@pytest.fixture
def zed(world):
    editor = world.start(kind=ZedLike)
    editor.initialize()
    return editor
