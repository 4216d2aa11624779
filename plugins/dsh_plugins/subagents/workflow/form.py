"""Answers that must fit a JSON Schema. Loaded at first use, since jsonschema is slow to import."""

import json
import re

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry

from dsh_acp.seams.data import Json


class Form:
    def __init__(self, schema: Json) -> None:
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"Not a JSON Schema: {error.message}") from None
        # With a registry of its own, a `$ref` to a URL fails instead of being fetched.
        self._validator = Draft202012Validator(schema, registry=Registry())
        self.instruction = f"Answer with only JSON that fits this schema: {json.dumps(schema)}"

    def parse(self, answer: str) -> object:
        fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", answer, re.DOTALL)
        return json.loads(fenced[1] if fenced else answer)

    def objection(self, answer: str) -> str | None:
        try:
            error = best_match(self._validator.iter_errors(self.parse(answer)))
        except ValueError:
            return f"That is not JSON. {self.instruction}"
        return f"{error.message}. {self.instruction}" if error else None
