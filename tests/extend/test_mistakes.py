"""Each slip that a plugin's author makes gets a plain message, or simply works."""

import pytest

from dsh_acp.kernel import Failure
from dsh_acp.testing import scripted_session

pytestmark = pytest.mark.anyio

IMPORTS = """
from dsh_acp.kernel import Table
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.events import Event, TurnEnded
from dsh_acp.seams.providers import Provider, SignIn, add_provider, add_sign_in
from dsh_acp.seams.tools import Execute, Intent, PreExecute, Tools, Verdict

needs = (Commands, Tools)

async def run():
    return "done"
"""


def plugin(tmp_path, source):
    path = tmp_path / "slip.py"
    path.write_text(IMPORTS + source)
    return str(path)


def applying(decorator, function):
    return f"def apply(ctx):\n    {decorator}\n    {function}\n"


async def answer(tmp_path, source, tool="probe"):
    async with scripted_session(tmp_path, plugin(tmp_path, source)) as agent:
        return (await agent.call(tool)).text


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("async def probe(): return Intent('t', run)", "needs `-> Intent`"),
        ("async def probe() -> Intent: return 'x'", "returned str, where `-> Intent`"),
        ("async def probe() -> Intent: return Intent('t', run())", "do not call it"),
        ("async def probe() -> Intent: return Intent('t', run, writes=('a',))", "absolute `Path`s"),
        ("async def probe(): return object()", "Return text, a `Result`"),
        ("async def probe(**more): pass", "Name each parameter"),
        ("async def probe(x: Exception = None): pass", "cannot be a `Exception`"),
        ("def probe() -> Intent: return Intent('t', lambda: 'done')", "done"),
    ],
)
async def test_in_a_tool(tmp_path, function, words):
    assert words in await answer(tmp_path, applying("@ctx[Tools].add(ctx)", function))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("def judge(point, next): return Verdict('allow')", "must be an `async def`"),
        ("async def judge(point, next): await next()", "It must return a `Verdict`"),
        ("async def judge(point, next): return next()", "must `await` what it returns"),
        ("async def judge(point, next): return await next(point)", "`next()` with no arguments"),
        ("async def judge(point, next): return Verdict('block')", "and not 'block'"),
        ("async def judge(point, next): return point.nam", "'nam' (slip.py, line 14)"),
    ],
)
async def test_in_middleware(tmp_path, function, words):
    assert words in await answer(tmp_path, applying("@ctx.wrap(PreExecute)", function), "job_list")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (applying("@ctx.wrap(Execute)", "async def f(point): pass"), "(point, next)"),
        (applying("@ctx.wrap(TurnEnded)", "async def f(point, next): pass"), "use `on`"),
        (applying("@ctx.on(Execute)", "def f(event): pass"), "use `wrap`"),
        (applying("@ctx.on(TurnEnded)", "async def f(event): pass"), "cannot be async"),
        (applying("@ctx.on", "def f(event): pass"), "the class of an event"),
        (applying("@ctx[Commands].add", "async def f(text): pass"), "with the context"),
        (applying("@ctx[Commands].add(ctx)", "async def f(): pass"), "the text after its name"),
        ("class Settings(Table): pass\ndef apply(ctx): pass", "`def apply(ctx, settings)`"),
        ("def apply(ctx, settings): pass", "has no `Settings` class"),
        ("class Seen(Event, frozen=True): pass\ndef apply(ctx): pass", "needs a `type`"),
        ("1 / 0", "by zero (slip.py, line 12)"),
        ("def apply(ctx):\n    1 / 0", "by zero (slip.py, line 13)"),
        ("import not_installed", "only what is installed beside dsh-acp"),
        ("Provider(models=('big'))", 'such as `("big",)`'),
        ("class Mine(SignIn):\n    def key(self, endpoint): ...", "`Mine.key` must be an `async"),
        (
            "class Mine(SignIn): ...\ndef apply(ctx): add_sign_in(ctx, 'mine', Mine())",
            "a class or a function",
        ),
    ],
)
async def test_at_the_start(tmp_path, source, words):
    with pytest.raises((Failure, ExceptionGroup)) as raised:
        await answer(tmp_path, source)
    assert words in str(Failure.of(raised.value))


def test_a_command_need_not_be_async(world):
    world.plugin(
        "slip", IMPORTS + applying("@ctx[Commands].add(ctx)", "def hi(text): return 'Hi.'")
    )
    editor, session = world.open()
    editor.prompt(session, "/hi")
    assert "Hi." in editor.text()


def test_plugins_shows_the_order_of_middleware(world):
    judging = applying("@ctx.wrap(PreExecute)", "async def f(point, next): return await next()")
    world.plugin("mine", IMPORTS + judging)
    editor, session = world.open()
    editor.prompt(session, "/plugins")
    [line] = [line for line in editor.text().splitlines() if line.startswith("PreExecute")]
    rows = line.removeprefix("PreExecute").strip().split(" → ")
    assert rows.index("policy") < rows.index("mine") == len(rows) - 1


def test_a_file_named_without_its_suffix_is_pointed_out(world):
    world.write(world.home / "mine.py", "def apply(ctx): pass")
    world.configure('[plugins.mine]\nuse = "mine"')
    assert 'write `use = "mine.py"`' in world.run("config").stderr


def test_the_reload_that_mends_a_plugin_does_not_repeat_its_error(world):
    editor, session = world.open()
    file = world.plugin("mine", "def apply(ctx:")
    editor.prompt(session, "/reload")
    file.write_text("def apply(ctx): pass")
    editor.prompt(session, "/reload")
    assert editor.text().count("SyntaxError") == 1
    assert "Started: mine." in editor.text()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("sign_in='misspelt'", "`sign_in` cannot be 'misspelt'"),
        ("context_window=1 / 0", "by zero (lab.py, line 13)"),
    ],
)
def test_in_a_provider(world, setting, words):
    provider = f"Provider(base_url='{world.model.url}', {setting})"
    world.plugin("lab", f"{IMPORTS}def apply(ctx):\n    add_provider(ctx, 'lab', {provider})")
    assert words in world.run("run", "--model", "lab/big", "Hello").stderr
    assert not world.model.requests
