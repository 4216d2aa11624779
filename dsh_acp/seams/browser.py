"""Sending the user to a sign-in page, and hearing where their browser comes back to."""

import os
import secrets
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from msgspec import Struct, field

from dsh_acp.kernel import Failure
from dsh_acp.lib.programs import trusted_path
from dsh_acp.seams.providers import Dialog

WAIT_SECONDS = 600
MAX_REQUEST_BYTES = 2**16

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(input()))"


class Visit(Struct):
    """One attempt to sign in."""

    redirect_uri: str
    state: str
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48))
    answer: dict[str, str] = field(default_factory=dict)
    """The query that the browser came back with. It holds a `code`."""

    @property
    def challenge(self) -> str:
        """The PKCE challenge, by the method S256."""
        from authlib.oauth2.rfc7636 import create_s256_code_challenge

        return create_s256_code_challenge(self.verifier)


async def authorize(
    dialog: Dialog,
    page: Callable[[Visit], Awaitable[str]],
    path: str = "/auth/callback",
    port: int = 0,
) -> Visit:
    """Send the user to `page`, and wait until they come back to loopback or paste that address.

    For a server that does not give `state` back, put `{state}` in the `path`. A `port` is for an
    app that was registered in advance, with an address on `localhost`.
    """
    state = secrets.token_urlsafe(24)
    host = "localhost" if port else "127.0.0.1"
    try:
        listener = await anyio.create_tcp_listener(local_host="127.0.0.1", local_port=port)
    except OSError as error:
        raise Failure(f"The sign-in cannot listen on port {port}: {error.strerror}.") from None
    async with listener:
        port = listener.extra(SocketAttribute.local_port)
        visit = Visit(f"http://{host}:{port}{path.format(state=state)}", state)
        url = await page(visit)
        try:
            with anyio.move_on_after(WAIT_SECONDS):
                async with anyio.create_task_group() as tasks:
                    done = tasks.cancel_scope.cancel
                    tasks.start_soon(listener.serve, lambda stream: _serve(stream, visit, done))
                    tasks.start_soon(dialog.visit, url)
                    while not _take(await dialog.pasted(), visit):
                        dialog.say("That is not this sign-in's answer. Paste the whole address.")
                    done()
        except ExceptionGroup as group:
            raise Failure.of(group) from None
    if not visit.answer:
        raise Failure(f"The sign-in was not finished in {WAIT_SECONDS // 60} minutes. Begin again.")
    if "error" in visit.answer:
        reason = visit.answer.get("error_description") or visit.answer["error"]
        raise Failure(f"The sign-in was refused: {reason.rstrip('.')}. Nothing was stored.")
    return visit


async def open_browser(url: str) -> bool:
    """Whether a browser could be opened. It outlives the agent, and never gets its terminal."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise Failure("The sign-in page is not at an http:// or https:// address.")
    env = {name: value for name, value in os.environ.items() if name != "TERM"}  # so, no lynx
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", _OPEN],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env | {"PATH": trusted_path()},
        start_new_session=True,
    )
    assert opener.stdin
    with opener.stdin:
        opener.stdin.write(f"{url}\n".encode())
    while opener.poll() is None:
        await anyio.sleep(0.05)
    return opener.returncode == 0


def _take(address: str, visit: Visit) -> bool:
    """Keep the answer in an address, if it is one to this visit. Any page can call loopback."""
    try:
        parts = urlsplit(address.strip().strip("'\""))
    except ValueError:
        return False
    query, path = dict(parse_qsl(parts.query)), urlsplit(visit.redirect_uri).path
    is_ours = parts.path.endswith(path) and (
        visit.state in path or query.get("state") == visit.state
    )
    if visit.answer or not is_ours or not query.keys() & {"code", "error"}:
        return False
    visit.answer = query
    return True


async def _serve(stream: SocketStream, visit: Visit, done: Callable[[], None]) -> None:
    broken = (anyio.BrokenResourceError, anyio.IncompleteRead, anyio.DelimiterNotFound)
    taken = False
    async with stream:
        with suppress(*broken):
            reader = BufferedByteReceiveStream(stream)
            head = await reader.receive_until(b"\r\n\r\n", MAX_REQUEST_BYTES)
            target = head.decode("latin-1").partition(" ")[2].partition(" ")[0]
            taken = _take(target, visit)
            if taken:
                status, text = "200 OK", "dsh-acp has the answer. You can close this page."
            else:
                status, text = "400 Bad Request", "This is not the sign-in that dsh-acp waits for."
            headers = (
                f"content-type: text/plain\r\ncontent-length: {len(text)}\r\nconnection: close"
            )
            await stream.send(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}".encode())
    if taken:
        done()
