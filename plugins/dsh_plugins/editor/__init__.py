"""What makes the agent at home in an editor."""
