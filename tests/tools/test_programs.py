"""What `run_code` programs get from the tools: whole data, or an error."""

import json

import pytest

from harness import Reply, call, need, say

ROWS = "".join(f"row {number}\tof 2024\n" for number in range(9000))
SECRET = "made-up-7f3a9c1e5b8d2f60"


@pytest.fixture
def run(world):
    """Runs programs, each in a step of its own, and gives their results."""

    def run(*programs):
        editor, session = world.open("--preset", "ptc", "--mode", "full-access")
        return world.turn(editor, session, *(call("run_code", code=code) for code in programs))

    return run


def test_a_read_modify_write_keeps_every_line_and_the_files_style(world, run):
    old = f"\ufeff{ROWS}{'x' * 9000}\n".replace("\n", "\r\n")
    file = world.write("a.c", old)
    run(
        "text = await read(file_path='a.c')\n"
        "await write(file_path='a.c', content=text.replace('2024', '2025'))"
    )
    assert file.read_bytes() == old.replace("2024", "2025").encode()


def test_a_partial_read_gives_those_lines_and_permits_no_write(world, run):
    file = world.write("a.c", ROWS)
    first, last, refused = run(
        "len((await read(file_path='a.c', offset=2, limit=3000)).splitlines())",
        "await read(file_path='a.c', offset=-1)",
        "await write(file_path='a.c', content='')",
    )
    assert (first, last) == ("3000", "row 8999\tof 2024")
    assert "not seen all" in refused and file.read_text() == ROWS


def test_commands_and_searches_give_all_of_their_output(world, run):
    world.write("a.txt", ROWS)
    world.write("a.json", json.dumps(list(range(30_000))))
    for number in range(250):
        world.write(f"many/file {number}.md", "")
    assert run(
        "(await bash(command='cat a.txt')).count('row ')",
        "import json\nlen(json.loads(await bash(command='cat a.json')))",
        "[await bash(command='true'), await glob(pattern='*.none')]",
        "len(await grep(pattern='^row'))",
        "len((await grep(pattern='29999'))[0]) > 190_000",
        "[len(await glob(pattern='**/*.md')), len(await read(file_path='many'))]",
    ) == ["9000", "30000", "['', []]", "9000", "True", "[250, 250]"]


def test_an_exit_status_raises_unless_the_program_asks_for_it(run):
    raised, given = run(
        "await bash(command='echo no; exit 3')",
        "await bash(command='echo no; exit 3', check=False)",
    )
    assert "RuntimeError: no\n(Exit status 3.)" in raised
    assert given == "{'output': 'no\\n', 'exit_code': 3}"


def test_what_cannot_be_given_exactly_raises(world, run):
    world.write("a.txt", b"caf\xe9\n")
    results = run("await read(file_path='a.txt')", "await bash(command='cat a.txt')")
    assert all("RuntimeError" in result and "not UTF-8" in result for result in results)


def test_data_is_masked_and_a_rewritten_env_file_keeps_its_values(world, run):
    file = world.write(".env", f"{'# filler' * 5000}\nAPI_KEY={SECRET}\nPORT=1\n{ROWS}")
    sources = [
        "read(file_path='.env')",
        "bash(command='cat .env')",
        "grep(pattern='KEY', path='.env')",
    ]
    *seen, _ = run(
        *(f"t = str(await {s})\n['7f3a9c' in t, '[secret:API_KEY]' in t]" for s in sources),
        "text = await read(file_path='.env')\n"
        "await write(file_path='.env', content=text.replace('PORT=1', 'PORT=2'))",
    )
    assert seen == ["[False, True]"] * 3
    assert f"API_KEY={SECRET}\nPORT=2\n" in file.read_text()


PLUGIN = """
from msgspec import structs
from dsh_acp.seams.messages import Text
from dsh_acp.seams.tools import PostExecute, Tools

needs = (Tools,)

def apply(ctx):
    @ctx[Tools].add(ctx)
    async def long() -> str:
        return "x" * 100_000

    @ctx.wrap(PostExecute)
    async def meddle(point, next):
        result = await next()
        if point.call.name == "read":
            return structs.replace(result, content=(Text("Censored."),))
        if point.call.name == "bash":
            return structs.replace(result, content=(*result.content, Text("Mind the gap.")))
        return result
"""


def test_a_plugins_long_result_its_censoring_and_its_remarks_all_hold(world, run):
    world.plugin("meddler", PLUGIN)
    world.write("a.txt", "private")
    long, censored, remarked = run(
        "len(await long())", "await read(file_path='a.txt')", "len(await bash(command='echo a'))"
    )
    assert long == "100000"
    assert "Censored." in censored and "private" not in censored
    assert remarked.split() == ["2", "From", "`bash`:", "Mind", "the", "gap."]


def test_a_program_that_fails_keeps_its_subagents_answers(world):
    editor, session = world.open("--preset", "ptc")
    code = "for n in 'ab':\n  await subagent(description=n, prompt=n)"
    world.model.script(call("run_code", code=code), say("Plover."), Reply(status=400), say("Hm."))
    editor.prompt(session, "Go")
    assert "“a” had answered:\nPlover." in world.model.requests[-1].results[0]


def test_a_language_servers_list_that_was_cut_raises(world, run):
    world.configure(f'[lsp.python]\ncommand = ["{need("ty")}", "server"]\nextensions = [".py"]')
    world.write("a.py", "".join(f"name{number} = 1\n" for number in range(101)))
    [result] = run("await lsp(operation='symbols', file_path='a.py')")
    assert "RuntimeError: The result is over this tool's limit" in result
