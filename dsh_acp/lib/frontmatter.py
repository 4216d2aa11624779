"""Markdown that opens with YAML between lines of `---`, as skills, commands and agents do."""

import re

from dsh_acp.kernel import Failure
from dsh_acp.lib.setup_files import as_text
from dsh_acp.seams.data import Json

MAX_FRONT_MATTER = 16_000

# The fields of skills and agents. One of these ends a description that runs on.
_FIELDS = (
    "name|tools|disallowedTools|allowed-tools|disallowed-tools|model|color|permissionMode|maxTurns"
    "|skills|mcpServers|hooks|memory|background|effort|isolation|initialPrompt|argument-hint"
    "|arguments|disable-model-invocation|user-invocable|when_to_use|paths|license|metadata"
)


def parse(data: bytes) -> tuple[Json, str]:
    """The fields, by their names in lower case, and the text after them."""
    text = as_text(data)
    if not text.startswith("---"):
        return {}, text
    match = re.match(r"---[ \t]*\n(.*?)^---[ \t]*$", text[:MAX_FRONT_MATTER], re.DOTALL | re.M)
    if not match:
        raise Failure(f"its front matter has no closing `---` within {MAX_FRONT_MATTER} characters")
    written = match[1].replace("\xa0", " ")
    try:
        fields = _load(_quoted(written))
    except Failure:
        run_on = re.search(
            rf"^description:(.*?)(?=^(?:{_FIELDS}):|\Z)", written, re.S | re.M | re.I
        )
        if not run_on or not re.search(r"<example|\\n", run_on[1]):
            raise
        others = _load(_quoted(written.replace(run_on[0], "", 1)))
        fields = others | {"description": run_on[1].strip()} if isinstance(others, dict) else others
    if not isinstance(fields, dict):
        raise Failure("its front matter is not a list of `name: value` lines")
    return {name.lower(): value for name, value in fields.items()}, text[match.end() :].strip()


def listed(value: object, separators: str = ", ") -> list[str]:
    """A YAML list, or words as in `Read, Bash(git add *)`. What is in brackets stays whole."""
    word = rf"(?:\([^)]*\)|\{{[^}}]*\}}|[^{separators}\n])+"
    texts = value if isinstance(value, list) else [value or ""]
    return [
        found.strip() for text in texts for found in re.findall(word, str(text)) if found.strip()
    ]


def _load(text: str) -> object:
    import yaml  # slow to import

    try:
        # Every value stays a string, so that `name: no` is not a boolean.
        return yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise Failure(f"its front matter is not YAML: {' '.join(str(error).split())}") from None


def _quoted(fields: str) -> str:
    """People write `description: Use when: …` and `argument-hint: [a] [b]`, which YAML refuses."""
    names = r"description|argument-hint|(?:globs|applyTo)(?!:\s*\[)"  # Cursor writes `globs: *.ts`
    prose = rf"^({names}):[ \t]+([^'\"|>\s].*(?:\n[ \t]+\S.*)*)"
    return re.sub(
        prose,
        lambda m: "{}: '{}'".format(m[1], m[2].strip().replace("'", "''")),
        fields,
        flags=re.M | re.I,
    )
