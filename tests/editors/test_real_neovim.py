"""Our Neovim files in real headless Neovim with each real plugin, and a scripted model."""

import pytest

from harness import call, say, together
from harness.neovim import set_up, visit
from harness.rewinding import commit_all, git

pytestmark = pytest.mark.editor
each_plugin = pytest.mark.parametrize("plugin", ["codecompanion", "avante", "agentic"])


@pytest.mark.parametrize("save", [False, True])
@each_plugin
def test_approvals_buffers_commands_and_a_reload(world, plugin, save):
    set_up(world, plugin, save)
    world.model.script(
        call("read", file_path="a.txt"),
        call("edit", file_path="a.txt", old_string="one", new_string="ONE"),
        call("bash", command="echo three >> a.txt; expr 6000 + 42", description="Add a line"),
        call("bash", command="rm a.txt", description="Remove it"),
        say("It is shouted."),
        say("You are welcome."),
        say("At the shouting."),
    )
    seen = visit(world, plugin, "first")

    # Each effect waited for its own answer, though the first answer was "always".
    edit, command, removal = seen["questions"]
    assert (edit["disk"], command["disk"]) == (["one", "two"], ["ONE", "two"])
    shown = {"codecompanion": "-one\n+ONE", "avante": "ONE", "agentic": "Edit a.txt"}
    assert shown[plugin] in edit["chat"]
    assert "echo three" in command["chat"] and "rm a.txt" in removal["chat"]
    assert (world.workspace / "a.txt").read_text() == "ONE\ntwo\nthree\n"
    assert ("6042" in seen["chat"]) == (plugin != "codecompanion")  # It hides output by default.
    assert seen["buffer"] == "ONE\ntwo\nthree"

    assert seen["notes"] == "not saved"
    assert (world.workspace / "notes.txt").read_text() == ("not saved\n" if save else "saved\n")
    assert ("dsh cannot see unsaved changes in notes.txt" in seen["notices"]) != save

    sent = world.model.requests[-1].text
    assert (sent.count("Shout the first line"), sent.count("Thank you")) == (1, 1)
    assert "/help" not in sent and "previous_user_message" not in sent

    if plugin != "agentic":  # The version that was run cannot load a session.
        chat = visit(world, plugin, "second")["chat"]
        assert "Shout the first line" in chat and chat.count("It is shouted.") == 1
        sent = world.model.requests[-1].text
        assert "It is shouted." in sent and "Where were we?" in sent


@each_plugin
def test_two_requests_at_once_are_both_asked(world, plugin):
    set_up(world, plugin)
    outside = [world.write(world.root / name, f"text of {name}") for name in ("b", "c")]
    reads = (call("read", file_path=str(path)) for path in outside)
    world.model.script(together(*reads), say("Both are read."))
    visit(world, plugin, "two_questions")
    first, second = world.model.requests[-1].results
    assert "text of b" in first and "text of c" in second


@each_plugin
def test_a_commit_shows_its_diff_before_it_asks(world, plugin):
    set_up(world, plugin)
    commit_all(world)
    world.configure('mode = "auto"')
    world.model.script(call("bash", command="sed -i '1y/one/ONE/' a.txt"), say("It is shouted."))
    [question] = visit(world, plugin, "commit")["questions"]
    assert "+ONE" in question["chat"] and git(world, "show", "HEAD:a.txt") == b"ONE\ntwo\n"


def test_avante_asks_again_after_a_stop_and_continues_an_older_chat(world):
    set_up(world, "avante")
    world.model.script(
        call("bash", command="rm a.txt", description="Remove it"),
        call("bash", command="echo three >> a.txt", description="Add a line"),
        say("It is added."),
        say("Another chat."),
        say("At the line."),
    )
    visit(world, "avante", "stop_and_history")
    assert (world.workspace / "a.txt").read_text() == "one\ntwo\nthree\n"
    assert "It is added." not in world.model.requests[-1].text
    visit(world, "avante", "older_chat")
    sent = world.model.requests[-1].text
    assert "It is added." in sent and "Where were we?" in sent and "Another chat." not in sent
