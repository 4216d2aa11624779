"""What a skill changes for the rest of the turn: its tool rules and its model."""

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib import frontmatter
from dsh_acp.lib.model_names import model_for
from dsh_acp.lib.setup_files import OwnFiles
from dsh_acp.seams.boundary import PROTECTED
from dsh_acp.seams.data import Json
from dsh_acp.seams.events import Notice, TurnEnded
from dsh_acp.seams.files import Files
from dsh_acp.seams.markdown import code
from dsh_acp.seams.options import Options
from dsh_acp.seams.rules import TurnRules
from dsh_acp.seams.session import Session
from dsh_acp.seams.trust import Trust
from dsh_plugins.project.skills.discovery import Skill


async def apply_terms(ctx: Context, skill: Skill, fields: Json, places: dict[str, str]) -> None:
    def rules(name: str) -> list[str]:
        found = frontmatter.listed(fields.get(name))
        for placeholder, value in places.items():
            found = [rule.replace(placeholder, value) for rule in found]
        return found

    allow, deny = rules("allowed-tools"), rules("disallowed-tools")
    if allow and not await _may_allow(ctx, skill):
        allow = []
    if allow or deny:
        ctx.emit(TurnRules(allow, deny))
    try:
        await _use_model(ctx, str(fields.get("model") or ""))
    except Failure as failure:
        ctx[Session].append(Notice(f"{code(skill.name)} keeps this thread's model. {failure}"))


async def _may_allow(ctx: Context, skill: Skill) -> bool:
    """Whether a skill may allow tools: it is not a stranger's, nor editable by the model."""
    if isinstance(skill.files, OwnFiles):
        return True
    session = ctx[Session]
    real, top = await ctx[Files].resolve_all([skill.path, session.cwd])
    protected = (folder / name for folder in (top, *top.parents) for name in PROTECTED)
    return any(map(real.is_relative_to, protected)) and ctx[Trust].trusts(session.local_cwd)


async def _use_model(ctx: Context, wanted: str) -> None:
    options = ctx[Options]
    before, model = options.get("model"), model_for(wanted, options)
    if model in (None, before):
        return
    assert model
    if model.partition("/")[0] != before.partition("/")[0]:
        raise Failure("A skill cannot send the conversation to another provider.")
    await options.set("model", model)
    listener = ctx.branch()

    async def go_back() -> None:
        await listener.close()
        if options.get("model") == model:  # unless the user has picked another since
            await options.set("model", before)

    listener.on(TurnEnded)(lambda _: ctx.spawn(go_back))
