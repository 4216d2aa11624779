"""Ways to look at the wire that serve both versions of the protocol."""

from harness.editor import AgentError, wait_for
from harness.model import say
from harness.version2 import Client

SLOW = say(*["word "] * 1000, pause=0.02)
GO = {"type": "text", "text": "Go"}
CONTENT = ("agent_message", "agent_thought", "user_message", "tool_call")


def refusal(client, method, **params):
    error = client.start(method, **params).exception(60)
    assert isinstance(error, AgentError), f"{method} was not refused"
    assert str(error) and "\n" not in str(error)
    return error


def frames(client):
    return [frame for _, frame in client.received]


def told(client, session, since=0):
    """The updates about one session."""
    sent = (f["params"] for f in frames(client)[since:] if f.get("method") == "session/update")
    return [params["update"] for params in sent if params["sessionId"] == session]


def kinds(client, session, since=0):
    return [update["sessionUpdate"] for update in told(client, session, since)]


def history(client, session, since=0):
    return [kind for kind in kinds(client, session, since) if kind.startswith(CONTENT)]


def answered_at(client, method):
    """Where among the frames the latest response to this method is."""
    return max(
        place
        for place, frame in enumerate(frames(client))
        if "method" not in frame and client.methods.get(frame["id"]) == method
    )


def begin_turn(client, session, *blocks, **more):
    """Sends a prompt. Gives a function that waits for the turn's stop reason."""
    is_v2 = isinstance(client, Client)
    before = len(client.endings(session)) if is_v2 else 0
    answer = client.start("session/prompt", sessionId=session, prompt=[GO, *blocks], **more)

    def stop_reason():
        result = answer.result(60)
        return (client.ending(session, before) if is_v2 else result)["stopReason"]

    return stop_reason


def begin_slow_turn(world, client, session):
    world.model.script(SLOW)
    stop_reason = begin_turn(client, session)
    assert wait_for(lambda: "agent_message_chunk" in kinds(client, session))
    return stop_reason


def replay(client, session, **more):
    """Gives the place among the frames where the replay begins."""
    start = len(client.received)
    if isinstance(client, Client):
        client.resume(session, replayFrom={"type": "start"}, **more)
    else:
        client.request("session/load", sessionId=session, cwd=str(client.cwd), **more)
    return start


def listed(client, **params):
    return [info["sessionId"] for info in client.request("session/list", **params)["sessions"]]
