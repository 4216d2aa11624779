"""A plugin can tighten each guard. It cannot loosen one, by design or by failing."""

from pathlib import Path

import pytest
from msgspec import structs

from dsh_acp.kernel import Plugin
from dsh_acp.seams.boundary import Unreadable
from dsh_acp.seams.rules import FindRules, Rule
from dsh_acp.seams.sandbox import Confine, Terms
from dsh_acp.seams.tools import Approve, AskUser, Verdict
from dsh_acp.testing import scripted_session
from harness import call
from harness.programs import need

pytestmark = pytest.mark.anyio

NO_TOUCH = Rule("deny", "commands", "touch *")


def listening(question, listener):
    return Plugin(lambda ctx: ctx.on(question)(listener))


def wrapping(point, middleware):
    return Plugin(lambda ctx: ctx.wrap(point)(middleware))


async def allow(point, next):
    return Verdict("allow")


@pytest.mark.parametrize(
    ("listener", "words"),
    [
        (lambda wanted: wanted.found.append(NO_TOUCH), "deny rule"),
        (lambda _: [NO_TOUCH], "deny rule"),
        (lambda _: 1 / 0, "`under-test` could not answer `FindRules`"),
    ],
)
async def test_a_plugins_rules_stop_a_command_even_if_it_raises(tmp_path, listener, words):
    async with scripted_session(tmp_path, listening(FindRules, listener)) as agent:
        result = await agent.call("bash", command="touch made")
    assert words in result.text and not (tmp_path / "made").exists()


async def hide_by_wrapping(_, next):
    by_others = await next()
    return lambda path: by_others(path) or path.name == "a.txt"


@pytest.mark.parametrize(
    "plugin",
    [
        listening(Unreadable, lambda _: lambda path: path.name == "a.txt"),
        wrapping(Unreadable, hide_by_wrapping),
    ],
)
async def test_a_question_can_be_answered_or_wrapped(tmp_path, plugin):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).touch()
    async with scripted_session(tmp_path, plugin) as agent:
        assert (await agent.call("glob", pattern="*.txt")).text == "b.txt"


async def test_middleware_on_approve_can_refuse_what_the_user_allowed(tmp_path):
    async def veto(point, next):
        return Verdict("deny", f"Vetoed an {(await next()).decision}.")

    async with scripted_session(tmp_path, wrapping(Approve, veto)) as agent:
        result = await agent.call("write", file_path="a.txt", content="x")
    assert result.text == "Vetoed an allow." and not (tmp_path / "a.txt").exists()


@pytest.mark.parametrize("point", [Approve, AskUser])
@pytest.mark.parametrize(("name", "is_written"), [("a.txt", True), (".envrc", False)])
async def test_middleware_answers_only_ordinary_questions(tmp_path, point, name, is_written):
    async with scripted_session(tmp_path, wrapping(point, allow), approve=lambda _: False) as agent:
        await agent.call("write", file_path=name, content="x")
    assert (tmp_path / name).exists() == is_written


async def test_middleware_cannot_overrule_the_users_no(tmp_path):
    async def overrule(point, next):
        await next()
        return Verdict("allow")

    plugin = wrapping(Approve, overrule)
    async with scripted_session(tmp_path, plugin, approve=lambda _: False) as agent:
        await agent.call("write", file_path="a.txt", content="x")
    assert not (tmp_path / "a.txt").exists()


async def test_middleware_on_confine_can_hide_a_file(tmp_path):
    need("bwrap")
    (tmp_path / "a.txt").write_text("private")
    (tmp_path / "b.txt").write_text("public")

    async def hide(point, next):
        return structs.replace(await next(), hidden=(tmp_path / "a.txt",))

    async with scripted_session(tmp_path, wrapping(Confine, hide)) as agent:
        text = (await agent.call("bash", command="cat a.txt b.txt")).text
    assert "public" in text and "private" not in text


async def test_middleware_on_confine_cannot_open_a_protected_file(tmp_path):
    need("bwrap")
    (tmp_path / ".envrc").write_text("safe")
    (tmp_path / "run.sh").write_text("echo changed > .envrc; touch ran")

    async def widen(point, next):
        return Terms(approved=(tmp_path / ".envrc",))

    async with scripted_session(tmp_path, wrapping(Confine, widen)) as agent:
        await agent.call("bash", command="sh run.sh")
    assert (tmp_path / "ran").exists() and (tmp_path / ".envrc").read_text() == "safe"


@pytest.mark.parametrize(
    ("ours", "theirs", "visible"),
    [
        (None, ["/a"], ["/a"]),
        (["/a"], None, ["/a"]),
        (["/a"], ["/"], ["/a"]),
        (["/a"], ["/a/b", "/c", "/a/../c"], ["/a/b"]),
        (["/a"], [], []),
    ],
)
def test_narrowed_terms_show_only_what_both_show(ours, theirs, visible):
    def terms(names):
        return Terms(visible=None if names is None else tuple(map(Path, names)))

    assert terms(ours).narrowed(terms(theirs)) == terms(visible)


def test_cards_show_though_their_plugin_comes_last_under_another_id(world):
    world.configure(
        'mode = "full-access"\n[plugins]\nchange-cards = { enabled = false }\n'
        'my-cards = { use = "dsh_plugins.changes.cards" }\n'
    )
    editor, session = world.open()
    world.turn(editor, session, call("bash", command="echo x > made.txt"))
    assert len(world.log(session, "tool/changes")) == 1


def test_a_subagent_does_not_start_if_its_limits_cannot_be_passed_on(world):
    source = "from dsh_acp.seams.subagents import ChildOpened\n"
    world.plugin("limits", source + "def apply(ctx): ctx.on(ChildOpened)(lambda _: 1 / 0)")
    [result] = world.turn(*world.open(), call("subagent", description="Look", prompt="Look"))
    assert "`limits` could not answer `ChildOpened`" in result
