"""Which values count as secrets, and that no way of splitting a text lets one through."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_acp.lib.secrets import stream
from dsh_acp.lib.secrets.finding import in_file, in_setting
from dsh_acp.lib.secrets.masks import KnownSecrets, Secret

LONG = "q7Rt2Lm9Xw4Zb8Nc1Vd6Hk3P"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LONG * 2}\n{LONG[::-1] * 2}\n-----END PRIVATE KEY-----"


def masked(text, source=None):
    known = KnownSecrets()
    known.add(*in_file(source or text))
    return known.mask(text)


@pytest.mark.parametrize(
    "line",
    [
        *("API_KEY=§", "api_key = §", "export API_KEY='§'", 'API_KEY="§" # live', "API_KEY: §"),
        *("# API_KEY=§", 'API_KEY="§', "PGPASSWORD=§", "MYSQL_PWD=§", "signing.password=§"),
        *("mavenPassword=§", "//registry.test:4873/:_authToken=§", "_auth=§", 'npmAuthToken: "§"'),
        *('"//registry.test/:_authToken" "§"', "<id>a</id><password>§</password>", 'token = "§"'),
        '<add key="ClearTextPassword" value="§" />',
        '{"http-basic": {"repo.test": {"username": "me", "password": "§"}}}',
        *("index-url = https://me:§@pypi.test/simple", "- https://me:§@gems.test/"),
        *("DB=Server=db;User Id=app;Password=§;", "API=https://api.test/v1?token=§&page=2"),
        *("SMTP=smtp://me@mail.test:§@mail.test:587", "DBPASS=§", "MASTERKEY=§", "ACCESSKEY=§"),
        *("build --remote_header=x-api-key=§", 'Sys.setenv(GITHUB_PAT="§")'),
    ],
)
@pytest.mark.parametrize("value", [LONG, "hunter2", "correct-horse-battery-staple", "pä$$w0rd!"])
def test_a_secret_is_found_however_it_is_written(line, value):
    head, tail = line.split("§")
    shown = masked(line.replace("§", value))
    assert value not in shown
    assert shown.startswith(f"{head}[secret:")
    assert shown.endswith(f"]{tail}")


@pytest.mark.parametrize(
    "text",
    [
        *(f"ANYTHING={LONG}", f"SENTRY_DSN=https://{LONG}@sentry.test/1", f"AWS_SECRET=/{LONG}"),
        *(f"WEBHOOK_URL=https://hooks.test/T0/{LONG}", f'token = "Bearer {LONG}"'),
        *(f'SIGNING="{PEM}"', f"SIGNING={PEM}", 'SIGNING="{}"'.format(PEM.replace("\n", "\\n"))),
        f'GOOGLE_CREDENTIALS={{"type": "service_account", "private_key_data": "{LONG}"}}',
    ],
)
def test_a_secret_is_found_by_its_shape_or_inside_another_value(text):
    assert LONG not in masked(text)


@pytest.mark.parametrize(
    "text",
    [
        *("DEBUG=0", "NODE_ENV=development", "MAX_TOKENS=4096", "USE_AUTH=basic", "API_KEY="),
        *("API_KEY=your-key-here", "API_KEY=sk-your-api-key", "PASSWORD=changeme", "KEY=${OTHER}"),
        *("TOKEN_URL=https://id.test/oauth/token", "SECRET_KEY_FILE=/run/secrets/key"),
        *("SORT_KEY=created_at_timestamp", "STORAGE=S3Boto3StaticStorageWithCache"),
        *("MODEL=Meta-Llama-3-1-70B-Instruct", "DB=postgres://app:${PASSWORD}@db"),
        *("REV=464338c1f2a9b7d05e6c3a8f4b1d9e2c7a50b3f6", "HOME=http://localhost:3000/@me"),
        "PATH=/nix/store/9x1k2m3n4p5q6r7s8t9v0w1x2y3z4a5b-python3/bin:/usr/bin",
        'password=System.getenv("REPOSITORY_PASSWORD")',
        *("CACHE_BYPASS=always", "DEP=git+ssh://git@git.test:team/repo@v1"),
        "SESSION_ID=3f2b8c1e-5d4a-4e7b-9c6d-1a2b3c4d5e6f",
    ],
)
def test_a_setting_is_no_secret(text):
    assert list(in_file(text)) == list(in_setting(*text.split("=", 1))) == []


def test_a_short_value_is_masked_only_where_it_stands_as_the_secret():
    code = "import postgres\nOLD_DB_PASSWORD=postgres\nDB_PASSWORD=postgresql\nimage: a:postgres@1"
    assert masked(code, "DB_PASSWORD=postgres") == code
    shown = masked(
        "{'DB_PASSWORD': 'postgres'} postgres://postgres:postgres@db", "DB_PASSWORD=postgres"
    )
    assert shown == "{'DB_PASSWORD': '§'} postgres://postgres:§@db".replace(
        "§", "[secret:DB_PASSWORD]"
    )


@pytest.mark.parametrize("value", ["/k9x!aa", "/k9/x!aa", "ab</cd9", "'it''s-a-pass'"])
def test_a_password_is_masked_whole_whatever_it_looks_like(value):
    assert masked(f"DB_PASSWORD={value}").replace("'", "") == "DB_PASSWORD=[secret:DB_PASSWORD]"


def test_each_line_of_a_secret_is_masked():
    source = 'X_SECRET="the first line of it\nthe second line of it"'
    assert "line" not in masked(
        '1:X_SECRET="the first line of it\r\n2:the second line of it"', source
    )


@pytest.mark.parametrize(
    "setting", ["AUTH_TOKEN_COOKIE=access_token_cookie", "KEY_VAULT=eu-vault-2"]
)
def test_plain_words_under_a_name_that_only_mentions_a_secret_stay_in_code(setting):
    code = f"use({setting.partition('=')[2]})"
    assert masked(code, setting) == code


PIECES = [
    LONG,
    LONG[:9],
    f"{LONG}é2",
    "PW=hunter2",
    "hunter2",
    "://u:hunter2@",
    "\n",
    "é",
    "\udcff",
]


def streamed(text, sizes):
    known = KnownSecrets()
    known.add(Secret("A", LONG), Secret("B", f"{LONG}é2"), Secret("PW", "hunter2"))
    data, shown = text.encode(errors="surrogateescape"), b""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "known", lambda: known)
        masker = stream.MaskedStream()
        while data:
            sizes.append(size := sizes.pop(0))
            shown += masker.feed(data[:size])
            data = data[size:]
        shown += masker.rest()
    return shown.decode(errors="surrogateescape"), known


TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)
SIZES = st.lists(st.integers(1, 30), min_size=1)


@given(TEXTS, SIZES)
def test_a_stream_is_masked_like_its_whole_text(text, sizes):
    shown, known = streamed(text, sizes)
    assert shown == known.mask(text)


@given(TEXTS, SIZES, st.sets(st.integers(0, 80)))
def test_colours_hide_no_value_and_are_kept(text, sizes, places):
    red = "\x1b[01;31m\x1b[K"
    coloured = "".join(red * (at in places) + each for at, each in enumerate(text))
    shown, known = streamed(coloured, sizes)
    assert shown.count("\x1b") == coloured.count("\x1b")
    assert shown.replace(red, "") == known.mask(text)
