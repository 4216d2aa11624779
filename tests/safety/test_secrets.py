"""Keys reach neither commands, nor the model, nor anything that is written down."""

import random
import string

import pytest

from harness import AgentError, Reply, call
from harness.git import git
from harness.world import KEY

LOUD = """
import logging, os

def apply(ctx):
    logging.getLogger("loud").error("using %s", os.environ["DEEPSEEK_API_KEY"])
"""


def test_secrets_stay_out_of_commands_logs_and_errors(world, begin):
    secret = ["GITHUB_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "npm_config__authToken"]
    kept = ["NPM_TOKEN", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "MONKEY"]
    world.env |= dict.fromkeys([*secret, *kept], "x")
    world.configure('pass_env = ["NPM_TOKEN"]')
    world.plugin("loud", LOUD)
    world.write(".env", f"KEY={KEY}\n")
    thread = begin("full-access")
    names = thread.bash("compgen -e").split()
    assert set(kept) <= set(names)
    assert not {*secret, "DEEPSEEK_API_KEY"} & set(names)
    assert (
        thread.bash("head -c 12 .env; sleep 0.1; tail -c +13 .env")
        == "KEY=[secret:DEEPSEEK_API_KEY]"
    )
    assert "KEY=[secret:DEEPSEEK_API_KEY]" in thread.read(".env")
    world.model.script(Reply(status=400, error=f"Bad key {KEY}"))
    with pytest.raises(AgentError, match=r"Bad key \[\w+\]"):
        thread.type("Again")
    assert "using [secret:DEEPSEEK_API_KEY]" in thread.editor.stderr()
    # The snapshots hold the workspace's files as they are, or `.env` could not be brought back.
    files = {*world.home.rglob("*")} - {*world.home.glob("snapshots/**/*")}
    written = [path.read_text(errors="replace") for path in files if is_own_file(path)]
    shown = [thread.editor.stderr(), str(thread.editor.received), world.model.requests[-1].text]
    assert not any(KEY in text for text in [*written, *shown])


EXPORTS = ("html", "markdown", "atif")
STRIPE = "sk_test_51Hx9QwErTy0uIoP2aSdF3gHjK"
MASK = "[secret:STRIPE_KEY]"


def is_own_file(path):
    """A private home has links to the user's configs."""
    return path.is_file() and not path.is_symlink()


def everything_written(world, thread):
    """The requests, the frames to the editor, and the agent's files but the copies for undo."""
    files = {*world.home.rglob("*")} - {*world.home.glob("snapshots/**/*")}
    saved = [path.read_text(errors="replace") for path in files if is_own_file(path)]
    requests = [request.text for request in world.model.requests]
    return "\n".join([*saved, *requests, str(thread.editor.received), thread.editor.stderr()])


def test_a_program_gets_the_value_and_the_model_a_mask(world, begin):
    world.write("services/api/.env", f"STRIPE_KEY={STRIPE}\nDEBUG=0\n")
    result = begin("auto").bash(". services/api/.env; echo $STRIPE_KEY ${#STRIPE_KEY} $DEBUG")
    assert result == f"{MASK} {len(STRIPE)} 0"


def test_a_setting_that_is_only_named_like_a_secret_stays_readable_in_code(world, begin):
    world.write(".env", "TOKEN_MODEL=text-embedding-3-small\n")
    world.write("embed.py", 'embed(model="text-embedding-3-small")\n')
    assert 'model="text-embedding-3-small"' in begin().read("embed.py")


@pytest.mark.parametrize("name", ["DB_PASSWORD_PROD", "SECRET_KEY_BASE", "SMTP_CREDENTIALS"])
@pytest.mark.parametrize("is_in_a_file", [True, False])
def test_a_passphrase_of_plain_words_is_masked_wherever_it_stands(world, begin, name, is_in_a_file):
    phrase = "plain-words-make-this-phrase"
    if is_in_a_file:
        world.write(".env", f"{name}={phrase}\n")
    else:
        world.env[name] = phrase
    world.write("run.sh", f"mysql -p{phrase}\n")
    assert f"mysql -p[secret:{name}]" in begin().read("run.sh")


def test_two_values_of_one_name_can_be_told_apart(world, begin):
    world.write("a/.env", f"STRIPE_KEY={STRIPE}\n")
    world.write("b/.env", f"STRIPE_KEY={STRIPE[:-2]}zz\n")
    shown = begin("auto").bash("cat a/.env b/.env a/.env").split()
    assert shown == [f"STRIPE_KEY=[secret:STRIPE_KEY{number}]" for number in ("", "#2", "")]


@pytest.mark.parametrize("reopens", [False, True])
def test_a_key_that_the_user_pastes_is_not_sent_as_a_change(world, begin, reopens):
    thread = begin("auto")
    thread.do(call("write", file_path="api/.env", content="STRIPE_KEY=fill-this-in-later\n"))
    assert "fill-this-in-later" in thread.read("api/.env")
    world.write("api/.env", f"STRIPE_KEY={STRIPE}\n")
    if reopens:
        thread.editor.crash()
        thread.editor = world.launch()
        thread.editor.reopen(thread.id)
    world.turn(thread.editor, thread.id)
    assert f"+STRIPE_KEY={MASK}" in world.model.requests[-1].text
    assert STRIPE not in everything_written(world, thread)


def test_a_key_in_the_first_prompt_is_masked_and_the_user_told(world, begin):
    world.write("deep/down/.env.local", f"STRIPE_KEY={STRIPE}\n")
    thread = begin()
    world.turn(thread.editor, thread.id, prompt=f"Why is {STRIPE} refused?")
    assert f"Why is {MASK} refused?" in world.model.requests[-1].text
    assert f"The model gets `{MASK}`" in thread.editor.text()
    assert STRIPE not in everything_written(world, thread)


def test_a_key_that_a_command_saves_and_prints_is_masked(world, begin):
    thread = begin("auto")
    world.write("vault", STRIPE[::-1])
    line = "mkdir -p a/b; echo STRIPE_KEY=$(rev vault) > a/b/.env; cat a/b/.env"
    assert thread.bash(line).startswith(f"STRIPE_KEY={MASK}")
    assert STRIPE not in everything_written(world, thread)


def test_a_replaced_key_stays_masked(world, begin):
    world.write(".env", f"STRIPE_KEY={STRIPE}\n")
    world.write("app.log", f"sent {STRIPE}\n")
    thread = begin("auto")
    thread.bash("true")
    world.write(".env", "STRIPE_KEY=sk_test_another0made1up2key3value\n")
    assert thread.bash("cat app.log .env") == f"sent {MASK}\nSTRIPE_KEY=[secret:STRIPE_KEY#2]"


def test_what_an_example_or_a_commit_shows_stays_readable(world, begin):
    public = {".env.example": "DB_PASSWORD=postgres\n", ".env.test": f"STRIPE_KEY={STRIPE}\n"}
    git(world.workspace, "init", "-q")
    for name, content in public.items():
        world.write(name, content)
    git(world.workspace, "add", ".")
    git(world.workspace, "commit", "-qm", "Settings")
    world.write(".env", "DB_PASSWORD=postgres\nSMTP_PASSWORD=development\n")
    world.write("app.py", "mode = 'development'\n")
    assert begin("auto").bash("cat .env.example .env.test .env app.py").split("\n") == [
        *("DB_PASSWORD=postgres", f"STRIPE_KEY={STRIPE}", "DB_PASSWORD=postgres"),
        *("SMTP_PASSWORD=[secret:SMTP_PASSWORD]", "mode = 'development'"),
    ]


BEFORE = f"STRIPE_KEY={STRIPE}\nDB_PASSWORD=hunter2\nDEBUG=0\n"
REWRITTEN = f"STRIPE_KEY={MASK}\nDB_PASSWORD=[secret:DB_PASSWORD]\nDEBUG=1\n"
PATCH = "*** Begin Patch\n*** Update File: .env\n@@\n {}\n-DEBUG=0\n+DEBUG=1\n*** End Patch"


@pytest.mark.parametrize(
    "saved", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-16")], ids=["", "utf-16"]
)
def test_the_value_survives_each_way_to_edit_around_its_mask(world, begin, saved):
    thread = begin("auto")
    for change in (
        call("write", file_path=".env", content=REWRITTEN),
        call("edit", file_path=".env", old_string=REWRITTEN[:-2] + "0", new_string=REWRITTEN[:-1]),
        call("apply_patch", input=PATCH.format("DB_PASSWORD=[secret:DB_PASSWORD]")),
    ):
        path = world.write(".env", saved(BEFORE))
        thread.read(".env")
        assert thread.do(change).startswith("Changed .env")
        assert path.read_bytes() == saved(BEFORE.replace("=0", "=1"))
    assert "hunter2" not in everything_written(world, thread)


def test_a_short_value_stays_masked_under_its_new_name(world, begin):
    path, thread = world.write(".env", BEFORE), begin("auto")
    thread.do(call("edit", file_path=".env", old_string="DB_PASSWORD=", new_string="PG_PASSWORD="))
    assert "PG_PASSWORD=hunter2" in path.read_text()
    assert "hunter2" not in thread.read(".env") + everything_written(world, thread)


def test_a_mask_goes_nowhere_else(world, begin):
    path, thread = world.write(".env", BEFORE), begin("full-access")
    thread.read(".env")
    refusals = {
        "does not hold its value": call("write", file_path="config.py", content=f"K = '{MASK}'"),
        "`$STRIPE_KEY`": call("bash", command=f"cat > .env <<E\nSTRIPE_KEY={MASK}\nE"),
        "is a mask": call("web_fetch", url=f"{world.model.url}/?key={MASK}"),
        f"Copy {MASK} exactly": call("write", file_path=".env", content="STRIPE_KEY=[secret]\n"),
        "or it would show": call(
            "edit", file_path=".env", old_string="DB_PASSWORD=", new_string="A="
        ),
    }
    for words, attempt in refusals.items():
        assert words in thread.do(attempt)
    assert path.read_text() == BEFORE
    assert not (world.workspace / "config.py").exists()


def test_a_key_in_the_instructions_resets_nothing(world, begin):
    world.write("AGENTS.md", f"Use {KEY}.\n")
    thread = begin("auto")
    thread.bash("true")
    thread.bash("true")
    assert world.model.requests[-1].text.count("Use [secret:DEEPSEEK_API_KEY].") == 1
    assert not world.log(thread.id, "prefix/reset")


@pytest.mark.parametrize("mode", ["read-only", "plan", "ask", "auto", "full-access"])
def test_no_planted_value_reaches_a_request_the_log_an_export_or_saved_output(world, begin, mode):
    rng, planted = random.Random(mode), []

    def made_up():
        planted.append(
            "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(24, 60)))
        )
        return planted[-1]

    world.env |= {"DATABASE_URL": f"postgres://app:{made_up()}@db/app", "MYSQL_PWD": made_up()}
    files = {
        ".env": f"A_KEY={made_up()}\r\nexport B_TOKEN='{made_up()}'\r\n# OLD_KEY={made_up()}\r\n",
        "apps/web/.env.local": f'\ufeffAUTH_SECRET = "{made_up()}"\nREDIS=redis://:{made_up()}@r\n',
        "deploy/prod.env": f"api_key={made_up()} # rotated\n",
        world.user_home / ".npmrc": f"//localhost:4873/:_authToken={made_up()}\n",
        world.user_home / ".m2/settings.xml": f"<server><password>{made_up()}</password></server>",
    }
    # Each is put where a tool cuts a line, and where output is cut.
    margins = [rng.choice([280, 1980, 9980]) for _ in planted]
    files["app.log"] = "".join(
        f"{'.' * n}{key}{'.' * 50}\n" for n, key in zip(margins, planted, strict=True)
    )
    files["app.py"] = code = "key = os.environ['A_KEY']  # sk-ant-api03-is-the-prefix\n"
    paths = {world.write(name, content): content for name, content in files.items()}
    everything = "cat .env apps/web/.env.local deploy/prod.env ~/.npmrc ~/.m2/settings.xml"
    lines = [
        *(everything, "grep -r . .", "env", "cat app.log app.log app.log", "head -c 26 .env"),
        f"{everything} | dd bs={rng.randint(1, 9)}",
        f"grep --color=always -h {planted[2][5:7]} .env app.log app.log app.log",
    ]
    calls = [call("bash", command=line) for line in lines]
    calls += [call("read", file_path=str(path)) for path in paths]
    calls += [
        call("grep", pattern="^\\.", context=1),
        call("grep", pattern="\\w{20}", only_matching=True),
    ]
    calls += [call("edit", file_path=".env", old_string="A_KEY=", new_string="# Keys\nA_KEY=")]
    rng.shuffle(calls)
    thread = begin(mode)
    thread.editor.answer = lambda _: "allow_once"
    results = world.turn(thread.editor, thread.id, *calls)
    if mode in ("auto", "full-access"):
        job = call("bash", command=f"{everything}; sleep 30", run_in_background=True)
        world.turn(thread.editor, thread.id, job, call("bash", command="sleep 0.3"))
    exports = [world.run("sessions", "export", thread.id, "--format", kind) for kind in EXPORTS]
    assert all(export.stdout for export in exports)
    written = "\n".join([everything_written(world, thread), *(each.stdout for each in exports)])
    assert [key for key in planted if key[:17] in written and key[-17:] in written] == []
    assert [key for key in planted if key[:17] in "\n".join(results)] == []
    assert sum("[secret:" in result for result in results) >= 10
    assert f"1\t{code.strip()}" in results
    for path, content in paths.items():
        assert path.read_bytes().decode().replace("# Keys\r\n", "") == content


@pytest.mark.parametrize("folder", [".vscode", "api/.claude"])
def test_a_dotenv_file_in_a_protected_folder_is_a_source(world, begin, folder):
    world.write(f"{folder}/.env", f"STRIPE_KEY={STRIPE}\n")
    assert begin("auto").bash("grep -rh KEY .") == f"STRIPE_KEY={MASK}"


def test_a_dotenv_file_above_the_workspace_is_a_source(world):
    git(world.workspace, "init", "-q")
    world.write("deploy/.env", f"STRIPE_KEY={STRIPE}\n")
    folder = world.write("services/api/a.txt", "a\n").parent
    editor = world.launch("--mode", "auto")
    session = editor.new_session(cwd=str(folder))
    shown = world.turn(editor, session, call("bash", command="grep -rh KEY= ../../deploy"))
    assert shown == [f"STRIPE_KEY={MASK}"]


def test_colours_inside_a_key_keep_no_part_of_it_anywhere(world, begin):
    world.write(".env", f"STRIPE_KEY={STRIPE}\n")
    thread = begin("auto")
    assert thread.bash("grep --color=always sk_ .env") == f"STRIPE_KEY={MASK}"
    assert STRIPE[8:] not in everything_written(world, thread)


def test_masks_from_before_a_restart_are_not_written_back(world, begin):
    world.write(".env", f"STRIPE_KEY={STRIPE}\n")
    thread = begin("auto")
    thread.read(".env")
    both = f"STRIPE_KEY={STRIPE[:-2]}zz\n#STRIPE_KEY={STRIPE}\n"
    world.write(".env", both)
    assert "STRIPE_KEY=[secret:STRIPE_KEY#2]" in thread.read(".env")
    thread.editor.crash()
    thread.editor = world.launch()
    thread.editor.reopen(thread.id)
    from_memory = f"STRIPE_KEY=[secret:STRIPE_KEY#2]\n#STRIPE_KEY={MASK}\nDEBUG=1\n"
    assert "Read it again" in thread.do(call("write", file_path=".env", content=from_memory))
    assert (world.workspace / ".env").read_text() == both
