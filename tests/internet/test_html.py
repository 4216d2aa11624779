"""Turning a page into Markdown."""

import sys

import pytest

from dsh_plugins.internet.fetch.html import to_markdown


def converted(html, check_stop=lambda: None):
    return to_markdown(html.encode(), None, "http://127.0.0.1/", check_stop).strip()


def test_each_numbered_list_counts_from_its_own_start():
    html = "<ol start=9><li>a<ol><li>x</li><li>y</li></ol></li><li></li><li>c</li></ol>"
    assert converted(html) == "9. a\n   1. x\n   2. y\n11. c"


@pytest.mark.parametrize(
    ("outer", "item"),
    [("ol", "<li>a</li>"), ("ul", "<li>a</li>"), ("table", "<tr><td>a</td></tr>")],
)
def test_ten_times_the_items_take_ten_times_the_calls(outer, item):
    def calls(count):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            converted(f"<{outer}>{item * count}</{outer}>")
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(1000) < 11 * calls(100)


@pytest.mark.parametrize("stop_at", [50, 150])
def test_stop_ends_both_the_parsing_and_the_conversion(stop_at):
    checks = []

    def check_stop():
        checks.append(None)
        if len(checks) == stop_at:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        converted("<p>a</p>" * 100, check_stop)
