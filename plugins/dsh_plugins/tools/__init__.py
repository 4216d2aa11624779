"""The tool pipeline, and the tools."""
