"""Check that the agent can work in this folder, and say how to fix what cannot.

It sends the model two requests of some 5,000 tokens: a tool call, and its follow-up.
"""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

import anyio

from dsh_acp.acp.probe_session import probe_session, usable_model
from dsh_acp.boot import boot
from dsh_acp.cli.escaping import harmless
from dsh_acp.cli.flags import add_option_flags, flag_layers
from dsh_acp.cli.probe import probe
from dsh_acp.config import find_home
from dsh_acp.diagnostics import diagnostics_file
from dsh_acp.kernel import Failure, Scope
from dsh_acp.seams.checkup import Checkup, Finding
from dsh_acp.seams.credentials import Credentials, Providers
from dsh_acp.seams.llm import AuthRequired, Llm, ModelError
from dsh_acp.seams.options import Options
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.search import Search
from dsh_acp.seams.session import Session
from dsh_acp.seams.sessions import Sessions

MODEL_SECONDS = 120
LOG_IN = "Run `dsh-acp login`."


def configure(parser: ArgumentParser) -> None:
    add_option_flags(parser)


async def main(arguments: Namespace) -> int:
    home = find_home()
    try:
        async with (
            boot("acp", arguments.patch, flag_layers(arguments)) as process,
            probe_session(process[Sessions]) as scope,
        ):
            scope.owner.on(Checkup)(lambda _: _basics(scope))
            findings = await scope.owner.collect(Checkup())
    except Failure as failure:
        findings = [Finding("config", str(failure), "Fix that, and run this again.", fatal=True)]
    for finding in findings:
        mark = "FAIL" if finding.fatal else "warn" if finding.fix else "ok"
        print(harmless(f"{mark:5}{finding.subject}: {finding.state}"))
        if finding.fix:
            print(harmless(f"     → {finding.fix}"))
    print(f"\nConfig: {home.config / 'config.toml'}\nDiagnostics: {diagnostics_file(home)}")
    return int(any(finding.fatal for finding in findings))


async def _basics(scope: Scope) -> list[Finding]:
    plugins = [Finding("plugin", p, "Fix its row, or switch it off.") for p in scope.problems()]
    tools = [await check(scope) for check in (_ripgrep, _git)]
    return [*await _key_and_model(scope), *tools, *plugins]


async def _key_and_model(scope: Scope) -> list[Finding]:
    try:
        model = usable_model(scope)
    except AuthRequired as missing:
        return [Finding("key", str(missing), LOG_IN, fatal=True)]
    except Failure as failure:
        return [Finding("model", str(failure), "Correct `model` in the config.", fatal=True)]
    key = Finding("key", _key_source(scope, model.partition("/")[0]))
    problem = f"gave no answer in {MODEL_SECONDS} s"
    try:
        with anyio.move_on_after(MODEL_SECONDS):
            return [key, *await probe(scope[Llm], model, scope[Options].get("thinking"))]
    except AuthRequired as refused:
        return [Finding("key", str(refused), LOG_IN, fatal=True)]
    except Failure as failure:
        if isinstance(failure, ModelError) and failure.status in (401, 403):
            return [Finding("key", str(failure), LOG_IN, fatal=True)]
        problem = f"failed: {failure}"
    fix = "Check the model's name and that its server is up, or pick another with `dsh-acp login`."
    return [key, Finding("model", f"{model} {problem}", fix, fatal=True)]


def _key_source(scope: Scope, provider: str) -> str:
    providers = scope.get(Providers)
    sign_ins = {each.name: each.sign_in for each in (providers.known() if providers else ())}
    if sign_ins.get(provider) == "command":
        return f"from the `key_command` of {provider}"
    if scope[Credentials].key(provider):
        return f"found for {provider}"
    return f"signed in to {provider}" if sign_ins.get(provider) else "none"


async def _ripgrep(scope: Scope) -> Finding:
    try:
        await scope[Search].glob("*", scope[Session].cwd, limit=1)
    except (Failure, OSError) as error:
        return Finding("ripgrep", str(error), "Reinstall dsh-acp, or put `rg` on PATH.")
    return Finding("ripgrep", "works")


async def _git(scope: Scope) -> Finding:
    with suppress(Failure, OSError):
        done = await scope[Processes].run(Launch(("git", "--version"), scope[Session].cwd))
        if done.status == 0:
            return Finding("git", done.stdout.decode(errors="replace").strip())
    return Finding("git", "not found", "Install git (`apt install git`, `brew install git`).")
