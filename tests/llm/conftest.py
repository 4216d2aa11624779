import base64
import io

import pytest
from PIL import Image

from harness.strict import StrictModel
from harness.world import KEY


@pytest.fixture
def strict(world):
    """Points every hosted provider at one strict server, which must refuse nothing."""
    model = world.model = world.enter_context(StrictModel())
    world.callback(model.shutdown)
    for name in ("DEEPSEEK", "ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER"):
        world.env |= {f"{name}_API_KEY": KEY, f"{name}_BASE_URL": model.url}
    world.configure("[plugins.retry]\nfirst_delay = 0.001")
    for name in ("anthropic", "openai", "gemini", "openrouter"):  # which spares them a look-up
        price = "price = { input = 1, cached = 1, output = 1 }"
        world.configure(f"[plugins.models.providers.{name}]\ncontext_window = 1_000_000\n{price}")
    world.write("a.txt", "alpha\n")
    yield model
    assert model.refusals == []


@pytest.fixture
def show():
    """Sends a prompt with a picture."""
    Image.new("RGB", (8, 8), "red").save(png := io.BytesIO(), "PNG")
    data = base64.b64encode(png.getvalue()).decode()
    prompt = [
        {"type": "image", "mimeType": "image/png", "data": data},
        {"type": "text", "text": "Look"},
    ]
    return lambda editor, id: editor.request("session/prompt", sessionId=id, prompt=prompt)
