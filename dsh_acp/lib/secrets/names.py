"""Which names of variables announce a secret."""

import re
from functools import lru_cache

_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(^|_|API)KEY)S?(_|$)|_(PAT|PASS|AUTH)$",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)  # each program that starts asks about every variable
def is_secret_name(variable: str) -> bool:
    # Git refuses to run when GIT_CONFIG_COUNT promises a key that is not there.
    return bool(_NAME.search(variable)) and not variable.startswith("GIT_CONFIG_KEY_")
