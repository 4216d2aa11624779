"""What one settings file says about permissions and variables."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, field

from dsh_acp.kernel import Failure
from dsh_acp.lib.globs import from_folder
from dsh_acp.lib.patterns import Pattern
from dsh_acp.lib.secrets import learn
from dsh_acp.lib.setup_files import read_json
from dsh_acp.seams.data import encode
from dsh_acp.seams.markdown import code
from dsh_acp.seams.rules import Decision, Rule
from dsh_plugins.project.claude_settings.translation import translate

# The program that builds the sandbox gets a command's variables too, and sets the proxy's.
_STEERS_THE_SANDBOX = re.compile(r"(LD|DYLD)_.*|GCONV_PATH|PATH|HOME|BASH_ENV|ENV|(?i:.*_proxy)")


class Settings(Struct):
    rules: list[tuple[Decision, Rule | Pattern]] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    described: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What the user counts on, and does not get."""
    remarks: list[str] = field(default_factory=list)
    """The `allow` rules that are left out, which costs only a question."""
    unreadable: str = ""
    needs_trust: bool = False

    def add(self, origin: str, decision: Decision, rules: Iterable[object], anchor: str) -> None:
        taken, left_out = [], []
        for rule in rules:
            try:
                self.rules += [(decision, each) for each in translate(rule, decision, anchor)]
                taken.append(code(str(rule)))
            except Failure as reason:
                left_out.append(f"{code(str(rule))} ({reason})")
        if taken:
            self.described.append(f"{origin}, {decision}: {', '.join(taken)}")
        if left_out:
            text = f"These {decision} rules in {origin} are not applied: {', '.join(left_out)}."
            (self.remarks if decision == "allow" else self.problems).append(text)

    def cover_paths_from(self, folder: Path) -> None:
        """Make each guard also cover its path as counted from the folder of its file."""
        for decision, rule in list(self.rules):
            if not isinstance(rule, Rule) or rule.kind not in ("reads", "writes"):
                continue
            if decision != "allow" and (pattern := from_folder(folder, rule.pattern)):
                self.rules.append((decision, Rule(decision, rule.kind, pattern)))


def read(path: Path, label: str, anchor: str, *, may_loosen: bool, above: Path | None) -> Settings:
    """`above` is the file's project folder, if that is above the workspace.

    Raises `Failure` or `OSError` if nothing can be made of the file.
    """
    whole, settings, origin = read_json(path), Settings(), code(label)
    permissions, env = whole.get("permissions") or {}, whole.get("env") or {}
    if not isinstance(permissions, dict):
        raise Failure("its `permissions` is not an object")
    decisions: list[Decision] = ["deny", "ask", "allow"] if may_loosen else ["deny", "ask"]
    for decision in decisions:
        rules = permissions.get(decision) or []
        settings.add(origin, decision, rules if isinstance(rules, list) else [rules], anchor)
    if above:
        settings.cover_paths_from(above)
    if not may_loosen:
        settings.needs_trust = bool(env or permissions.get("allow"))
        return settings
    if not isinstance(env, dict):
        settings.problems.append(f"The `env` in {origin} is not applied: it is not an object.")
        return settings
    for name, value in env.items():
        text = value if isinstance(value, str) else encode(value).decode()
        if _STEERS_THE_SANDBOX.fullmatch(name) or not name.isidentifier() or "\0" in text:
            settings.problems.append(f"The variable {code(name)} in {origin} cannot be set there.")
            continue
        settings.env[name] = text
        learn(name, text)
    return settings
