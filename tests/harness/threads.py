"""Threads in one workspace, whose scripted model makes the edits that a test names."""

from harness.model import call
from harness.rewinding import answer, bash


class Thread:
    def __init__(self, world, editor=None, session=None):
        self.world, self.editor = world, editor or world.launch("--mode", "auto")
        self.id = session or self.editor.new_session()

    def edit(self, name, old, new, prompt="Go"):
        read = call("read", file_path=name)
        edit = call("edit", file_path=name, old_string=old, new_string=new)
        return self.world.turn(self.editor, self.id, read, edit, prompt=prompt)[-1]

    def write(self, name, content, prompt="Go"):
        calls = call("read", file_path=name), call("write", file_path=name, content=content)
        return self.world.turn(self.editor, self.id, *calls, prompt=prompt)[-1]

    def run(self, line, prompt="Go"):
        return self.world.turn(self.editor, self.id, bash(line), prompt=prompt)[0]

    def type(self, text):
        """What the panel shows in answer."""
        return answer(self.editor, self.id, text)

    def told(self):
        """All that the model gets with its next prompt."""
        self.world.turn(self.editor, self.id)
        return self.world.model.requests[-1].text


def numbered(count, **changed):
    """Lines `line 1` and so on. `_3="x"` replaces the third."""
    return "".join(f"{changed.get(f'_{n}', f'line {n}')}\n" for n in range(1, count + 1))
