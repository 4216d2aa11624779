"""The fold from a log to a request, without a process."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.kernel import Failure
from dsh_acp.seams import events
from dsh_acp.seams.messages import (
    AssistantMessage,
    Prefix,
    Text,
    ToolCall,
    ToolMessage,
    UserMessage,
    text_of,
)
from dsh_acp.seams.transcript import Transcript, verify

MODEL = "scripted/model"
SENT = events.RequestSent(MODEL, hash="")


def prompt(text):
    return [events.Prompted((Text(text),)), events.PromptAccepted()]


def reply(text="", calls=""):
    """Each letter of `calls` is the id of one."""
    made = tuple(ToolCall(id, "read", "{}") for id in calls)
    return events.Replied(AssistantMessage(MODEL, text, calls=made))


def result(id):
    return events.ToolFinished(id, (Text(f"result {id}"),))


def exchange(question, answer):
    return [*prompt(question), SENT, reply(answer)]


def reminded(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def seen(*history):
    """The text of each message that the model would be sent."""
    messages = Transcript(history).request(MODEL).messages
    return [m.text if isinstance(m, AssistantMessage) else text_of(m.content) for m in messages]


def as_log(history):
    """The records of a live session, in which each request has its true hash."""
    transcript, records = Transcript(), []
    for seq, event in enumerate(history):
        if event is SENT:
            event = events.RequestSent(MODEL, transcript.hash(MODEL))
        transcript.feed(event)
        records.append(events.Record(seq, 0, event))
    return records


def test_a_prompt_is_not_seen_until_it_is_accepted():
    assert seen(events.Prompted((Text("Hi"),))) == []


def test_a_dismissed_prompt_is_never_seen_and_the_next_one_is():
    command, words = events.Prompted((Text("/undo"),)), events.Prompted((Text("Hi"),))
    assert seen(command, words, events.PromptDismissed(), events.PromptAccepted()) == ["Hi"]


def test_a_prompt_can_be_accepted_in_other_words():
    accepted = events.PromptAccepted((Text("Review the diff."),))
    assert seen(events.Prompted((Text("/review"),)), accepted) == ["Review the diff."]


def test_the_user_has_the_last_word():
    assert seen(*prompt("Hi"), events.Reminder("date", "Monday")) == [reminded("Monday"), "Hi"]


def test_a_failed_attempt_is_not_seen():
    failed = [SENT, events.Chunk("Hel"), events.RequestFailed("lost")]
    assert seen(*prompt("Hi"), *failed, SENT, reply("Hello")) == ["Hi", "Hello"]


@given(st.permutations("abcd"))
def test_results_follow_in_the_order_of_the_calls(finishing):
    texts = seen(reply("Looking", calls="abcd"), *map(result, finishing))
    assert texts == ["Looking", "result a", "result b", "result c", "result d"]


def test_input_that_arrives_among_results_waits_behind_them():
    history = [reply("Looking", calls="ab"), result("a"), *prompt("Also"), result("b")]
    assert seen(*history) == ["Looking", "result a", "result b", "Also"]


def test_the_result_of_a_call_inside_another_is_not_seen():
    assert seen(reply("Running", calls="a"), result("x"), result("a")) == ["Running", "result a"]


@pytest.mark.parametrize(
    ("history", "awaits"),
    [
        pytest.param(prompt("Hi"), True, id="a prompt"),
        pytest.param(exchange("Hi", "Hello"), False, id="an answer"),
        pytest.param([reply(calls="ab"), result("a")], False, id="some results"),
        pytest.param([reply(calls="a"), result("a")], True, id="all results"),
        pytest.param([events.Reminder("date", "Monday")], False, id="a quiet reminder"),
        pytest.param([events.Reminder("job", "Ended", wakes=True)], True, id="a waking reminder"),
        pytest.param([*prompt("Hi"), events.TurnEnded("cancelled")], False, id="a stop"),
        pytest.param([*prompt("Hi"), SENT, events.Retried()], True, id="a retry"),
    ],
)
def test_what_calls_for_another_step(history, awaits):
    assert Transcript(history).awaits_reply is awaits


def test_closing_a_turn_tells_which_calls_may_have_taken_effect():
    history = [reply("On it", calls="abc"), result("a"), events.ToolStarted("b")]
    closing = Transcript(history).closing(events.TurnEnded("cancelled"))
    assert seen(*history, *closing)[1:] == [
        "result a",
        "Stopped while it ran. It may have taken effect, in part or in full.",
        "Stopped before it ran.",
    ]


def test_only_the_last_thing_that_a_source_said_counts_as_told():
    ask, auto = events.Reminder("mode", "ask"), events.Reminder("mode", "auto")
    transcript = Transcript([ask, auto])
    assert (transcript.has_told(ask), transcript.has_told(auto)) == (False, True)


def test_a_reminder_that_a_reset_removed_no_longer_counts_as_told():
    mode = events.Reminder("mode", "ask")
    assert not Transcript([mode, SENT, events.PrefixReset("compact", messages=())]).has_told(mode)


def test_a_new_prefix_keeps_the_messages_and_voids_their_signatures():
    reset = events.PrefixReset("tools", Prefix("New"))
    request = Transcript([*exchange("Hi", "Hello"), reset]).request(MODEL)
    assert (request.prefix, len(request.messages), request.stale) == (Prefix("New"), 2, 2)


def test_cutting_off_the_end_keeps_signatures_valid():
    transcript = Transcript([*exchange("One", "1"), *exchange("Two", "2")])
    kept = tuple(transcript.messages[:2])
    transcript.feed(events.PrefixReset("rewind", messages=kept, back_to=4))
    request = transcript.request(MODEL)
    assert (request.messages, request.stale) == (kept, 0)


@pytest.mark.parametrize(("back_to", "left"), [(None, ["Hi"]), (0, [])])
def test_waiting_input_outlasts_a_compaction_but_not_a_rewind(back_to, left):
    assert seen(*prompt("Hi"), events.PrefixReset("", messages=(), back_to=back_to)) == left


WORDS = st.sampled_from(["", "a", "数"])
STEPS = st.one_of(
    WORDS.map(prompt),
    WORDS.map(lambda text: [events.Reminder("plugin", text)]),
    WORDS.map(lambda text: [SENT, reply(text)]),
    st.permutations("ab").map(lambda ids: [SENT, reply(calls="ab"), *map(result, ids)]),
    st.just([SENT, events.RequestFailed("lost")]),
)
RESETS = WORDS.map(
    lambda text: [events.PrefixReset("compact", Prefix(text), (UserMessage((Text(text),)),))]
)


@given(st.lists(STEPS, max_size=12))
def test_without_a_reset_each_request_begins_with_the_one_before(steps):
    transcript, before = Transcript(), ()
    for event in (event for step in steps for event in step):
        if event is SENT:
            messages = transcript.request(MODEL).messages
            assert messages[: len(before)] == before
            before = messages
        transcript.feed(event)


@given(st.lists(STEPS | RESETS, max_size=12))
def test_the_running_hash_equals_one_made_afresh(steps):
    running, history = Transcript(), []
    for event in (event for step in steps for event in step):
        running.feed(event)
        history.append(event)
        assert running.hash(MODEL) == Transcript(history).hash(MODEL)


def test_the_hash_covers_the_prefix_the_messages_the_model_and_the_thinking():
    hashes = {
        Transcript().hash(MODEL),
        Transcript([events.PrefixSet(Prefix("Be kind."))]).hash(MODEL),
        Transcript(prompt("Hi")).hash(MODEL),
        Transcript().hash("another/model"),
        Transcript().hash(MODEL, "high"),
    }
    assert len(hashes) == 5


def test_verify_counts_the_requests_of_a_sound_log():
    assert verify(as_log([*exchange("One", "1"), *exchange("Two", "2")])) == 2


def test_verify_names_the_line_of_the_first_request_that_differs():
    log = as_log([*exchange("One", "1"), *exchange("Two", "2")])
    log[3] = events.Record(3, 0, reply("Changed"))
    with pytest.raises(Failure, match="line 8 of the log"):
        verify(log)


def test_verify_notices_a_missing_prompt():
    with pytest.raises(Failure, match="a prompt is missing"):
        verify(as_log(exchange("One", "1"))[1:])


def test_a_failed_result_is_marked_for_the_model():
    failure = events.ToolFinished("a", (Text("No"),), failed=True)
    messages = Transcript([reply(calls="a"), failure]).messages
    assert messages[-1] == ToolMessage("a", (Text("No"),), failed=True)
