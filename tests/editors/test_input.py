"""Mentions, wrapped prompts, images, and what a client opens a session with."""

from base64 import b64decode, b64encode
from io import BytesIO

import pytest
from PIL import Image

from harness import AgentError, call, say


def send(world, editor, session, *blocks, replies=()):
    world.model.script(*replies, say("Done."))
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    editor.request("session/prompt", sessionId=session, prompt=blocks)
    return world.model.requests[-1].text if world.model.requests else ""


def resource(uri, text):
    return {"type": "resource", "resource": {"uri": uri, "text": text}}


def picture(size, format="PNG"):
    Image.new("RGB", size, "teal").save(file := BytesIO(), format)
    return file.getvalue()


def image(data):
    return {"type": "image", "mimeType": "image/png", "data": b64encode(data).decode()}


def test_mentions_name_their_place_and_an_attached_file_needs_no_read(world, zed):
    session, file = zed.new_session(), world.write("a b.py", "x = 1\n")
    seen = send(
        world,
        zed,
        session,
        "Compare ",
        resource(file.as_uri(), "x = 1\n"),
        " with these",
        resource(f"{file.as_uri()}?column=3#L10:20", "selected"),
        resource(f"{file.as_uri()}?symbol=Parser#L3:4", "class Parser"),
        resource("zed:///agent/diagnostics", "2 errors"),
        {"type": "resource_link", "name": "src", "uri": f"{world.workspace.as_uri()}/src/"},
        {"type": "resource_link", "name": "c", "uri": "file:///my notes/c#.md"},
        replies=[call("edit", file_path="a b.py", old_string="1", new_string="2")],
    )
    places = [
        f"{file}:10-20",
        f"{file}:3-4 (Parser)",
        f"@{world.workspace}/src/",
        "/my notes/c#.md",
    ]
    assert all(expected in seen for expected in [*places, "2 errors"])
    assert zed.updates("session_info_update")[0]["title"].startswith("Compare @a b.py with these")
    assert file.read_text() == "x = 2\n"


def test_the_request_is_found_inside_neovims_wrapping(world):
    def avante(*messages, context="previous session with 2 recent user messages"):
        tagged = (f"<previous_user_message>{m}</previous_user_message>" for m in messages)
        return (*tagged, f"<system_context>Continuing from {context}</system_context>")

    editor, session = world.open(name="")
    send(
        world, editor, session, "Rules: be brief.", "Sharing the following file as context: a", "Hi"
    )
    assert editor.updates("session_info_update")[0]["title"] == "Hi"
    seen = send(world, editor, session, "<selected_code>x</selected_code>", *avante("Newer", "Hi"))
    assert "Newer" in seen and "selected_code" in seen and "previous_user_message" not in seen
    prompts = [
        ("Rules: be brief.", "/help"),
        avante("/help", "Newer"),
        avante("Newer", "/help", context="previous ACP session with 2 recent messages"),
    ]
    for count, blocks in enumerate(prompts, start=1):
        send(world, editor, session, *blocks)
        assert editor.text().count("`/help`") == count

    editor, session = world.open(name="Agentic.nvim")
    notes = (
        "<environment_info>\n- Shell: sh\n</environment_info>",
        "IMPORTANT: Focus and respect the line numbers of the selection.",
    )
    assert "Shell: sh" in send(world, editor, session, "Explain", *notes)
    assert editor.updates("session_info_update")[0]["title"] == "Explain"


def test_images_are_checked_and_scaled_on_entry_and_shown_again(world, zed):
    session = zed.new_session()
    for bad in (b"not an image", picture((50, 50))[:60]):
        with pytest.raises(AgentError, match="damaged"):
            send(world, zed, session, image(bad))
    send(world, zed, session, "Look", image(picture((9000, 90))))
    world.write("small.GIF", picture((8, 8), "GIF"))
    world.turn(zed, session, call("read", file_path="small.GIF"))
    assert world.log(session, "tool/result")[0]["content"][1]["media_type"] == "image/png"

    zed.reopen(session)
    shown = zed.updates("user_message_chunk")[1]["content"]
    assert Image.open(BytesIO(b64decode(shown["data"]))).size == (2000, 20)
    assert shown["data"] not in world.log_file(session).read_text()


def test_the_clients_system_prompt_and_directories(world, zed):
    def system(mode):
        return {"mode": mode, "content": [{"type": "text", "text": "Speak Welsh."}]}

    session = zed.new_session(
        systemPrompt=system("append"), additionalDirectories=[str(world.user_home)], mcpServers=None
    )
    assert str(world.user_home) in send(world, zed, session, "Hi")
    assert "Speak Welsh." in world.log(session, "prefix/set")[0]["prefix"]["system"]
    for bad in ({"systemPrompt": system("override")}, {"additionalDirectories": ["relative"]}):
        with pytest.raises(AgentError) as refused:
            zed.new_session(**bad)
        assert refused.value.code == -32602
