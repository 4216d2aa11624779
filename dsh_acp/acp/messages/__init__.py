"""The shapes of the messages that we send, with the protocol's own field names.

Only mypy reads this package: import it under `TYPE_CHECKING`. At run time a message is a plain
dictionary, so the types cost neither start-up nor streaming anything. What clients send is
validated, and is in `params.py`.
"""

from dsh_acp.acp.messages import v1, v2

Update = v1.Update | v2.Update
PermissionRequest = v1.PermissionRequest | v2.PermissionRequest
