"""Windows, prices and abilities, and finding a model among hundreds."""

import json

import msgspec
import pytest

from dsh_acp.seams.providers import Traits
from dsh_plugins.llm.providers.built_in import PROVIDERS
from harness import wait_for
from harness.world import KEY


def looked_up(url, model):
    from dsh_plugins.llm.providers.lookup import traits

    return msgspec.convert(traits(url, model), Traits)


def point_at_the_model(world, provider):
    name = provider.upper()
    world.env |= {f"{name}_API_KEY": KEY, f"{name}_BASE_URL": world.model.url}


def picker(answer):
    [models] = [option for option in answer["configOptions"] if option["id"] == "model"]
    return [choice["value"] for choice in models["options"]]


def test_every_default_model_has_a_window_and_a_price():
    unknown = []
    for provider in PROVIDERS.values():
        for model in provider.models or ():
            found = looked_up(provider.base_url, model)
            own = (provider.per_model or {}).get(model, Traits())
            if not ((found.context_window or own.context_window) and (found.price or own.price)):
                unknown.append(model)
    assert unknown == ["openrouter/auto"]  # whose server gives both


def test_a_long_request_costs_what_the_data_set_says():
    import genai_prices

    price = looked_up("https://api.openai.com/v1", "gpt-6.2-sol").price
    for tokens in (200_000, 272_000, 272_001, 900_000):
        usage = genai_prices.Usage(input_tokens=tokens, cache_read_tokens=1000, output_tokens=500)
        theirs = genai_prices.calc_price(usage, "gpt-6.2-sol", provider_id="openai").total_price
        assert price.of(tokens, 1000, 0, 500) == pytest.approx(float(theirs))


def test_gemini_has_a_meter_and_a_cost_from_its_first_reply(world):
    point_at_the_model(world, "gemini")
    editor, session = world.open("--model", "gemini/gemini-flash-latest")
    world.turn(editor, session)
    [meter] = editor.updates("usage_update")
    assert meter["size"] >= 1_000_000 and meter["cost"]["amount"] > 0


def test_the_users_config_wins(world):
    point_at_the_model(world, "gemini")
    world.configure('[providers.gemini.per_model."gemini-flash-*"]\ncontext_window = 77_000')
    editor, session = world.open("--model", "gemini/gemini-flash-latest")
    world.turn(editor, session)
    assert editor.updates("usage_update")[0]["size"] == 77_000


def test_an_older_table_keeps_its_meaning_beside_a_new_built_in_name(world):
    world.configure(f'model = "minimax/mine"\n[providers.minimax]\nbase_url = "{world.model.url}"')
    world.turn(*world.open())
    assert world.model.requests[0].path == "/v1/chat/completions"


@pytest.fixture
def many(world):
    del world.env["DEEPSEEK_API_KEY"]
    point_at_the_model(world, "openrouter")
    world.model.models = [{"id": f"maker/model-{n}", "context_length": 50_000} for n in range(300)]
    return world.open("--model", "openrouter/openrouter/auto")


def test_the_picker_stays_short_and_keeps_recent_models(world, many):
    editor, session = many
    editor.prompt(session, "/model MODEL-123")
    world.turn(editor, session)
    assert world.model.requests[-1].body["model"] == "maker/model-123"
    assert editor.updates("usage_update")[-1]["size"] == 50_000
    assert len(picker(editor.updates("config_option_update")[-1])) == 2
    fresh = editor.request("session/new", cwd=str(world.workspace), mcpServers=[])
    assert "openrouter/maker/model-123" in picker(fresh)


def test_a_search_with_many_answers_lists_some_and_switches_to_none(world, many):
    editor, session = many
    editor.prompt(session, "/model maker 1")
    assert "138 models match" in editor.text() and "and 118 more" in editor.text()
    editor.prompt(session, "/model nothing-like-it")
    assert "No model matches" in editor.text()
    assert "maker" not in json.dumps(world.log(session, "option/set"))


def test_a_server_with_hundreds_of_models_does_not_fill_the_picker(world):
    world.model.models = [{"id": f"model-{n}"} for n in range(300)]
    world.configure(f'[providers.gateway]\nbase_url = "{world.model.url}"')
    editor, _ = world.open()
    assert wait_for(lambda: editor.updates("config_option_update"))
    assert len(picker(editor.updates("config_option_update")[-1])) == 14
