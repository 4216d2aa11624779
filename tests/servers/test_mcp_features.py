"""Prompts, questions, roots, odd schemas and many tools."""

import json
import sys
from pathlib import Path

import pytest

from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.messages import Text
from dsh_plugins.llm.wires.schemas import fitted
from dsh_plugins.servers.mcp.refusals import blamed
from harness import Editor, call, say, wait_for
from harness.model import Reply

TEXT = {"type": "string"}


class WithForms(Editor):
    filled = None

    def _serve(self, method, params):
        if method == "elicitation/create":
            return {"result": self.filled}
        return super()._serve(method, params)


def open_desk(world, extra_tools=0, older=False, **capabilities):
    arguments = [str(Path(__file__).with_name("mcp_talkative.py")), str(extra_tools)]
    if older:
        arguments.insert(0, str(Path(__file__).with_name("as_older_server.py")))
    editor = world.start(kind=WithForms)
    editor.initialize(**capabilities)
    desk = {"name": "desk", "command": sys.executable, "args": arguments, "env": []}
    session = editor.new_session(mcpServers=[desk])
    assert wait_for(lambda: "mcp__desk__review" in str(editor.received), 60)
    return editor, session


def test_a_prompt_is_a_command(world, told):
    editor, session = open_desk(world)
    editor.prompt(session, "/mcp__desk__review")
    assert "Type `/mcp__desk__review <file> [focus]`" in editor.text()
    world.turn(editor, session, prompt='/mcp__desk__review "my file.py" dead code')
    assert told().endswith("Review my file.py for dead code.")


def test_a_question_is_the_editors_form(world):
    editor, session = open_desk(world, elicitation={"form": {}})
    editor.filled = {"action": "accept", "content": {"name": "Ann"}}
    assert world.turn(editor, session, call("mcp__desk__label")) == ["Ann"]
    assert "`desk` asks: `Who is it for?`" in editor.calls("elicitation/create")[0]["message"]
    editor.filled = {"action": "decline"}
    assert world.turn(editor, session, call("mcp__desk__label")) == ["decline"]


def test_without_forms_choices_are_buttons_and_text_is_named(world):
    editor, session = open_desk(world)
    editor.answer = lambda asked: "option_2" if "option_2" in str(asked) else "allow_once"
    order, label = world.turn(editor, session, call("mcp__desk__order"), call("mcp__desk__label"))
    assert order == "size='large' wrapped=False"
    assert label == "cancel" and "`name` has to be typed" in editor.text()


def test_an_older_server_asks_by_requests_of_its_own(world):
    world.env["BROWSER"] = "true"
    editor, session = open_desk(world, older=True, elicitation={"form": {}})
    editor.filled = {"action": "accept", "content": {"name": "Ann"}}
    calls = (call(f"mcp__desk__{tool}") for tool in ("label", "where", "pay"))
    assert world.turn(editor, session, *calls) == ["Ann", world.workspace.as_uri(), "accept"]
    assert "http://127.0.0.1:1/pay" in str(editor.questions()[-1])


def test_a_page_that_must_be_opened_first_reaches_the_user_and_the_call_is_made_again(world):
    world.env["BROWSER"] = "true"
    editor, session = open_desk(world, older=True)
    assert world.turn(editor, session, call("mcp__desk__connect")) == ["Connected."]
    assert "http://127.0.0.1:1/connect" in str(editor.questions()[1])


def test_roots_and_structured_results_arrive(world):
    editor, session = open_desk(world)
    where, found = world.turn(editor, session, call("mcp__desk__where"), call("mcp__desk__find"))
    assert where == world.workspace.as_uri()
    assert found == 'Found 1 result.\n{"id":7,"title":"Clay"}'


def test_a_tool_that_the_provider_refuses_is_named_and_left_out(world):
    editor, session = open_desk(world)

    def refuse(request):
        position = request.tool_names.index("mcp__desk__order")
        return Reply(status=400, error=f"tools.{position}.custom.input_schema: it is invalid")

    world.model.script(refuse, say("Done."))
    assert editor.prompt(session, "Go") == "end_turn"
    offered = world.model.requests[-1].tool_names
    assert "mcp__desk__order" not in offered and "mcp__desk__label" in offered
    assert "`mcp__desk__order` is left out" in editor.text()
    assert len(world.log(session, "prefix/reset")) == 1


