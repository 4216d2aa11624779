"""What the ACP registry's CONTRIBUTING.md requires of an entry."""

import json
from pathlib import Path
from xml.etree import ElementTree

ENTRY = Path(__file__).parents[2] / "editor-configs/registry"


def test_the_entry_has_every_required_field():
    entry = json.loads((ENTRY / "agent.json").read_text())
    assert entry.keys() >= {"id", "name", "version", "description", "license_url", "distribution"}


def test_the_icon_is_16_pixels_square_and_takes_the_themes_colour():
    icon = ElementTree.parse(ENTRY / "icon.svg").getroot()
    assert (icon.get("width"), icon.get("height")) == ("16", "16")
    colours = {part.get(name, "none") for part in icon.iter() for name in ("fill", "stroke")}
    assert colours == {"currentColor", "none"}
