import pytest


@pytest.fixture
def looks_the_same_after_a_load(world):
    def check(live, session):
        live.crash()
        loaded = world.launch()
        loaded.reopen(session)
        shown = [entry for entry in loaded.view() if entry["sessionUpdate"] != "user_message_chunk"]
        assert loaded.cards() == live.cards()
        assert loaded.text() == live.text()
        assert len(shown) >= len(live.view())
        return loaded

    return check
