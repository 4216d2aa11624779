"""A coding agent for editors, over the Agent Client Protocol."""

__version__ = "0.1.0"
