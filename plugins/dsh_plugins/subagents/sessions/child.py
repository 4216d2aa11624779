"""One subagent's session, tied to its parent's.

It follows the parent's mode, so it never has more rights. Its progress, its cost, its questions and
the calls with which it changes things all show in the parent's log.
"""

from collections.abc import Callable, Sequence

from msgspec import structs

from dsh_acp.kernel import Context, Failure, Layer, Next, Scope
from dsh_acp.lib.mode import MODE, on_mode_change
from dsh_acp.lib.model_names import model_for
from dsh_acp.seams import events
from dsh_acp.seams.agent import Agent
from dsh_acp.seams.changes import Changes, ChildExecute, TouchUp
from dsh_acp.seams.data import Json
from dsh_acp.seams.editor import Editor
from dsh_acp.seams.markdown import code
from dsh_acp.seams.messages import AssistantMessage, Image, Prefix, Text
from dsh_acp.seams.options import Options
from dsh_acp.seams.prompt import Assemble
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Opening, Sessions
from dsh_acp.seams.subagents import ChildOpened, Delegate
from dsh_acp.seams.target import Target
from dsh_acp.seams.tools import Execute, PreExecute, Result, Tools, Verdict
from dsh_acp.seams.user import Answer, Filled, ReasonAwaited, User
from dsh_acp.seams.worktrees import Worktree, Worktrees

ROLE = "You are a subagent. Do this one task. Only your last message goes back, so make it whole."


