"""A fork is a session of its own."""

import anyio

from dsh_acp.boot import boot
from dsh_acp.seams.config import Home
from dsh_acp.seams.sessions import Sessions


def test_a_fork_of_an_open_session_has_its_first_turns(world):
    editor, session = world.open()
    world.turn(editor, session, prompt="First wish")
    editor.prompt(session, "/help")
    world.turn(editor, session, prompt="Second wish")

    async def fork(turns):
        async with boot("sdk", home=Home(world.home, world.home)) as process:
            return await process[Sessions].fork(session, turns)

    for turns, has_second in ((1, False), (None, True)):
        editor.reopen(copy := anyio.run(fork, turns))
        world.turn(editor, copy)
        sent = world.model.requests[-1].text
        assert "First wish" in sent and ("Second wish" in sent) == has_second
