"""A skill's or a command's text, with its arguments and the output of its commands filled in."""

import re
import shlex
from collections.abc import Callable

from dsh_acp.kernel import Context, Failure
from dsh_acp.seams.data import encode
from dsh_acp.seams.messages import ToolCall, new_call_id
from dsh_acp.seams.secrets import redact
from dsh_acp.seams.session import Session
from dsh_acp.seams.setup_files import skipped
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_plugins.project.skills.shelves import Skill

_BLOCK_OR_COMMAND = re.compile(
    r"^[ \t]*(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<block>.*?)(?:^[ \t]*(?P=fence)`*[ \t]*$|\Z)"
    r"|(?<!\S)!`(?P<command>[^`\n]+)`",
    re.DOTALL | re.MULTILINE,
)
_ARGUMENT = re.compile(r"\$ARGUMENTS(?:\[(\d{1,2})\])?|\$([1-9])(?![.,]?\d)")


async def expand(ctx: Context, skill: Skill, arguments: str, call_id: str | None = None) -> str:
    try:
        text = (await skill.text()).replace("${CLAUDE_SKILL_DIR}", str(skill.path.parent))
    except (Failure, OSError) as error:
        raise Failure(skipped(ctx[Session].label(skill.path), error)) from None
    pieces = _split(text)
    pieces[::2] = [_fill(prose, arguments, " ".join, arguments) for prose in pieces[::2]]
    quoted = shlex.join(_words(arguments))
    if lines := [_fill(line, arguments, shlex.join, quoted) for line in pieces[1::2]]:
        pieces[1::2] = await _outputs(ctx, skill, lines, call_id)
    if skill.path.name.lower() == "skill.md":
        pieces.insert(0, f"The skill {skill.name}, whose files are in {skill.path.parent}:\n\n")
    if arguments and not _ARGUMENT.search(text):
        pieces.append(f"\n\nARGUMENTS: {arguments}")
    return redact("".join(pieces))


def _split(text: str) -> list[str]:
    """Prose, command, prose, …. A command inside a code block is only an example."""
    pieces, done = [], 0
    for match in _BLOCK_OR_COMMAND.finditer(text):
        if match["command"] or match["info"].strip() == "!":
            pieces += [text[done : match.start()], match["command"] or match["block"].strip()]
            done = match.end()
    return [*pieces, text[done:]]


def _fill(text: str, arguments: str, join: Callable[[list[str]], str], whole: str) -> str:
    words = _words(arguments)

    def value(match: re.Match[str]) -> str:
        if match[0] == "$ARGUMENTS":
            return whole
        index = int(match[1]) if match[1] else int(match[2]) - 1
        return join([words[index]]) if index < len(words) else match[0]

    return _ARGUMENT.sub(value, text)


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe
        return arguments.split()


async def _outputs(ctx: Context, skill: Skill, lines: list[str], parent: str | None) -> list[str]:
    """Each command is a `bash` call like any other, with the same policy and sandbox."""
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
        result = await tools.perform(Call(call_id, "command_file", {}), "other", intent)
        if result.failed:
            raise Failure(result.text)
    return outputs
