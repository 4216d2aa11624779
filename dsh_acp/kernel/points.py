"""Points, which middleware wraps in a stated order, and questions, which listeners answer."""

from typing import Any, ClassVar, Generic, TypeVar, cast

from msgspec import Struct

from dsh_acp.kernel.errors import Failure

R = TypeVar("R")


class Point(Struct, Generic[R]):
    """A step that middleware can wrap. Its fields are the step's input, and `R` is its result."""

    stages: ClassVar[tuple[str, ...]] = ("outer", "rows")
    """The order of the middleware, from the outermost in. Middleware that names no stage is at
    "rows", or at "outer" if it belongs to a scope's owner or to a scope around it."""


class Question(Point[R]):
    """A point at which `ctx.collect` asks all plugins. A listener returns its answer, or None."""

    def combine(self, answers: list[Any]) -> R:
        """The result, from the answers in row order. By default they are lists, and are joined."""
        for answer in answers:
            if not isinstance(answer, list | tuple):
                raise Failure(f"An answer to `{type(self).__name__}` must be a list: {answer!r}.")
        return cast(R, [item for answer in answers for item in answer])


def position(point: type[Point[Any]], at: str, before: str, after: str) -> float | None:
    """The place among the point's stages that a `wrap` asks for, or None if it names no stage."""
    named = [(stage, shift) for stage, shift in ((at, 0), (before, -0.1), (after, 0.1)) if stage]
    if not named:
        return None
    if len(named) > 1:
        raise Failure("give `wrap` only one of `at`, `before` and `after`.")
    [(stage, shift)] = named
    if stage not in point.stages:
        known = ", ".join(point.stages)
        raise Failure(f"`{point.__name__}` has no stage `{stage}`. Its stages are: {known}.")
    return point.stages.index(stage) + shift
