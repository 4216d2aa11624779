"""The plugin tree in the hands of the user, and of the agent."""
