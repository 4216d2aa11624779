"""The history stays inside the window, and no sequence of events wedges a session."""

import contextlib
import random
import re

import pytest

from harness import AgentError, Reply, call, say, wait_for
from harness.strict import MODELS


def small_window(world, tokens, *, told=True):
    world.model.window = tokens
    for name in ("deepseek", "anthropic", "openai") if told else ():
        world.configure(f"[providers.{name}]\ncontext_window = {tokens}")


def reading(name, words=5):
    return Reply(["word " * words], [("read", {"file_path": name})], reasoning="Hmm")


@pytest.mark.timeout(400)
def test_a_thousand_steps_fit_a_32k_window(world, strict):
    small_window(world, 32_768)
    world.write("b.txt", "some text\n" * 40)
    editor, session = world.open()
    plan = call("todo_write", todos=[{"content": "Count the sheep", "status": "in_progress"}])

    def step(request):
        del strict.requests[:-1]
        return reading("b.txt")

    strict.script(plan, *[step] * 1000, say("Finished"))
    assert editor.prompt(session, "Never touch vendor/", timeout=110) == "end_turn"
    assert editor.text().endswith("Finished")
    assert len(editor.cards()) >= 1000
    assert strict.overflows == 0
    assert 0 < len(strict.side_requests) < 15
    for kept in ("Never touch vendor/", "Count the sheep", "latest first: b.txt", "Today is"):
        assert kept in strict.requests[-1].text


def test_old_output_goes_before_anything_is_summarised(world, strict):
    small_window(world, 16_384)
    world.write("b.txt", "some text\n" * 300)
    world.write("huge.txt", "a long line of text, and then some more\n" * 1900)
    editor, session = world.open()
    world.turn(editor, session, *[reading("b.txt")] * 12)
    assert "Old output, dropped" in strict.requests[-1].text
    assert not strict.side_requests
    [result] = world.turn(editor, session, reading("huge.txt"))
    assert "left out to fit" in result
    assert strict.overflows == 0


@pytest.mark.parametrize("wire", MODELS)
def test_an_overflow_error_leads_to_compaction(world, strict, wire):
    small_window(world, 16_384, told=False)
    world.env["DSH_ACP_MODEL"] = MODELS[wire]
    editor, session = world.open()
    world.turn(editor, session, *[reading("a.txt", 1000)] * 12)
    assert strict.overflows
    world.turn(editor, session, prompt=f"Begin {'pasted ' * 40_000} end")
    assert "left out to fit" in strict.requests[-1].text


def test_compact_and_context_commands(world):
    editor, session = world.open()
    editor.prompt(session, "/compact")
    editor.prompt(session, "/context")
    assert "nothing to compact" in editor.text()
    assert "Nothing has been sent" in editor.text()
    world.model.script(say("A long answer. " * 300, cached=750))
    editor.prompt(session, "Use tabs")
    editor.prompt(session, "/context")
    assert "Cache hits: 75%" in editor.text()
    assert re.search(r"Replies and calls \| 1,\d{3} ", editor.text())
    editor.prompt(session, "/compact the parser")
    assert "the parser" in world.model.side_requests[0].text
    assert world.log(session, "request/usage")[-1]["aside"]
    editor.crash()

    editor = world.launch()
    editor.reopen(session)
    assert "A long answer." in editor.text()
    world.turn(editor, session)
    sent = world.model.requests[-1].text
    assert "A long answer." not in sent
    assert "A short summary" in sent
    assert "Use tabs" in sent


def test_a_wild_token_count_blocks_no_later_prompt(world):
    editor, session = world.open()
    world.turn(editor, session)
    window = world.model.requests[0].prompt_bytes * 2 // 3
    world.configure(f"[providers.deepseek]\ncontext_window = {window}")
    session = editor.new_session()
    world.model.script(say("Hi", tokens=10**6))
    editor.prompt(session, "One")
    with pytest.raises(AgentError, match="no room"):
        editor.prompt(session, "Two")
    world.turn(editor, session)


