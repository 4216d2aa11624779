"""Keeps any tool's long result out of the context: the model gets its ends, and a file to read."""

from msgspec import structs

from dsh_acp.kernel import Context, Failure, Next
from dsh_acp.lib.output import Output
from dsh_acp.lib.program_data import data_of
from dsh_acp.seams.messages import Text
from dsh_acp.seams.session import Session
from dsh_acp.seams.tools import Execute, PostExecute, Result, Whole

needs = (Session,)

# More than a page of `read`, or reading the saved file would spill again.
MAX_CHARACTERS = 60_000


def apply(ctx: Context) -> None:
    async def shortened(result: Result) -> Result:
        with Output(ctx[Session]) as output:
            await output.feed(result.text.encode(errors="replace"))
            text = output.finish()

        async def load() -> object:
            return (await data_of(result))[0]

        images = (part for part in result.content if not isinstance(part, Text))
        return structs.replace(result, content=(Text(text), *images), whole=Whole(text, load))

    @ctx.wrap(PostExecute, at="spill")
    async def spill(_: PostExecute, next: Next[Result]) -> Result:
        result = await next()
        return await shortened(result) if len(result.text) > MAX_CHARACTERS else result

    @ctx.wrap(Execute, at="outer")
    async def spill_an_error(_: Execute, next: Next[Result]) -> Result:
        try:
            return await next()
        except Failure as failure:
            if len(str(failure)) <= MAX_CHARACTERS:
                raise
            return await shortened(Result.of(str(failure), failed=True))
