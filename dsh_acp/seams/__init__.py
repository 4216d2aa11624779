"""What plugins agree on: contracts, and the log's machinery.

docs/plugins.md lists these modules, and says which names are public. Helpers that only
built-in plugins share are in `dsh_acp.lib`.
"""
