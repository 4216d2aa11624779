"""Which model a subagent gets."""

from harness import call, say


def models_used(world, **arguments):
    editor, session = world.open()
    task = call("subagent", description="Look", prompt="Look", **arguments)
    world.model.script(task, say("Found."), say("Done."))
    assert editor.prompt(session, "Go") == "end_turn"
    return editor, session, [request.body["model"] for request in world.model.requests]


def agent_file(world, model):
    world.write(".claude/agents/scout.md", f"---\ndescription: Scouts\nmodel: {model}\n---\nScout.")


def test_an_agent_file_names_its_model_by_a_word(world, strict):
    world.env["DSH_ACP_MODEL"] = "anthropic/claude-opus-5-5"
    agent_file(world, "Haiku")
    *_, used = models_used(world, agent="scout")
    assert used == ["claude-opus-5-5", "claude-haiku-5-5", "claude-opus-5-5"]


def test_a_word_leads_to_no_other_provider(world, strict):
    agent_file(world, "sonnet")
    _, session, used = models_used(world, agent="scout")
    assert set(used) == {"deepseek-flash"}
    assert "offers no such model" in str(world.log(session, "tool/output"))


def test_the_users_config_wins_over_the_call(world, strict):
    world.configure('[plugins.subagents]\nmodels.explore = "openai/gpt-6-luna"')
    *_, used = models_used(world, agent="explore", model="pro")
    assert used[1] == "gpt-6-luna"


def test_a_follow_up_keeps_the_model_that_the_call_named(world, strict):
    editor, session, _ = models_used(world, model="deepseek/deepseek-v4-pro")
    strict.script(call("subagent", description="More", prompt="More", resume=1), say("More."))
    editor.prompt(session, "Go on")
    assert strict.requests[-2].body["model"] == "deepseek-v4-pro"
