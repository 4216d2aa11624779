"""Plain words for the mistakes that a plugin's author makes with middleware."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, get_args

from dsh_acp.kernel.errors import Failure

Middleware = Callable[..., Awaitable[Any]]


def checked(plugin: str, kind: type, middleware: Middleware) -> Middleware:
    """The middleware, with a check of how it is called and of what it gives."""
    name = f"The `{kind.__name__}` middleware of the plugin `{plugin}`"
    wanted = _result_type(kind)
    try:
        inspect.signature(middleware).bind("point", "next")
    except TypeError:
        raise Failure("write middleware as `async def name(point, next)`.") from None

    async def check(point: object, next: Callable[[], Awaitable[Any]]) -> Any:
        def call_next(*arguments: object) -> Awaitable[Any]:
            if arguments:
                raise Failure(f"{name} must call `next()` with no arguments.")
            return next()

        pending = middleware(point, call_next)
        if not inspect.isawaitable(pending):
            raise Failure(f"{name} must be an `async def`.")
        result = await pending
        if inspect.iscoroutine(result):
            result.close()
            raise Failure(f"{name} must `await` what it returns, as in `return await next()`.")
        if wanted and not isinstance(result, wanted):
            raise Failure(
                f"{name} returned {type(result).__name__}. It must return a `{wanted.__name__}`, "
                "such as the one that `await next()` gives."
            )
        return result

    return check


def _result_type(kind: type) -> type | None:
    """The `R` of `Point[R]`, if that is a plain class and somebody uses the result."""
    results = (result for base in getattr(kind, "__orig_bases__", ()) for result in get_args(base))
    result = next(results, None)
    return result if hasattr(result, "__struct_fields__") or result is str else None
