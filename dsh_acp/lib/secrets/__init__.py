"""The secrets that this process knows, and their masks, such as `[secret:STRIPE_KEY]`.

Only known values are masked. A pattern would also match, and so damage, ordinary code.

`finding` decides which values are secrets, `masks` remembers and replaces them, `stream` does that
for a program's output, and `events` for the log.
"""

import os
from functools import cache

from dsh_acp.lib.secrets.masks import KnownSecrets, Secret
from dsh_acp.lib.secrets.names import is_secret_name

__all__ = ["conceal", "is_secret_name", "known", "learn", "redact"]


@cache
def known() -> KnownSecrets:
    from dsh_acp.lib.secrets.finding import in_setting  # its patterns would slow the start

    secrets = KnownSecrets()
    for name, value in sorted(os.environ.items()):
        for secret in in_setting(name, value):
            secrets.add(secret)
    return secrets


def learn(name: str, value: str) -> None:
    """Mask whatever is secret in a variable or a header, judged by its name and its shape."""
    from dsh_acp.lib.secrets.finding import in_setting

    for secret in in_setting(name, value):
        known().add(secret)


def conceal(name: str, value: str) -> None:
    """Mask a value that is certainly a secret, such as a stored key."""
    if value:
        known().add(Secret(name, value))


def redact(text: str) -> str:
    return known().mask(text)
