"""The Agent Client Protocol: the wire, the methods, and the log as an editor sees it."""
