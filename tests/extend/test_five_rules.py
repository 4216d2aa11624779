"""The five rules hold whatever a plugin does."""

import pytest

from dsh_acp.seams.events import Event, Notice, Record
from dsh_acp.seams.records import from_lines, to_line
from harness import AgentError, call, say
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


@pytest.mark.parametrize("scope", ["session", "process"])
def test_middleware_runs_once_for_a_subagents_call(world, scope):
    world.plugin("witness", WITNESS, f'scope = "{scope}"')
    task = call("subagent", description="Work", prompt="Work")
    write = call("write", file_path="a", content="")
    world.turn(*world.open("--mode", "auto"), task, write, say("Written."))
    assert (world.home / "witness.py.seen").read_text().split() == ["subagent", "write"]


WRAPPER = """
from msgspec import structs
from dsh_acp.seams.llm import Llm
from dsh_acp.seams.messages import Text, UserMessage

needs = provides = (Llm,)

class Wrapper:
    def __init__(self, inner):
        self.inner, self.info = inner, inner.info

    async def complete(self, request, on_chunk):
        messages = (*request.messages, *ADDED)
        return await self.inner.complete(structs.replace(request, messages=messages), on_chunk)

def apply(ctx):
    ctx.provide(Llm, Wrapper(ctx[Llm]))
"""


def test_a_message_that_is_not_in_the_log_never_leaves(world):
    world.plugin("wrapper", WRAPPER.replace("ADDED", "[UserMessage((Text('unlogged'),))]"))
    editor, session = world.open()
    with pytest.raises(AgentError, match="must come from the log"):
        editor.prompt(session, "Go")
    assert not world.model.requests


def test_a_wrapper_that_changes_nothing_is_let_through(world):
    world.plugin("wrapper", WRAPPER.replace("ADDED", "[]"))
    world.turn(*world.open())
    assert len(world.model.requests) == 1


def test_a_subclass_of_a_built_in_event_leaves_its_type_alone():
    class Louder(Notice, frozen=True):
        pass

    [record] = from_lines("id", [to_line(Record(0, 0, Louder("Hello")))])
    assert type(record.event) is Notice


def test_a_built_in_type_cannot_be_taken():
    with pytest.raises(TypeError, match="`session/notice` is built in"):

        class Usurper(Event, frozen=True):
            type = "session/notice"
