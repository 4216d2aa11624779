"""Making a history smaller, without a process. The summary is a fixed one."""

from types import SimpleNamespace

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.kernel import Failure
from dsh_acp.seams.events import Pinned, ToolCalled
from dsh_acp.seams.messages import AssistantMessage, Image, Text, ToolCall, ToolMessage, UserMessage
from dsh_acp.seams.session import Session
from dsh_plugins.llm.compaction import shrink as shrinking
from dsh_plugins.llm.compaction.summary import SOURCE, clip
from dsh_plugins.llm.compaction.token_estimate import BYTES_PER_TOKEN, size

ROOM = 2000
SUMMARY = UserMessage((Text("The notes."),), SOURCE)


def words(tokens):
    return "x" * (tokens * BYTES_PER_TOKEN)


def user(text):
    return UserMessage((Text(text),))


def agent(tokens):
    return AssistantMessage("scripted/model", words(tokens))


def step(id, *outputs):
    """A reply with one call for each output, and their results."""
    calls = tuple(ToolCall(f"{id}{number}", "read", "{}") for number in range(len(outputs)))
    results = [ToolMessage(call.id, (part,)) for call, part in zip(calls, outputs, strict=True)]
    return [AssistantMessage("scripted/model", calls=calls), *results]


def shrink(messages, room=ROOM, focus=None, events=()):
    async def summarise(*_):
        return "The notes."

    session = SimpleNamespace(
        transcript=SimpleNamespace(messages=messages),
        all=lambda kind: [event for event in events if isinstance(event, kind)],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shrinking, "summarise", summarise)
        patch.setattr(shrinking, "as_message", lambda *_: SUMMARY)
        return list(anyio.run(shrinking.shrink, {Session: session}, room, focus).messages)


def test_old_output_is_dropped_first_and_no_summary_is_made():
    history = [user("Go"), *step("a", Text(words(3000))), *step("b", Text(words(100)))]
    shrunk = shrink(history)
    assert "Old output, dropped" in shrunk[2].content[0].text
    assert shrunk[:2] + shrunk[3:] == history[:2] + history[3:]


def test_short_old_output_stays():
    history = [user("Go"), *step("a", Text("3 passed"), Text(words(3000))), agent(10)]
    assert history[2] in shrink(history)


def test_talk_is_summarised_between_the_users_words_and_the_latest_step():
    latest = step("a", Text("ok"))
    history = [user("Use tabs"), agent(3000), *latest]
    assert shrink(history) == [user("Use tabs"), SUMMARY, *latest]


def test_every_prompt_stays_while_they_fit_half_of_the_room():
    prompts = [user(f"{number} {words(80)}") for number in range(10)]
    history = [message for prompt in prompts for message in (prompt, agent(100))]
    assert shrink(history, focus="") == [*prompts, SUMMARY]


def test_a_long_paste_is_cut_before_any_short_prompt_goes():
    prompts = [user("Go"), user("Use tabs"), user(words(5000)), user("No new packages")]
    shrunk = shrink([*prompts, agent(100)], focus="")
    assert [message in shrunk for message in prompts] == [True, True, False, True]


def test_of_too_many_prompts_the_first_and_the_latest_are_kept():
    prompts = [user(f"{number:3} {words(41)}") for number in range(100)]
    assert shrink([*prompts, agent(100)], focus="") == [prompts[0], *prompts[-19:], SUMMARY]


def test_a_pin_stands_in_for_old_output_even_from_an_inner_call():
    events = [ToolCalled("a0", "run_code", ""), ToolCalled("b", "skill", "", parent="a0")]
    history = [user("Go"), *step("a", Text(words(3000))), agent(10)]
    shrunk = shrink(history, events=[*events, Pinned("b", "Use tabs")])
    assert shrunk[2].content == (Text("Use tabs"),)


def test_pins_keep_their_place_among_the_prompts_and_a_repeated_one_stays_once():
    history = [user("Go"), *step("a", Text("ok"), Text("ok")), user("No, spaces"), agent(900)]
    once = shrink(history, focus="", events=[Pinned("a0", "Tabs"), Pinned("a1", "Tabs")])
    first, pin, second, _ = shrink([*once, agent(900)], focus="")
    assert (first, second) == (user("Go"), user("No, spaces")) and "Tabs" in pin.content[0].text


def test_a_subagents_report_is_summarised_and_not_dropped():
    history = [user("Go"), *step("a", Text(words(3000))), agent(10)]
    assert SUMMARY in shrink(history, events=[ToolCalled("a0", "subagent", "")])


def test_a_latest_output_that_does_not_fit_loses_its_middle():
    shrunk = shrink([user("Go"), *step("a", Text(f"start{words(9000)}end"))])
    text = shrunk[-1].content[0].text
    assert text.startswith("start") and "bytes left out" in text and text.endswith("end")


def test_an_image_that_does_not_fit_is_replaced_by_a_word():
    shrunk = shrink([user("Go"), *step("a", Image("blob", "image/png"))])
    assert shrunk[-1].content == (Text("[An image, dropped to save room.]"),)


def test_a_last_reply_that_is_too_long_goes_into_the_summary():
    assert shrink([user("Go"), agent(5000)]) == [user("Go"), SUMMARY]


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        ([user("Go"), agent(900)], {"room": shrinking.MIN_ROOM - 1}, "leave no room"),
        ([user("Go")], {"focus": ""}, "nothing to compact"),
        ([user("Go"), agent(1)], {"focus": ""}, "cannot be made any smaller"),
    ],
)
def test_what_cannot_shrink_says_why(history, options, message):
    with pytest.raises(Failure, match=message):
        shrink(history, **options)


LENGTHS = st.sampled_from([1, 50, 400, 5000])
PIECES = st.lists(LENGTHS | st.lists(LENGTHS, min_size=1, max_size=3), max_size=10)


@st.composite
def overflowing_histories(draw):
    history = [user("Go"), agent(ROOM)]
    for number, piece in enumerate(draw(PIECES)):
        if isinstance(piece, list):
            history += step(f"{number}-", *(Text(words(length)) for length in piece))
        else:
            history += [user(words(piece)), agent(draw(LENGTHS))]
    return history


@given(overflowing_histories())
def test_what_overflowed_fits_afterwards(history):
    assert size(shrink(history)) < ROOM


@given(overflowing_histories())
def test_a_call_and_its_result_stay_or_go_together(history):
    shrunk = shrink(history)
    calls = [call.id for m in shrunk if isinstance(m, AssistantMessage) for call in m.calls]
    assert calls == [m.call_id for m in shrunk if isinstance(m, ToolMessage)]


@pytest.mark.parametrize("tokens", range(1, 5))
def test_clipping_never_splits_a_character(tokens):
    start, _, end = clip("数" * 500, tokens).split("\n")
    assert set(start + end) <= {"数"}
