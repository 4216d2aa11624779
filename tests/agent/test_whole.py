"""The standard preset as a whole."""

ROWS = {
    "skills": "skill",
    "memory": "memory",
    "web-fetch": "web_fetch",
    "web-search": "web_search",
}


def test_with_every_tool_on_offer_the_request_is_small_and_each_row_can_be_off(world):
    world.write("AGENTS.md", "Be kind.")
    world.write(".claude/skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\nRead it.")
    world.configure(f'[plugins.searxng]\nurl = "{world.model.url}"')
    world.configure('[lsp.python]\ncommand = ["jedi-language-server"]\nextensions = [".py"]')
    del world.env["DSH_ACP_LSP"]
    editor, session = world.open(elicitation={"form": {}})
    world.turn(editor, session)
    [request] = world.model.requests
    optional = {*ROWS.values(), "lsp", "ask_user_question", "subagent", "workflow"}
    assert optional <= set(request.tool_names)
    assert request.prompt_bytes < 12_000

    for row in (*ROWS, "instructions", "hooks", "mcp"):
        world.configure(f"[plugins.{row}]\nenabled = false")
    world.turn(editor, editor.new_session())
    smaller = world.model.requests[-1]
    assert set(request.tool_names) - set(smaller.tool_names) == set(ROWS.values())
    assert "Be kind" not in smaller.text and "Plugin" not in editor.text()
