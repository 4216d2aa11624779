"""A short run of the chat, the Trajectory and an export in Firefox."""

import pytest

from harness import call, say
from harness.firefox import firefox
from harness.web import Served

pytestmark = pytest.mark.interop


def test_the_chat_the_trajectory_and_an_export(world):
    world.model.script(call("bash", command="touch made; echo ready"), say("It is **done**."))
    browser = world.enter_context(firefox(world.root / "firefox"))

    def find(selector):
        return browser.find_element("css selector", selector)

    def inspect_the_last_step():
        browser.find_element("xpath", "//*[@role='treeitem']//*[text()='Step 2']").click()
        assert find(".inspector .markdown strong").text == "done"
        assert find(".verdict .status").text == "Matches the logged hash"

    browser.navigate(Served(world).link)
    find("textarea").send_keys("Make it\ue007")  # WebDriver's Enter
    find(".question .primary[aria-disabled=false]").click()
    assert find(".reply strong").text == "done"
    assert find(".terminal").text == "ready"
    assert (world.workspace / "made").exists()

    find(".tabs a:last-child").click()
    inspect_the_last_step()

    session, file = browser.get_url().split("/")[-2], world.root / "export.html"
    world.run("sessions", "export", session, "-o", file)
    browser.navigate(file.as_uri())
    inspect_the_last_step()
