import pytest

from harness import call, need_sandbox
from harness.sandboxes import as_ordinary_user


class Thread:
    """One session, in which the model makes one call a turn."""

    def __init__(self, world, editor, session):
        self.world, self.editor, self.id = world, editor, session

    def do(self, reply, answer="reject_once"):
        """The call's result. `question` is then what the user was asked, if anything."""
        before = len(self.editor.questions())
        self.editor.answer = answer if callable(answer) else lambda _: answer
        [result] = self.world.turn(self.editor, self.id, reply)
        self.asked = [q["toolCall"]["title"] for q in self.editor.questions()[before:]]
        self.question = next(iter(self.editor.questions()[before:]), None)
        return result

    def bash(self, command, answer="reject_once", reach=None, **more):
        more |= {"sandbox_permissions": reach, "justification": "To test"} if reach else {}
        return self.do(call("bash", command=command, **more), answer)

    def write(self, path, answer="reject_once"):
        return self.do(call("write", file_path=str(path), content="new\n"), answer)

    def read(self, path, answer="reject_once"):
        return self.do(call("read", file_path=str(path)), answer)

    def asks(self, command, **more):
        self.bash(command, **more)
        return self.question is not None

    def type(self, text):
        """What the panel shows in answer."""
        before = len(self.editor.text())
        self.editor.prompt(self.id, text)
        return self.editor.text()[before:]

    def mode(self, mode):
        self.editor.choose(self.id, "mode", mode)

    @property
    def always(self):
        names = {option["kind"]: option["name"] for option in self.question["options"]}
        return names.get("allow_always")

    @property
    def note(self):
        return " ".join(
            c["content"]["text"] for c in self.question["toolCall"]["content"] if "content" in c
        )


@pytest.fixture
def begin(world):
    def begin(mode=None, editor=None, **params):
        editor = editor or world.launch()
        thread = Thread(world, editor, editor.new_session(**params))
        if mode:
            thread.mode(mode)
        return thread

    return begin


@pytest.fixture(
    params=[
        "bubblewrap",
        "bubblewrap as an ordinary user",
        "landlock",
    ]
)
def sandboxed(request, world, begin):
    """Like `begin`, once for each sandbox. `provider` says which."""

    def sandboxed(mode="auto", settings="", **params):
        world.configure(f'[sandbox]\nprovider = "{sandboxed.provider}"\n{settings}')
        editor = as_ordinary_user(world) if "ordinary" in request.param else world.launch()
        return begin(mode, editor, **params)

    sandboxed.provider = request.param.split()[0]
    need_sandbox(sandboxed.provider)
    return sandboxed
