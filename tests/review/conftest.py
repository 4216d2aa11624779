import pytest


@pytest.fixture
def opened(world):
    """An editor and its session, in which nothing asks."""
    world.configure('mode = "auto"')
    return world.open()