def test_compaction_that_cannot_help_ends_with_an_error(world, strict):
    editor, session = world.open()
    strict.window = 300
    with pytest.raises(AgentError, match="leave no room"):
        editor.prompt(session, "Go")
    assert (strict.overflows, strict.side_requests) == (1, [])

    strict.window, strict.summary, session = 16_384, say(), editor.new_session()
    strict.script(*[reading("a.txt", 1000)] * 12)
    with pytest.raises(AgentError, match="no summary"):
        editor.prompt(session, "Go")
    assert len(strict.side_requests) == 1
    strict.summary = say("endless " * 50_000)
    with pytest.raises(AgentError, match="too long to fit"):
        editor.prompt(session, "Go")
    strict.summary = say("Short")
    world.turn(editor, session)


def test_a_summary_that_was_cut_off_never_replaces_the_history(world):
    editor, session = world.open()
    world.model.script(say("A long answer. " * 300))
    editor.prompt(session, "Go")
    world.model.summary = say("The user as", stop="max_tokens")
    editor.prompt(session, "/compact")
    assert "cut off at its output limit" in editor.text() and len(world.model.side_requests) == 2
    world.turn(editor, session)
    sent = world.model.requests[-1].text
    assert "A long answer." in sent and "The user as" not in sent


def test_the_summariser_gets_all_that_fits_and_the_user_can_read_its_summary(world):
    world.write("b.txt", "".join(f"row {number}.\n" for number in range(1500)))
    editor, session = world.open()
    world.turn(editor, session, reading("b.txt"))
    editor.prompt(session, "/compact")
    given = world.model.side_requests[0].text
    assert all(f"row {number}." in given for number in range(1500))
    editor.prompt(session, "/context")
    assert "A short summary" in editor.text()


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_the_next_prompt_succeeds(world, strict, show, seed):
    chance = random.Random(seed)
    small_window(world, 16_384, told=seed % 2)
    world.write("b.txt", "some text\n" * 700)
    editor, session = world.open()

    def work():
        names = chance.choices(["a.txt", "b.txt", "missing"], k=chance.randrange(4))
        return [reading(name, chance.choice([0, 5, 1500])) for name in names]

    def begin_and_hang():
        editor.answer, asked, marker = (
            lambda _: None,
            len(editor.questions()),
            f"<{chance.random()}>",
        )
        write = ("write", {"file_path": "new.txt", "content": "x"})
        slow = say(marker, *["word "] * 3000, reasoning="Hmm", pause=0.01)
        strict.script(*work(), chance.choice([slow, Reply(calls=[write, write], reasoning="Hmm")]))
        turn = editor.start_prompt(session, "Go on")
        assert wait_for(lambda: marker in editor.text() or len(editor.questions()) > asked)
        return turn

    actions = ["prompt", "switch"] * 4 + ["cancel", "compact", "fault"] * 3 + ["kill", "image"] * 2
    for action in chance.sample(actions, len(actions)):
        match action:
            case "prompt":
                world.turn(editor, session, *work())
            case "image":
                show(editor, session)
            case "switch":
                models = [*MODELS.values(), "deepseek/deepseek-v4-pro", "openai/gpt-6-luna"]
                editor.choose(session, "model", chance.choice(models))
            case "compact":
                editor.prompt(session, "/compact")
            case "cancel":
                turn = begin_and_hang()
                editor.cancel(session)
                assert turn.result(20)["stopReason"] == "cancelled"
            case "kill":
                begin_and_hang()
                editor.crash()
                editor = world.launch()
                editor.reopen(session)
            case "fault":
                fault = reading("a.txt")
                vars(fault).update(
                    chance.choice(
                        [{"status": 500}, {"status": 401}, {"cut_after": 4}, {"stop": "max_tokens"}]
                    )
                )
                strict.script(*work(), fault)
                with contextlib.suppress(AgentError):
                    editor.prompt(session, "Go on")
        strict.script(say("Fine", reasoning="Hmm"))
        assert editor.prompt(session, "And now?") == "end_turn", action
