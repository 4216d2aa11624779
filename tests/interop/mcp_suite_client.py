"""The client that MCP's conformance suite starts: the real agent, with a scripted model and user.

Its one argument is the address of the scenario's server, which is on loopback.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from harness import World, call, wait_for
from harness.editor import Editor

MAX_SIGN_INS = 3


class User(Editor):
    """Accepts each form as it stands, with its defaults."""

    def _serve(self, method, params):
        if method != "elicitation/create":
            return super()._serve(method, params)
        return {"result": {"action": "accept", "content": {}}}


def said(editor, session, command):
    """What the command answers. A sign-in's pages are opened on the way."""
    before = len(editor.text())
    turn = editor.start_prompt(session, command)
    assert wait_for(lambda: turn.done() or "press Stop" in editor.text()[before:], 60)
    link = re.search("<(http.*)>", editor.text()[before:])
    address = link and link[1]
    while address:
        assert urlsplit(address).hostname in ("localhost", "127.0.0.1")
        address = httpx2.get(address, trust_env=False).headers.get("location")
    turn.result(60)
    return editor.text()[before:]


def main(url):
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT") or "{}")
    app = "".join(f'oauth.{k} = "{v}"\n' for k, v in given.items() if k.startswith("client_"))
    with tempfile.TemporaryDirectory() as root, World(Path(root)) as world:
        world.verifies = False
        world.env["BROWSER"] = "true"
        world.configure(f'[mcp.suite]\nurl = "{url}"\n{app}')
        editor = world.start(kind=User)
        editor.initialize(elicitation={"form": {}})
        session = editor.new_session()
        for _ in range(MAX_SIGN_INS):
            while "starting" in (state := said(editor, session, "/mcp")):
                pass
            if "/mcp login" not in state:
                world.turn(editor, session)
                tools = [n for n in world.model.requests[-1].tool_names if n.startswith("mcp__")]
                calls = [call(n, **({"a": 2, "b": 3} if "add" in n else {})) for n in tools]
                if "/mcp login" not in str(world.turn(editor, session, *calls)):
                    break
            print(said(editor, session, "/mcp login suite"))
        print(state)


if __name__ == "__main__":
    main(sys.argv[1])
