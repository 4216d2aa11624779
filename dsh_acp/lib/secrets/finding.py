"""Decides which values in a variable or a config file are secrets, by their names and shapes.

No parser of a format is used, because the text must be known as it is written: with its escapes,
in a comment, or on a line that its own program would refuse.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from urllib.parse import quote, unquote

from dsh_acp.lib.secrets.masks import MIN_LENGTH, Secret
from dsh_acp.lib.secrets.names import is_secret_name

MIN_RANDOM_LENGTH = 24
MAX_DEPTH = 4

_NAME = (
    r"(?<![\w.-])(?<!<add )-*([A-Za-z_][\w.-]*)[\"']?"  # NuGet has `<add key="NAME" value="…">`
    r"(?:[ \t]*[=:>](?!//)[ \t]*| value=|[ \t]+(?=[\"']))"
)
_QUOTED = r'"((?:\\.|[^"\\])*)"' r"|'((?:[^']|'')*)'|`([^`]*)`"
_UNQUOTED = r"((?:(?![ \t]#|</[\w.:-]{1,99}>)[^\r\n])*)"
_LINE_PAIR = re.compile(rf"{_NAME}(?:{_QUOTED}|{_UNQUOTED})", re.DOTALL)
_INNER_PAIR = re.compile(rf"{_NAME}(?:{_QUOTED}|((?:Bearer |Basic )?[^\s&;]*))", re.DOTALL)
_URL = re.compile(r"://(?:([^\s/:\"']*)(?::([^\s\"']*?))?@(?![^\s/\"']*@))?([^\s\"'?#]*)")
_ISSUED = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk|whsec|gh[opsur]|github_pat|glpat|xox[a-z]|npm|hf|pypi)[-_]"
    r"(?=[\w-]*\d)|AKIA|ASIA|AIza|eyJ)[\w.+/=-]{16,}"
)
_ALSO_SECRET = re.compile(
    r"_(PWD|PW|SALT|COOKIE)$|AUTHORIZATION$|^BUNDLE_.*__(COM|IO|ORG|NET)$"
    r"|(?<!BY)(?<!COM)(?<!ASK)PASS$|(MASTER|ACCESS|PRIVATE|APP|LICENSE|SIGNING|ENCRYPTION)KEY$"
)
_DESCRIBES = re.compile(
    r"(^|_)(FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|NAME|PREFIX|HEADER|TYPE|ID|MODE|METHOD|ALGORITHM"
    r"|BACKEND|PROVIDER|STORE|HELPER|ISSUER|AUDIENCE|SCOPES?|TTL|EXPIRY|EXPIRES|EXPIRES_IN"
    r"|EXPIRATION|LIFETIME|SHA|SHA256|SUM|COMMIT|HASH|DIGEST|VERSION|MODEL)$"
    r"|(^|_)(SORT|PARTITION|CACHE|ROUTING|PUBLIC|FOREIGN)_KEY$"
)
_NO_VALUE = re.compile(
    r"true|false|yes|no|on|off|none|null|\$\{.*\}|\$\(.*\)|(?-i:\$[A-Z_][A-Z0-9_]*)|<.*>|x+|[*.]+"
    r"|(\w+[-_])?your[-_ ]\D*|\D*[-_ ]here|(change|replace)[-_ ]?(me|this)\D*|todo|\[secret:.*\]"
    r"|\$\d|[\w.]+\([\"'].*",  # code that fetches the value
    re.IGNORECASE,
)


def in_file(text: str) -> Iterator[Secret]:
    """The secrets of a dotenv file, or of a config in INI, TOML, YAML, JSON or XML."""
    end = 0
    for pair in _LINE_PAIR.finditer(text):
        yield from _unnamed(text[end : pair.start()])
        yield from _of_pair(pair, depth=0)
        end = pair.end()
    yield from _unnamed(text[end:])
    yield from _in_urls("URL", text)


def in_setting(name: str, value: str, depth: int = 0) -> Iterator[Secret]:
    """The secrets in one setting: `hunter2` for `DATABASE_URL` and `postgres://app:hunter2@db`."""
    value = value.strip()
    if not value or _NO_VALUE.fullmatch(value):
        return
    if "PRIVATE KEY-----" in value and not value.startswith("{"):
        yield Secret(name, value)
        # A tool may number or pick its lines.
        lines = (line.strip() for line in re.split(r"\n|\\n", value))
        yield from (Secret(f"{name}_LINE", line) for line in lines if _is_base64(line))
    elif _is_secret(name, value):
        value = re.sub(r"^(Bearer|Basic|Token) +", "", value)
        yield from _with_its_parts(name, value)
    if "://" in value:
        yield from _in_urls(name, value)
    if depth < MAX_DEPTH and re.search(r"[=:>]", value):
        for pair in _INNER_PAIR.finditer(value):
            yield from _of_pair(pair, depth + 1)
    yield from (Secret(name, key) for key in _ISSUED.findall(value))


def looks_issued(value: str) -> bool:
    """Whether a machine made the value: it has a provider's prefix, or looks random."""
    if _ISSUED.fullmatch(value):
        return True
    is_commit = re.fullmatch(r"[0-9a-f]{40}", value)
    if is_commit or len(value) < MIN_RANDOM_LENGTH or not re.fullmatch(r"[\w+/=-]+", value):
        return False
    # Of random letters and digits, 43% are followed by another kind. In names it is far fewer.
    changes = sum(
        a.isdigit() != b.isdigit() or (a.islower() and b.isupper())
        for a, b in pairwise(value)
        if a.isalnum() and b.isalnum()
    )
    return changes > len(value) / 4


