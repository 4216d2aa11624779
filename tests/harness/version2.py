"""A scripted client of ACP version 2."""

import copy
from base64 import b64decode

from harness.editor import Editor, wait_for

KEYS = ("messageId", "toolCallId", "terminalId", "compactionId", "sessionId")
NOT_HISTORY = ("state_update", "notice", "replay_complete")
SAID_AGAIN = {"dsh-acp/severity", "dsh-acp/ending"}
"""Of the messages in which a replay tells of notices and states."""


class Client(Editor):
    def initialize(self, **capabilities):
        info = {"name": "test", "version": "1"}
        return self.request("initialize", protocolVersion=2, info=info, capabilities=capabilities)

    def submit(self, session, text, **more):
        prompt = [{"type": "text", "text": text}]
        return self.request("session/prompt", sessionId=session, prompt=prompt, **more)["messageId"]

    def prompt(self, session, text):
        before = len(self.endings(session))
        self.submit(session, text)
        return self.ending(session, before)["stopReason"]

    def resume(self, session, **more):
        return self.request("session/resume", sessionId=session, cwd=str(self.cwd), **more)

    def sent(self, session):
        return [p["update"] for p in self.calls("session/update") if p["sessionId"] == session]

    def endings(self, session):
        return [update for update in self.sent(session) if "stopReason" in update]

    def ending(self, session, number):
        assert wait_for(lambda: len(self.endings(session)) > number)
        return self.endings(session)[number]

    def states(self):
        return [update["state"] for update in self.updates("state_update")]

    def panel(self, session):
        """What a client holds after applying each upsert and chunk."""
        held = {}
        for update in copy.deepcopy(self.sent(session)):
            kind = update.pop("sessionUpdate")
            if kind in NOT_HISTORY or kind == "available_commands_update":
                continue
            if SAID_AGAIN & update.get("_meta", {}).keys():
                continue
            key = next(((name, update[name]) for name in KEYS if name in update), kind)
            entry = held.setdefault(key, {"kind": kind.removesuffix("_chunk")})
            if kind == "terminal_output_chunk":
                entry["output"] = entry.get("output", b"") + b64decode(update["data"])
            elif kind.endswith("_chunk"):
                entry["text"] = entry.get("text", "") + update["content"]["text"]
            elif "messageId" in update:
                entry["text"] = "".join(block["text"] for block in update["content"])
            elif kind == "terminal_update" and "output" in update:
                entry |= update | {"output": b64decode(update["output"]["data"])}
            else:
                entry |= update
        return list(held.values())

    def shown(self, session, kind):
        return [entry for entry in self.panel(session) if entry["kind"] == kind]

    def calls_shown(self, session):
        return [entry for entry in self.panel(session) if "toolCallId" in entry]
