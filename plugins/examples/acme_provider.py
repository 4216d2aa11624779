"""A provider with a wire and a sign-in of its own. Acme is made up; its API is this file's.

[plugins.acme]
use = "acme_provider.py"
url = "https://llm.acme.example"
"""

import json

from dsh_acp.kernel import Table
from dsh_acp.seams.browser import authorize
from dsh_acp.seams.config import Home
from dsh_acp.seams.credentials import Credentials
from dsh_acp.seams.data import encode
from dsh_acp.seams.http import Http
from dsh_acp.seams.messages import AssistantMessage, ToolCall, ToolMessage, new_call_id, text_of
from dsh_acp.seams.oauth import Client, OAuth
from dsh_acp.seams.providers import Provider, SignIn, add_provider, add_sign_in, add_wire
from dsh_acp.seams.wire import Counts, Reader, Wire

needs = (Credentials, Home, Http)


class Settings(Table, frozen=True):
    url: str


class AcmeWire(Wire):
    path = "generate"

    def body(self, request):
        turns = [as_turn(message) for message in request.messages]
        head = {"model": self.model, "stream": True, "setup": request.prefix}
        return encode({**head, "turns": turns})

    def reader(self):
        return AcmeReader()


def as_turn(message):
    if isinstance(message, AssistantMessage):
        return {"said": message.text, "calls": message.calls}
    if isinstance(message, ToolMessage):
        return {"result": text_of(message.content), "of": message.call_id}
    return {"asked": text_of(message.content)}


class AcmeReader(Reader):
    def __init__(self):
        super().__init__()
        self.calls = []

    def feed(self, event):
        match event:
            case {"say": text}:
                self.pieces.append((False, text))
            case {"call": name, "with": arguments}:
                self.calls.append(ToolCall(new_call_id(), name, json.dumps(arguments)))
            case {"read": read, "wrote": wrote}:
                self.counts, self.whole = Counts(read, wrote), True

    def message(self, model):
        return AssistantMessage(model, self.joined(thought=False), calls=tuple(self.calls))


class AcmeSignIn(SignIn):
    def __init__(self, ctx, url):
        self.url, self.oauth = url, OAuth(ctx, "acme")
        self.client = Client("dsh-acp", f"{url}/token", f"{url}/revoke")

    async def log_in(self, provider, dialog):
        async def page(visit):
            return OAuth.page(f"{self.url}/authorize", self.client, visit, "generate")

        visit = await authorize(dialog, page)
        await self.oauth.store(await self.oauth.exchange(self.client, visit))

    async def key(self, endpoint):
        return await self.oauth.access_token()

    async def refresh(self, endpoint, refusal):
        await self.oauth.access_token(refused=endpoint.key)
        return True

    async def log_out(self, provider, dialog):
        await self.oauth.sign_out()


def apply(ctx, settings):
    add_wire(ctx, "acme", AcmeWire)
    add_sign_in(ctx, "acme", lambda: AcmeSignIn(ctx, settings.url), "Sign in with Acme")
    acme = Provider(
        base_url=settings.url,
        api="acme",
        sign_in="acme",
        needs_key=True,
        models=("rocket-1",),
        context_window=200_000,
    )
    add_provider(ctx, "acme", acme)
