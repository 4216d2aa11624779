"""A key that a command prints, such as a password manager or a cloud's command line.

It is kept in memory only, and the command runs again when a server refuses it.
"""

import os
from pathlib import Path

import anyio

from dsh_acp.kernel import Context
from dsh_acp.lib.secrets import conceal, redact
from dsh_acp.seams.llm import ModelError
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.providers import Dialog, Endpoint, SignIn

COMMAND_SECONDS = 60
MAX_OUTPUT_BYTES = 2**16


class KeyCommand(SignIn):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._keys: dict[str, str] = {}
        self._one_at_a_time = anyio.Lock()  # or each subagent would ask for a fingerprint

    async def log_in(self, provider: str, dialog: Dialog) -> None:
        dialog.say(f"{provider} gets its key from its `key_command`, so none is stored.")

    async def key(self, endpoint: Endpoint) -> str:
        return await self._key(endpoint, refused=None)

    async def refresh(self, endpoint: Endpoint, refusal: ModelError) -> bool:
        return await self._key(endpoint, refused=endpoint.key) != endpoint.key

    async def _key(self, endpoint: Endpoint, refused: str | None) -> str:
        command = endpoint.settings.key_command or ""
        async with self._one_at_a_time:
            if self._keys.get(command) in (None, refused):
                self._keys[command] = await self._run(command, endpoint.provider)
            return self._keys[command]

    async def _run(self, command: str, provider: str) -> str:
        # Away from the workspace, whose files must not stand in for the command's own, and with
        # the secrets that other programs do not inherit, since a cloud's tools need them.
        env = {name: value for name, value in os.environ.items() if name not in ("PATH", "PWD")}
        launch = Launch(("/bin/sh", "-c", command), Path("/"), "host", env, is_own=True)
        subject, advice = f"The `key_command` of {provider}", "Try it in a terminal."
        try:
            with anyio.fail_after(COMMAND_SECONDS):
                done = await self._ctx[Processes].run(launch, limit=MAX_OUTPUT_BYTES)
        except TimeoutError:
            raise ModelError(f"{subject} did not end in {COMMAND_SECONDS} s. {advice}") from None
        if done.status != 0:
            said = " ".join(redact(done.stderr.decode(errors="replace")).split())[-400:]
            raise ModelError(f"{subject} ended with status {done.status}: {said} {advice}")
        # `pass` prints the password first, and notes below it.
        key = done.stdout.decode("utf-8-sig", "replace").strip().partition("\n")[0].strip()
        if not (key and key.isascii() and key.isprintable()) or " " in key:
            raise ModelError(f"{subject} must print the key alone on its first line. {advice}")
        conceal("API_KEY", key)
        return key
