"""The trees that the page draws Markdown from."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_plugins.web.page.markdown import MAX_CHARACTERS, tree

HARMLESS = "p pre code em strong s ul ol li input blockquote hr br a span h3 h4 h5 h6"
TABLES = "table thead tbody tr th td"
MARKS = [*"*_`~[]()|>#-\\ \n\n/.", "**", "1. ", "- ", "  ", "<i>", "字", "字", "&lt;"]


def text_in(nodes):
    return "".join(node if isinstance(node, str) else text_in(node[2:]) for node in nodes)


def elements_in(nodes):
    for node in nodes:
        if isinstance(node, list):
            yield node
            yield from elements_in(node[2:])


def attributes_of(tag, text):
    return [attributes for name, attributes, *_ in elements_in(tree(text)) if name == tag]


@pytest.mark.parametrize(
    "text", ["src/*.py and tests/*.py", "*.py or *.js", "a/**/b, **/*.py", "__init__.py", "a.py"]
)
def test_paths_stay_as_they_are(text):
    assert tree(text) == [["p", {}, text]]


def test_emphasis_still_works_around_a_path():
    assert tree("**src/** *a*") == [["p", {}, ["strong", {}, "src/"], " ", ["em", {}, "a"]]]


@pytest.mark.parametrize(
    "text",
    ["```\nif a:\n    b\n```", "    if a:\n        b", "1. ```py\n   if a:\n       b\n   ```"],
)
def test_code_keeps_its_indentation(text):
    assert text_in(tree(text)).rstrip() == "if a:\n    b"


def test_a_diff_is_coloured():
    colours = [span["class"] for span in attributes_of("span", "```diff\n-a\n+b\n```")]
    assert colours == ["deleted", "inserted"]


def test_a_task_list_has_boxes():
    assert [box["checked"] for box in attributes_of("input", "- [x] a\n- [ ] b")] == [True, False]


def test_only_the_web_is_linked_to():
    text = "[a](src/a.py) [b](javascript:x) [c](//host) ![d](http://127.0.0.1/d) <mailto:e@f>"
    assert [link["href"] for link in attributes_of("a", text)] == ["http://127.0.0.1/d"]
    assert text_in(tree("[a](src/a.py)")) == "a"


@pytest.mark.parametrize("text", ["> " * 500 + "a", "- " * 500 + "a", "*a" * MAX_CHARACTERS])
def test_text_past_a_limit_is_shown_as_written(text):
    assert tree(text) == [["pre", {}, text]]


@given(st.lists(st.sampled_from(MARKS), max_size=60).map("".join))
def test_any_text_makes_only_harmless_elements(text):
    assert {tag for tag, *_ in elements_in(tree(text))} <= {*HARMLESS.split(), *TABLES.split()}


@given(st.lists(st.sampled_from([m for m in MARKS if m not in "`~[|"]), max_size=60).map("".join))
def test_prose_keeps_its_words(text):
    assert text_in(tree(text)).count("字") == text.count("字")