def test_the_user_is_told_of_tools_beyond_the_limit(world):
    editor, session = open_desk(world, 510)
    world.turn(editor, session)
    assert "has 500 tools. It offers more, which are left out." in editor.text()


def test_300_tools_are_an_index_and_rules_and_hooks_see_the_real_tool(world):
    name = "mcp__desk__get_account_report_217"
    hook = {"matcher": name, "hooks": [{"command": "cat >> seen"}]}
    world.write(world.home / "hooks.json", json.dumps({"PreToolUse": [hook]}))
    world.configure('[permissions]\ndeny.effects = ["*report_3"]')
    editor, session = open_desk(world, 300)
    found, report, denied = world.turn(
        editor,
        session,
        call("mcp_search", query="get_account_report_217"),
        call("mcp_call", name=name, arguments={"account": "Ann", "year": "1999"}),
        call("mcp_call", name="get_account_report_3", arguments='{"account": "Ann"}'),
    )
    first = world.model.requests[0]
    assert first.prompt_bytes < 30_000 and "get_account_report_299" in first.text
    assert json.loads(found)["parameters"]["required"] == ["account"]
    assert report == "Ann in 1999" and "deny rule" in denied
    assert name in str(editor.questions())
    assert json.loads((world.workspace / "seen").read_text())["tool_name"] == name
    assert not world.log(session, "prefix/reset")


@pytest.mark.parametrize("key", ["oneOf", "anyOf"])
def test_alternatives_become_one_object(key):
    by_id = {"properties": {"id": TEXT, "kind": {"const": "a"}}, "required": ["kind", "id"]}
    by_url = {"properties": {"url": TEXT, "kind": {"const": "b"}}, "required": ["kind", "url"]}
    assert fitted({key: [by_id, by_url]}) == {
        "description": "Give (kind, id) or (kind, url).",
        "type": "object",
        "properties": {
            "id": TEXT,
            "url": TEXT,
            "kind": {"anyOf": [{"const": "a"}, {"const": "b"}]},
        },
        "required": ["kind"],
    }


def test_all_of_is_merged_through_references_even_in_a_circle():
    base = {"properties": {"a": TEXT}, "required": ["a"], "allOf": [{"$ref": "#/$defs/base"}]}
    parts = [{"$ref": "#/$defs/base"}, {"properties": {"b": TEXT}, "required": ["b"]}]
    schema = fitted({"allOf": parts, "$defs": {"base": base}})
    assert schema["properties"] == {"a": TEXT, "b": TEXT} and schema["required"] == ["a", "b"]


def test_an_array_gets_items_and_a_default_stays_as_it_is():
    tags = {"type": "array", "default": {"type": "array"}}
    assert fitted({"properties": {"tags": tags}})["properties"]["tags"] == tags | {"items": {}}


@pytest.mark.parametrize(
    ("words", "tool"),
    [
        ("tools.1.custom.input_schema: input_schema does not support oneOf", "mcp__a__b"),
        ("Invalid schema for function 'mcp__a__b': array schema missing items", "mcp__a__b"),
        ("GenerateContentRequest.tools[0].function_declarations[1].parameters", "mcp__a__b"),
        ("messages.3: the call of mcp__a__b has no result", None),
    ],
)
def test_which_tool_an_error_blames(words, tool):
    assert blamed(ModelError(words, status=400), ["read", "mcp__a__b"]) == tool


@pytest.mark.parametrize(
    ("data", "texts", "repeated"),
    [
        ({"a": 1, "b": 2}, ['{\n "b": 2, "a": 1}'], True),
        ({"result": [1, 2]}, ["1", "2"], True),
        ({"result": []}, [], False),
        ({"a": 1}, ["Found it."], False),
    ],
)
def test_structured_content_is_not_sent_twice(data, texts, repeated):
    from dsh_plugins.servers.mcp.client import is_repeated

    assert is_repeated(data, [Text(text) for text in texts]) == repeated
