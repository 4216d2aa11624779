"""What tests drive the real process with: a scripted model server and a scripted editor."""

from harness.editor import AgentError, Editor, alive, at_work, wait_for
from harness.model import Model, Reply, call, say, together
from harness.sandboxes import need_sandbox
from harness.world import World, need

__all__ = [
    "AgentError",
    "Editor",
    "Model",
    "Reply",
    "World",
    "alive",
    "at_work",
    "call",
    "need",
    "need_sandbox",
    "say",
    "together",
    "wait_for",
]
