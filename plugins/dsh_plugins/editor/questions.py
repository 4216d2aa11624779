"""`ask_user_question`. What no dialog could ask, the model is told to ask in its reply."""

from typing import Annotated

from msgspec import Meta

from dsh_acp.kernel import Context
from dsh_acp.seams.events import Pinned, ToolCalled
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Call, Intent, Tools
from dsh_acp.seams.user import Question, Unanswered, User

needs = (Tools, Session, User)

NO_ANSWER = "No answer. Ask this in your reply, with the options, and end your turn."


def apply(ctx: Context) -> None:
    @ctx[Tools].add(ctx)
    async def ask_user_question(
        call: Call, questions: Annotated[list[Question], Meta(min_length=1, max_length=6)]
    ) -> Intent:
        """Ask the user what only they can decide, and wait for the answers."""

        async def run() -> str:
            card = next(c for c in reversed(ctx[Session].all(ToolCalled)) if c.id == call.id)
            try:
                answers = await ctx[User].ask(card, questions)
            except Unanswered:
                answers = [""] * len(questions)
            pairs = list(zip(questions, answers, strict=True))
            for question, answer in pairs:
                if answer:
                    text = f"You asked: {question.question}\nThe user answered: {answer}"
                    ctx[Session].append(Pinned(call.id, text))
            return "\n\n".join(f"{q.question}\n{answer or NO_ANSWER}" for q, answer in pairs)

        several = f"Ask {len(questions)} questions"
        return Intent(several if questions[1:] else questions[0].question, run, alone=True)