def _with_its_parts(name: str, value: str) -> Iterator[Secret]:
    yield Secret(name, value)
    if len(first := value.split()[0].rstrip(";")) >= MIN_LENGTH:  # where a shell would end it
        yield Secret(name, first)
    for line in map(str.strip, value.splitlines() if "\n" in value else ()):
        # After a quote that was never closed, the lines are other settings.
        if len(line) >= MIN_LENGTH and not re.match(r"#|(export +)?\w+=[^=]", line):
            yield Secret(f"{name}_LINE", line)


def _of_pair(pair: re.Match[str], depth: int) -> Iterator[Secret]:
    name, double_quoted, *others = pair.groups()
    value = double_quoted or next(filter(None, others), "").lstrip("\"'")
    yield from in_setting(name, value, depth)
    if double_quoted and "\\" in double_quoted:  # a program prints it without the escapes
        with suppress(ValueError):
            yield from in_setting(name, json.loads(f'"{double_quoted}"'), depth)


def _unnamed(text: str) -> Iterator[Secret]:
    return (Secret("KEY", word) for word in text.split() if looks_issued(word))


def _is_secret(name: str, value: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper()
    if _is_path(value) or value.startswith(('{"', "{\n", "{ ", '["', "[{")):
        return False
    if _DESCRIBES.search(words):
        return bool(_ISSUED.fullmatch(value))
    if words.endswith("TOKEN_COOKIE") and re.fullmatch(r"[a-z_]+", value):  # the cookie's name
        return False
    if not (is_secret_name(words) or _ALSO_SECRET.search(words) or words == "AUTH"):
        return looks_issued(value)
    if len(value) >= MIN_LENGTH or re.search(r"PASS|PWD?$", words):
        return True
    # `MAX_TOKENS=4096` and `USE_AUTH=basic` are settings.
    is_setting = value.isalpha() and words.endswith(("AUTH", "CREDENTIALS"))
    return not (value.isdigit() or is_setting)


def _is_path(value: str) -> bool:
    """Whether a value is a file's path. One base64 key in 64 begins with a slash too."""
    if value.startswith(("./", "../", "~/")):
        return True
    has_folders = bool(re.fullmatch(r"/[^/!#^&*?]*/[^!#^&*?]*", value))
    return has_folders and not (_is_base64(value) and looks_issued(value))


def _is_base64(value: str) -> bool:
    return len(value) >= MIN_LENGTH and bool(re.fullmatch(r"[A-Za-z0-9+/=]+", value))


def _in_urls(name: str, text: str) -> Iterator[Secret]:
    for user, password, place in _URL.findall(text):
        # As in `http://localhost:3000/@me` and `ssh://git@host:team/repo@v1`.
        is_place = re.match(r"\d+/", password) or ("@" in user and "/" in password)
        if password and not is_place and not _NO_VALUE.fullmatch(password):
            for spelling in (password, unquote(password), quote(unquote(password), safe="")):
                yield Secret(f"{name}_PASSWORD", spelling)
        segments = place.split("/")[1:]
        if "HOOK" in name.upper() and segments and len(segments[-1]) >= MIN_RANDOM_LENGTH:
            yield Secret(f"{name}_TOKEN", segments[-1])
        for part in filter(looks_issued, (user, *segments)):
            yield Secret(f"{name}_TOKEN", part)
