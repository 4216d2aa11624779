"""A skill's or a command's text, with its arguments and the output of its commands filled in."""

import re
import shlex
from collections.abc import Sequence

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import frontmatter
from dsh_acp.lib.setup_files import skipped
from dsh_acp.seams.data import encode
from dsh_acp.seams.messages import ToolCall, new_call_id
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.project.skills.discovery import Skill
from dsh_plugins.project.skills.terms import apply_terms

_BLOCK_OR_COMMAND = re.compile(
    r"^[ \t]*(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<block>.*?)(?:^[ \t]*(?P=fence)`*[ \t]*$|\Z)"
    r"|(?<!\S)!`(?P<command>[^`\n]+)`",
    re.DOTALL | re.MULTILINE,
)
_ARGUMENT = re.compile(
    r"\$ARGUMENTS(?:\[(?P<index>\d{1,2})\])?|(?<!\\)\$(?:(?P<digit>\d)(?![.,]?\d)|(?P<name>\w+))"
)


class Arguments:
    """What the user typed after a command, as one file's placeholders mean it."""

    def __init__(self, typed: str, text: str, names: Sequence[str] = ()) -> None:
        self._typed, self._words, self._names = typed, _words(typed), list(names)
        found = list(_ARGUMENT.finditer(text))
        self.are_used = any(not match["name"] or match["name"] in names for match in found)
        # Older files count from `$1`. A `$0` in a code block is likely the shell's or awk's.
        prose = _BLOCK_OR_COMMAND.sub(lambda match: match["command"] or "", text)
        has_zero = any(match["digit"] == "0" for match in _ARGUMENT.finditer(prose))
        has_one = any(match["digit"] == "1" for match in _ARGUMENT.finditer(prose))
        is_new = has_zero or names or (not has_one and any(m["digit"] == "0" for m in found))
        self._first = 0 if is_new else 1

    def fill(self, text: str, *, for_shell: bool = False) -> str:
        join = shlex.join if for_shell else " ".join

        def value(match: re.Match[str]) -> str:
            if match[0] == "$ARGUMENTS":
                return join(self._words) if for_shell else self._typed
            if match["name"]:
                if match["name"] not in self._names:
                    return match[0]
                index = self._names.index(match["name"])
                return join(self._words[index : index + 1])
            index = int(match["index"]) if match["index"] else int(match["digit"]) - self._first
            return join([self._words[index]]) if 0 <= index < len(self._words) else match[0]

        return _ARGUMENT.sub(value, text)


async def expand(ctx: Context, skill: Skill, typed: str, call_id: str | None = None) -> str:
    session = ctx[Session]
    try:
        fields, text = await skill.read()
    except (Failure, OSError) as error:
        raise Failure(skipped(session.label(skill.path), error)) from None
    places = {
        "${CLAUDE_SKILL_DIR}": str(skill.path.parent),
        "${CLAUDE_PROJECT_DIR}": str(session.cwd),
        "${CLAUDE_SESSION_ID}": session.id,
    }
    for placeholder, value in places.items():
        text = text.replace(placeholder, value)
    await apply_terms(ctx, skill, fields, places)
    arguments = Arguments(typed, text, frontmatter.listed(fields.get("arguments")))
    pieces = _split(text)
    pieces[::2] = [arguments.fill(prose) for prose in pieces[::2]]
    lines = [arguments.fill(line, for_shell=True) for line in pieces[1::2]]
    if lines:
        pieces[1::2] = await _outputs(ctx, skill, lines, call_id)
    if skill.path.name.lower() == "skill.md":
        pieces.insert(0, f"The skill {skill.name}, whose files are in {skill.path.parent}:\n\n")
    if typed and not arguments.are_used:
        pieces.append(f"\n\nARGUMENTS: {typed}")
    return "".join(pieces)


def _split(text: str) -> list[str]:
    """Prose, command, prose, …. A command inside a code block is only an example."""
    pieces, done = [], 0
    for match in _BLOCK_OR_COMMAND.finditer(text):
        if match["command"] or match["info"].strip() == "!":
            pieces += [text[done : match.start()], match["command"] or match["block"].strip()]
            done = match.end()
    return [*pieces, text[done:]]


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe
        return arguments.split()


async def _outputs(ctx: Context, skill: Skill, lines: list[str], parent: str | None) -> list[str]:
    """Run a skill's commands as ordinary `bash` calls, under the same policy and sandbox."""
    tools, call_id = ctx[Tools], parent or new_call_id()
    outputs: list[str] = []

    async def run() -> str:
        for line in lines:
            call = ToolCall(new_call_id(), "bash", encode({"command": line}).decode())
            outputs.append((await tools.batch().call(call, call_id)).text)
        return "Done."

    if parent:
        await run()
    else:
        intent = Intent(f"Run the commands of /{skill.name}", run)
        result = await tools.perform(
            Call(call_id, "command_file", {}, by_user=True), "other", intent
        )
        if result.failed:
            raise Failure(result.text)
    return outputs
