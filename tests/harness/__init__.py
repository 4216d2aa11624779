"""What tests drive the real process with: a scripted model server and a scripted editor."""

from harness.editor import AgentError, Editor, alive, at_work, wait_for
from harness.model import Model, Reply, call, say, together
from harness.programs import interop, need
from harness.sandboxes import need_sandbox
from harness.world import World

__all__ = [
    "AgentError",
    "Editor",
    "Model",
    "Reply",
    "World",
    "alive",
    "at_work",
    "call",
    "interop",
    "need",
    "need_sandbox",
    "say",
    "together",
    "wait_for",
]
