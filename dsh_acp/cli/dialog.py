"""The questions that `login` and `logout` put on the terminal."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import anyio

from dsh_acp.cli.escaping import harmless
from dsh_acp.kernel import Failure, did_you_mean
from dsh_acp.seams.browser import open_browser
from dsh_acp.seams.credentials import ProviderInfo
from dsh_acp.seams.providers import Dialog

MAX_LISTED = 30


class Terminal(Dialog):
    def say(self, text: str) -> None:
        print(harmless(text), flush=True)

    def choose(self, what: str, names: Sequence[str]) -> str:
        return choose(what, names) if sys.stdin.isatty() else names[0]

    async def visit(self, url: str) -> None:
        self.say(f"Sign in at this address:\n\n{url}\n")
        self.say(
            "If your browser is on another machine, it ends on a page that does not load. Paste "
            "that page's address here."
        )
        await open_browser(url)

    async def pasted(self) -> str:
        with suppress(OSError):  # a plain file cannot be waited for, and nobody pastes into one
            await anyio.wait_readable(sys.stdin.fileno())
            if pasted := sys.stdin.readline():
                return pasted
        await anyio.sleep_forever()
        return ""


def named_provider(known: Sequence[ProviderInfo], name: str) -> ProviderInfo:
    """The provider with this name. Without a name, the user is asked to choose one."""
    by_name = {provider.name.lower(): provider for provider in known}
    name = (name or choose("Provider", list(by_name))).lower()
    if name not in by_name:
        hint = did_you_mean(name, by_name)
        raise Failure(f"There is no provider `{name}`. There are: {', '.join(by_name)}.{hint}")
    return by_name[name]


def choose(what: str, names: Sequence[str]) -> str:
    numbered = {str(n): name for n, name in enumerate(names[:MAX_LISTED], start=1)}
    for number, name in numbered.items():
        print(harmless(f"{number:>3}  {name}"))
    answers = {name.lower(): name for name in names} | numbered
    while True:
        answer = ask(f"{what}, by number or name [1]: ") or "1"
        if answer.lower() in answers:
            return answers[answer.lower()]
        print(harmless(f"There is no `{answer}`.{did_you_mean(answer, names)}"))


def ask(question: str) -> str:
    try:
        return input(question).strip()
    except EOFError:
        raise Failure("No answer came. See `dsh-acp login --help`.") from None
