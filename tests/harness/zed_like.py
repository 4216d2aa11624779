"""A scripted editor with Zed's ways: buffers, format on save, and its rules for updates."""

from pathlib import Path

from harness.editor import Editor


class ZedLike(Editor):
    """A buffer, once open, never follows the disk: the worst case of a real one."""

    def __init__(self, command, env, cwd):
        self.format = lambda text: text
        self.keeps_style = True
        self.form = lambda schema: {"action": "cancel"}
        self.reviewable = []
        """The files written through the editor, which it offers to keep or reject."""
        super().__init__(command, env, cwd, buffers={})

    def initialize(self, **capabilities):
        meta = {"terminal_output": True, "terminal-auth": True}
        return super().initialize("zed", _meta=meta, **capabilities)

    def type(self, path, text):
        self.buffers[str(path)] = text

    def commands(self):
        """The commands that may be typed. Those announced before or with the reply are lost."""
        opened = next(at for at, m in self.received if "sessionId" in m.get("result", ()))
        updates = (
            m["params"]["update"] for at, m in self.received if _is_update(m) and at > opened
        )
        lists = [u["availableCommands"] for u in updates if "availableCommands" in u]
        return [command["name"] for command in lists[-1]] if lists else []

    def _serve(self, method, params):
        if method == "elicitation/create":
            return {"result": self.form(params["requestedSchema"])}
        if not method.startswith("fs/"):
            return super()._serve(method, params)
        path = Path(params["path"])
        if not path.is_relative_to(self.cwd):
            code = -32002 if method == "fs/read_text_file" else -32603
            return {"error": {"code": code, "message": "outside the project"}}
        disk = path.read_bytes() if path.exists() else b""
        if method == "fs/read_text_file":
            return {"result": {"content": self.buffers.setdefault(str(path), _text(disk))}}
        text = self.buffers[str(path)] = self.format(params["content"])
        if self.keeps_style:
            text = text.replace("\n", "\r\n") if b"\r\n" in disk else text
            text = "\ufeff" * disk.startswith(b"\xef\xbb\xbf") + text
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        self.reviewable.append(path.name)
        return {"result": None}


def _is_update(message):
    return message.get("method") == "session/update"


def _text(data):
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return data.decode("latin-1").replace("\r\n", "\n")
