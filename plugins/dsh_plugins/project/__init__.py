"""The set-up that people bring with them: instructions, skills, hooks and MCP servers."""
