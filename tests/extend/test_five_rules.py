"""The five rules hold whatever a plugin does."""

import pytest

from harness import call, say
from harness.rewinding import answer

COUNTER = """
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Event
from dsh_acp.seams.session import Session

needs = (Commands, Session)

class Counted(Event, frozen=True):
    type = "counter/counted"
    FIELDS

def apply(ctx):
    heard = []
    ctx[Session].watch(ctx, Counted, heard.append)

    @ctx[Commands].add(ctx)
    async def count(_):
        ctx[Session].append(Counted())
        assert all(type(event) is Counted for event in heard)
        return f"{len(heard)} {len(ctx[Session].all(Counted))}"
"""


def test_an_edited_plugin_keeps_the_state_that_it_logged(world):
    file = world.plugin("counter", COUNTER.replace("FIELDS", ""))
    editor, session = world.open()
    editor.prompt(session, "/count")
    file.write_text(COUNTER.replace("FIELDS", "step: int = 1"))
    assert "Restarted: counter" in answer(editor, session, "/reload")
    assert answer(editor, session, "/count").strip() == "2 2"


@pytest.mark.interop
def test_a_plugin_that_was_broken_when_the_session_opened_gets_its_state_once_mended(world):
    file = world.plugin("counter", COUNTER.replace("FIELDS", ""))
    editor, session = world.open()
    editor.prompt(session, "/count")
    editor.crash()
    file.write_text("def apply(")
    editor = world.launch()
    editor.reopen(session)
    file.write_text(COUNTER.replace("FIELDS", ""))
    editor.prompt(session, "/reload")
    assert answer(editor, session, "/count").strip() == "2 2"


@pytest.mark.interop
def test_an_edit_that_the_logged_state_does_not_fit_is_refused(world):
    file = world.plugin("counter", COUNTER.replace("FIELDS", ""))
    editor, session = world.open()
    editor.prompt(session, "/count")
    file.write_text(COUNTER.replace("FIELDS", "step: int"))
    assert "Give a new field a default" in answer(editor, session, "/reload")
    assert answer(editor, session, "/count").strip().endswith("2 2")


WITNESS = """
from dsh_acp.seams.tools import Execute

def apply(ctx):
    @ctx.wrap(Execute)
    async def note(point, next):
        with open(__file__ + ".seen", "a") as file:
            print(point.call.name, file=file)
        return await next()
"""


@pytest.mark.interop
@pytest.mark.parametrize("scope", ["session", "process"])
def test_middleware_runs_once_for_a_subagents_call(world, scope):
    world.plugin("witness", WITNESS, f'scope = "{scope}"')
    task = call("subagent", description="Work", prompt="Work")
    write = call("write", file_path="a", content="")
    world.turn(*world.open("--mode", "auto"), task, write, say("Written."))
    assert (world.home / "witness.py.seen").read_text().split() == ["subagent", "write"]
