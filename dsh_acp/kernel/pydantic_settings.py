"""A plugin's `Settings` as a pydantic model. Only such a plugin loads this, and so pydantic."""

from typing import Any

from pydantic import BaseModel, ValidationError

from dsh_acp.kernel.errors import ConfigError, did_you_mean
from dsh_acp.kernel.layers import Row


def validate(kind: type[BaseModel], row: Row) -> BaseModel:
    known = list(kind.model_json_schema()["properties"])
    if kind.model_config.get("extra") is None:  # pydantic would drop a misspelt key in silence
        for key in row.settings:
            if key not in known and key not in kind.model_fields:
                raise ConfigError(
                    row.describe(f"unknown setting `{key}`.{did_you_mean(key, known)}", key)
                )
    try:
        return kind.model_validate(row.settings)
    except ValidationError as error:
        first: Any = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        problem = f"`{key}`: {first['msg']}." if key else f"{first['msg']}."
        raise ConfigError(row.describe(problem, key)) from None