class Child(User):
    sees_unprompted_turns = False

    def __init__(self, parent: Context, task: Delegate) -> None:
        self._parent, self._task = parent, task
        self._log = parent[Session]
        self._mirrored: set[str] = set()

    @property
    def has_forms(self) -> bool:
        return self._parent[User].has_forms

    @property
    def names_options(self) -> bool:
        return self._parent[User].names_options

    async def run(self, limits: Layer) -> str:
        parent, task = self._parent, self._task
        # A preset that the user did not choose is left to follow the subagent's own model.
        options = parent[Options]
        chosen = {} if options.is_automatic("preset") else {"preset": options.get("preset")}
        preset = Layer("the parent session", chosen)
        opening = structs.replace(
            parent[Opening],
            id=task.session or None,
            parent=self._log.id,
            layers=(*parent[Opening].layers, preset, limits, *task.layers),
        )
        scope = await parent[Sessions].open(opening, self._attach)
        session = scope[Session]
        task.session = session.id
        child = events.SubagentChanged(task.call_id, session.id, task.description)
        try:
            self._log.append(child)
            await parent.collect(ChildOpened(scope.owner))
            return await self._converse(scope)
        finally:
            await scope.close()
            end = session.last(events.TurnEnded)
            self._log.append(structs.replace(child, ended=end.reason if end else "cancelled"))

    async def choose(
        self, card: events.ToolCalled, answers: Sequence[Answer], note: str = ""
    ) -> str | None:
        asker = f"Asked by the subagent {code(self._task.description)}."
        return await self._parent[User].choose(
            self._mirror(card), answers, f"{asker} {note}".strip()
        )

    async def fill(self, card: events.ToolCalled, message: str, schema: Json) -> Filled:
        return await self._parent[User].fill(self._mirror(card), message, schema)

    async def _converse(self, scope: Scope) -> str:
        session, task = scope[Session], self._task
        if not session.last(events.Prompted):
            if task.fork:
                self._copy_conversation(session)
            session.append(events.Reminder(events.PINNED, ROLE))

        async def turn(prompt: str) -> tuple[object, str]:
            session.append(events.Prompted((Text(prompt),)))
            stop = await scope[Agent].start().wait()
            reply = session.last(events.Replied)
            return stop, reply.message.text if reply else ""

        return await task.converse(turn)

    def _copy_conversation(self, session: Session) -> None:
        messages = list(self._log.transcript.messages)
        if messages and isinstance(messages[-1], AssistantMessage) and messages[-1].calls:
            messages.pop()  # its results are not in yet
        for message in messages:
            for part in getattr(message, "content", ()):
                if isinstance(part, Image):
                    session.save_blob(self._log.blob(part.blob))
        for pin in self._log.all(events.Pinned):
            session.append(pin)
        session.append(events.PrefixReset("forked from the parent", messages=tuple(messages)))

    def _attach(self, ctx: Context) -> None:
        parent, task, session = self._parent, self._task, ctx[Session]
        ctx.provide(User, self)
        ctx.provide(Delegate, task)
        session.cwd = task.cwd or self._log.cwd
        if target := task.target or parent.get(Target):
            ctx.provide(Target, target)
        elif worktree := task.worktree or parent.get(Worktree):
            parent.scope[Worktrees].enter(ctx, worktree)
        is_follow_up = bool(task.session)
        for id in parent[Options].offered:
            if not (is_follow_up and id == "model") and not parent[Options].is_automatic(id):
                session.append(events.OptionSet(id, parent[Options].get(id)))
        if not is_follow_up:
            self._choose_model(session)
        # Listening through a context of its own lets the child take the listener away with it.
        follower = parent.branch()
        ctx.effect(follower.close)
        if task.read_only:
            session.append(events.OptionSet(MODE, "read-only"))
        else:
            on_mode_change(follower, lambda mode: session.append(events.OptionSet(MODE, mode)))

        @ctx.wrap(Assemble)
        async def instruct(_: Assemble, next: Next[Prefix]) -> Prefix:
            prefix = await next()
            return Prefix(f"{prefix.system}\n\n{task.instructions}".strip(), prefix.tools)

        if task.may_use:
            _narrow(ctx, task.may_use)
        ctx.on(events.Record)(lambda record: self._report(record.event))
        if task.cwd is None and not task.layers:
            self._share_workspace(ctx)

    def _choose_model(self, session: Session) -> None:
        try:
            model = model_for(self._task.model, self._parent[Options])
        except Failure as failure:
            note = f"{failure} It uses this thread's model instead.\n"
            self._log.append(events.ToolOutput(self._task.call_id, note))
        else:
            if model:
                session.append(events.OptionSet("model", model))

    def _share_workspace(self, ctx: Context) -> None:
        if editor := self._parent.get(Editor):
            ctx.provide(Editor, editor)
        if changes := self._parent.get(Changes):
            ctx.provide(Changes, changes)

        # The child has its own row of each plugin, so `Execute` itself is not passed on.
        async def show_to_parent(point: Execute | ChildExecute, next: Next[Result]) -> Result:
            return await self._parent.run(ChildExecute(point.call, point.intent), next)

        ctx.wrap(Execute)(show_to_parent)
        ctx.wrap(ChildExecute)(show_to_parent)

        @ctx.wrap(TouchUp)
        async def through_parent(point: TouchUp, next: Next[None]) -> None:
            await self._parent.run(point, next)

    def _report(self, event: events.Event) -> None:
        match event:
            case events.ToolCalled():
                self._log.append(events.ToolOutput(self._task.call_id, f"{event.title}\n"))
                if event.diffs or event.workdir:
                    self._mirror(event)
            case (
                events.UserAnswered()
                | events.ToolStarted()
                | events.ToolOutput()
                | events.ToolFinished()
            ):
                # The end of the parent's turn may have closed the card already.
                if event.id in self._mirrored and self._log.transcript.stopping(event.id):
                    self._log.append(event)
            case events.Notice(text):
                self._log.append(events.ToolOutput(self._task.call_id, f"{text}\n"))
            case ReasonAwaited():
                self._log.append(event)
            case events.Usage():
                self._log.append(structs.replace(event, aside=True))

    def _mirror(self, card: events.ToolCalled) -> events.ToolCalled:
        card = structs.replace(card, parent=self._task.call_id)
        if card.id not in self._mirrored:
            self._mirrored.add(card.id)
            self._log.append(card)
        return card


def _narrow(ctx: Context, may_use: Callable[[str], bool]) -> None:
    """Take the other tools from a session, and from every subagent below it."""

    @ctx.wrap(Assemble)
    async def offer_fewer(point: Assemble, next: Next[Prefix]) -> Prefix:
        point.filters += (may_use,)
        return await next()

    @ctx.wrap(PreExecute)
    async def refuse_other_tools(point: PreExecute, next: Next[Verdict]) -> Verdict:
        # What is no tool was asked for by one that it may use, as a host is by a command.
        if may_use(point.call.name) or point.call.name not in ctx.scope[Tools].offered:
            return await next()
        return Verdict("deny", "This agent does not have that tool.")

    ctx.on(ChildOpened)(lambda child: _narrow(child.ctx, may_use))
