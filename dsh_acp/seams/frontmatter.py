"""Markdown that opens with YAML between lines of `---`, as skills, commands and agents do."""

import re
from importlib import import_module

from dsh_acp.kernel import Failure
from dsh_acp.seams.data import Json
from dsh_acp.seams.setup_files import as_text

MAX_FRONT_MATTER = 16_000


def parse(data: bytes) -> tuple[Json, str]:
    """The fields, by their names in lower case, and the text after them."""
    text = as_text(data)
    if not text.startswith("---"):
        return {}, text
    match = re.match(r"---[ \t]*\n(.*?)^---[ \t]*$", text[:MAX_FRONT_MATTER], re.DOTALL | re.M)
    if not match:
        raise Failure(f"its front matter has no closing `---` within {MAX_FRONT_MATTER} characters")
    yaml = import_module("yaml")  # slow to import
    try:
        # Every value stays a string, so that `name: no` is not a boolean.
        fields = yaml.load(_quoted(match[1].replace("\xa0", " ")), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise Failure(f"its front matter is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise Failure("its front matter is not a list of `name: value` lines")
    return {name.lower(): value for name, value in fields.items()}, text[match.end() :].strip()


def _quoted(fields: str) -> str:
    """People write `description: Use when: …` and `argument-hint: [a] [b]`, which YAML refuses."""
    prose = r"^(description|argument-hint):[ \t]+([^'\"|>\s].*(?:\n[ \t]+\S.*)*)"
    return re.sub(
        prose,
        lambda m: "{}: '{}'".format(m[1], m[2].strip().replace("'", "''")),
        fields,
        flags=re.M | re.I,
    )
