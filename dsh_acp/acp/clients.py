"""What differs between clients. Nothing else in the program asks which editor it is talking to."""

from typing import Any

from msgspec import Struct, structs


class Traits(Struct, frozen=True):
    # What a client says of itself.
    files: bool = False
    """Reads and writes files for us."""
    terminal: bool = False
    """Shows a command's output live, in a terminal that we feed."""
    forms: bool = False
    """Shows a form of questions."""
    subagents: bool = False
    """Shows a subagent as a session of its own."""
    notices: bool = False
    """Shows the program's own words apart from the answer."""
    compaction: bool = False
    """Shows a compaction, with its summary."""
    login_by_arguments: bool = False
    """Signs in by running our own command again, in a terminal, with more arguments."""
    login_by_command: bool = False
    """Signs in by running a whole command that we give: the older form of the above."""

    # What is known of it.
    first_line: int = 1
    """The number of a file's first line, in a location."""
    damages_files: bool = False
    """Adds or drops a last newline, changes line endings, or discards unsaved text."""
    names_options: bool = True
    """Labels a permission option with its name, and not by its kind."""
    shows_output: bool = True
    """Shows all of a command's output on its card, without being asked."""
    appends_content: bool = False
    """Adds the content of an update to a card, where others replace what was there."""
    appends_links: bool = False
    """Sends links to files after the typed text, where others send mentions inside it."""
    diffs_apart: bool = False
    """Needs a command's diffs on cards of their own. Zed draws nothing beside a terminal, and the
    Neovim plugins take a card with a diff for an edit of that file."""


# By the first word of `clientInfo.name`. Avante sends none, and by default nor does CodeCompanion.
KNOWN = {
    "zed": Traits(first_line=0, diffs_apart=True),
    "codecompanion": Traits(
        damages_files=True, names_options=False, shows_output=False, diffs_apart=True
    ),
    "avante": Traits(damages_files=True, names_options=False, diffs_apart=True),
    "": Traits(damages_files=True, names_options=False, shows_output=False, diffs_apart=True),
    "dsh-acp": Traits(shows_output=False),  # the terminal, which keeps only the last lines
    "agentic": Traits(appends_content=True, appends_links=True, diffs_apart=True),
}


def traits_of(info: Any, capabilities: Any) -> Traits:
    def offers(*keys: str) -> bool:
        return _at(capabilities, *keys) not in (None, False)

    name = str(_at(info, "name") or "").lower().replace(".", " ").partition(" ")[0]
    return structs.replace(
        KNOWN.get(name, Traits()),
        files=offers("fs", "readTextFile") and offers("fs", "writeTextFile"),
        terminal=offers("_meta", "terminal_output"),
        forms=offers("elicitation", "form"),
        subagents=offers("subagents"),
        notices=offers("session", "notices"),
        compaction=offers("session", "compaction"),
        login_by_arguments=offers("auth", "terminal"),
        login_by_command=offers("_meta", "terminal-auth"),
    )


def _at(value: Any, *keys: str) -> Any:
    """A nested field. Lua clients send an empty object as `[]`, so any level may be a list."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
