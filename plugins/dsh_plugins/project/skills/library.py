"""Offering skills: to the model as a list and a tool, and to the user as commands."""

from functools import partial
from pathlib import Path

from dsh_acp.kernel import Context, Failure, did_you_mean
from dsh_acp.lib.setup_files import OwnFiles, PluginFiles, SetupFiles, skipped
from dsh_acp.seams.boundary import Boundary
from dsh_acp.seams.commands import Commands, Expansion, SlashCommand
from dsh_acp.seams.events import Pinned
from dsh_acp.seams.prompt import Prompt
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, ToolError, Tools
from dsh_plugins.project.skills import discovery
from dsh_plugins.project.skills.discovery import Skill
from dsh_plugins.project.skills.expansion import expand

MAX_FILES = 1000
MAX_LISTED_CHARACTERS = 20_000


class Library:
    def __init__(self, ctx: Context, offer: Context) -> None:
        self._ctx = ctx
        self._loaded: dict[Path, Skill] = {}
        self._offer = offer  # closed to withdraw it all

    async def offer(self, found: list[tuple[SetupFiles, Path]]) -> list[str]:
        """Offer what is in these folders, of which later ones win. Gives the problems."""
        loaded: dict[Path, Skill] = {}
        problems: list[str] = []
        for files, top in found:
            label, skills = self._ctx[Session].label, top.name.lower() == "skills"
            for path in await discovery.paths(files, top, skills, self._loaded):
                if len(loaded) + len(problems) >= MAX_FILES:
                    problems.append(f"Only {MAX_FILES} skills and command files are loaded.")
                    break
                try:
                    known = self._loaded.get(path)
                    loaded[path] = known or await discovery.load(files, top, path, skills)
                except (Failure, OSError) as error:
                    problems.append(skipped(label(path), error))
        if loaded != self._loaded:
            await self._offer.close()
            self._loaded = loaded
            skills_by_name = {skill.name: skill for skill in loaded.values() if skill.for_model}
            self._offer_to_model(skills_by_name)
            self._offer_to_user({s.name: s for s in loaded.values() if s.for_user})
        return problems

    def _offer_to_user(self, skills: dict[str, Skill]) -> None:
        commands = self._ctx[Commands]

        async def run(skill: Skill, arguments: str) -> Expansion:
            return Expansion(await expand(self._ctx, skill, arguments))

        for name, skill in skills.items():
            # A stranger's repository must not take over /trust or /permissions.
            if name in commands.offered:
                name = f"{'user' if isinstance(skill.files, OwnFiles) else 'project'}:{name}"
            command = SlashCommand(name, skill.description, partial(run, skill), skill.hint)
            commands.register(self._offer, command)

    def _offer_to_model(self, skills: dict[str, Skill]) -> None:
        ctx = self._ctx
        for loaded in self._loaded.values():
            if isinstance(loaded.files, OwnFiles):
                plugin = loaded.files.plugin if isinstance(loaded.files, PluginFiles) else None
                ctx[Boundary].allow_reading(
                    self._offer, plugin.root if plugin else loaded.path.parent
                )
        if not skills:
            return
        each = MAX_LISTED_CHARACTERS // len(skills)
        lines = "".join(f"\n- {name}: {s.description[:each]}" for name, s in skills.items())

        async def listing() -> str:
            return f"When a task fits one of these skills, load it with `skill` first:{lines}"

        ctx[Prompt].fact(self._offer, "skills", listing)

        @ctx[Tools].add(self._offer, kind="read")
        async def skill(call: Call, name: str) -> Intent:
            """Load a listed skill's instructions."""
            if (chosen := skills.get(name.lower())) is None:
                raise ToolError(f"There is no skill `{name}`.{did_you_mean(name, skills)}")

            async def load() -> str:
                instructions = await expand(ctx, chosen, "", call.id)
                ctx[Session].append(Pinned(call.id, instructions))
                return instructions

            return Intent(f"Load the skill {chosen.name}", load, alone=True)
