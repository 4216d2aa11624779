"""The providers and models known by name, as of December 2026. docs/models.md has the sources."""

from dsh_plugins.llm.providers.config import Price, Provider, Traits

_DEEP = ("low", "medium", "high", "xhigh", "max")
_PEAK = (1, 2, 3, 6, 7, 8, 9)

PROVIDERS = {
    "deepseek": Provider(
        base_url="https://api.deepseek.com",
        dialect="deepseek",
        needs_key=True,
        efforts=("off", "low", "high", "max"),
        models=("deepseek-flash", "deepseek-v4-pro"),
    ),
    "anthropic": Provider(
        base_url="https://api.anthropic.com",
        api="messages",
        needs_key=True,
        images=True,
        models=("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"),
    ),
    "openai": Provider(
        base_url="https://api.openai.com/v1",
        api="responses",
        needs_key=True,
        images=True,
        models=("gpt-6.2-sol", "gpt-6-luna"),
    ),
    "gemini": Provider(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        dialect="gemini",
        needs_key=True,
        images=True,
        models=("gemini-flash-latest", "gemini-pro-latest"),
    ),
    "openrouter": Provider(
        base_url="https://openrouter.ai/api/v1",
        dialect="openrouter",
        needs_key=True,
        images=True,
        models=("openrouter/auto",),
    ),
    "ollama": Provider(base_url="http://127.0.0.1:11434/v1", dialect="ollama"),
    "lmstudio": Provider(base_url="http://127.0.0.1:1234/v1"),
    "llamacpp": Provider(base_url="http://127.0.0.1:8080/v1"),
    "vllm": Provider(base_url="http://127.0.0.1:8000/v1"),
}

MODELS = {
    "deepseek/deepseek-flash": Traits(
        1_000_000, 384_000, images=True, price=Price(0.15, 0.003, 0.6, peak_hours=_PEAK)
    ),
    "deepseek/deepseek-v4-pro": Traits(
        1_000_000, 384_000, price=Price(0.66, 0.022, 1.98, peak_hours=_PEAK)
    ),
    "anthropic/claude-sonnet-5-5": Traits(1_000_000, 128_000, price=Price(2, 0.2, 10, 2.5)),
    "anthropic/claude-opus-5-5": Traits(1_000_000, 128_000, price=Price(4, 0.2, 20, 5)),
    "anthropic/claude-haiku-5-5": Traits(1_000_000, 128_000),
    "openai/gpt-6.2-sol": Traits(
        922_000, 128_000, efforts=_DEEP, price=Price(2, 0.1, 10, 2.5, long_context=272_000)
    ),
    "openai/gpt-6-luna": Traits(922_000, 128_000, efforts=_DEEP),
}
