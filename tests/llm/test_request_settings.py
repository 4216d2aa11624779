"""`temperature`, `seed` and `extra_body`: on each wire, and in the log."""

import pytest

from dsh_acp import __version__
from harness import Reply, say


def configure(world, api, extra="top_k = 5"):
    world.configure(
        f'model = "lab/m"\ntemperature = 0.3\nseed = 7\n[providers.lab]\napi = "{api}"\n'
        f'base_url = "{world.model.url}"\ncontext_window = 100000\nextra_body = {{ {extra} }}'
    )


@pytest.mark.parametrize(("api", "seed"), [("chat", 7), ("messages", None), ("responses", None)])
def test_what_is_sent_is_logged_and_what_is_not_is_said(world, api, seed):
    configure(world, api)
    editor, session = world.open()
    world.turn(editor, session)
    world.turn(editor, session)
    body = world.model.requests[-1].body
    assert (body["temperature"], body.get("seed"), body["top_k"]) == (0.3, seed, 5)
    [logged] = world.log(session, "request/settings")
    assert (logged["temperature"], logged.get("seed")) == (0.3, seed)
    assert logged["extra_body"] == {"top_k": 5}
    assert editor.text().count("Your `seed` is left out") == (seed is None)


def test_ollama_gets_them_among_its_options(world):
    configure(world, "ollama", "options = { top_k = 5 }")
    world.turn(*world.open("--preset", "standard"))
    expected = {"num_ctx": 100000, "temperature": 0.3, "seed": 7, "top_k": 5}
    assert world.model.requests[-1].body["options"] == expected


def test_a_temperature_that_the_model_refuses_is_left_out_with_a_word(world):
    configure(world, "chat")
    editor, session = world.open()
    world.model.script(Reply(status=400, error="Unsupported parameter: temperature"), say("Hi"))
    assert editor.prompt(session, "Go") == "end_turn"
    assert "Your `temperature` is left out" in editor.text()
    assert "temperature" not in world.log(session, "request/settings")[-1]


def test_extra_fields_cannot_replace_the_conversation(world):
    configure(world, "chat", "messages = []")
    assert "`extra_body` cannot set `messages`" in world.run("config").stderr


def test_the_version_and_the_rows_are_logged_when_they_change(world):
    editor, session = world.open()
    world.turn(editor, session)
    world.turn(editor, session)
    editor.choose(session, "preset", "minimal")
    world.turn(editor, session)
    first, second = world.log(session, "session/setup")
    assert first["version"] == __version__
    assert "shell" in first["rows"] and "shell" not in second["rows"]
