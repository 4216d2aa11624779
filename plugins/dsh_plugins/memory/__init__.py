"""Notes that last across sessions: what the agent does with them, and where they are kept."""
