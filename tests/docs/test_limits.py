"""The figures in docs/limits.md and CONTRIBUTING.md are those of the constants in the code."""

import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INTERNAL = (ROOT / "CONTRIBUTING.md").read_text().partition("## Internal limits")[2]
PAGE = (ROOT / "docs/limits.md").read_text() + INTERNAL
ROWS = dict(re.findall(r"^\| (.*?) \| (.*)", PAGE, re.MULTILINE))
UNITS = {
    "KB": 1000,
    "MB": 2**20,
    "GB": 2**30,
    "megapixels": 10**6,
    "million": 10**6,
    "minutes": 60,
}

# A row's first cell, a module, and the constants in it with which the row begins, in order.
CONSTANTS = [
    ("A message from the editor", "dsh_acp.lib.peer", "MAX_LINE_BYTES"),
    ("A file, folder or selection in a prompt", "dsh_acp.acp.prompts", "MAX_ATTACHMENT_CHARACTERS"),
    ("An image as it comes in", "dsh_plugins.editor.images.scaling", "MAX_PIXELS"),
    ("An image as it is sent", "dsh_plugins.editor.images.scaling", "MAX_SIDE", "MAX_BYTES"),
    ("The wait for jobs in `run` and in a rerun", "dsh_acp.lib.runner", "JOB_SECONDS"),
    (
        "Uncommitted files that are kept for a rerun",
        "dsh_plugins.changes.worktrees.uncommitted",
        "MAX_FILES",
        "MAX_BYTES",
    ),
    ("A wait that a provider asks for", "dsh_plugins.llm.retry", "MAX_RETRY_AFTER"),
    (
        "A stream with no progress",
        "dsh_plugins.llm.providers.transport",
        "IDLE_SECONDS",
        "QUIET_SECONDS",
    ),
    ("A line from a provider", "dsh_plugins.llm.providers.transport", "MAX_LINE_BYTES"),
    ("Compactions after an overflow", "dsh_plugins.llm.compaction", "MAX_OVERFLOWS"),
    ("A `key_command`", "dsh_plugins.llm.sign_ins.command", "COMMAND_SECONDS"),
    ("A sign-in in the browser", "dsh_acp.seams.browser", "WAIT_SECONDS"),
    ("A file, for the file tools", "dsh_acp.seams.files", "MAX_FILE_BYTES"),
    ("A file read through the editor", "dsh_plugins.editor.buffers", "MAX_BUFFER_BYTES"),
    ("Lines in one `read`", "dsh_plugins.tools.files", "MAX_LINES"),
    (
        "Characters in one `read`",
        "dsh_acp.lib.text",
        "MAX_PAGE_CHARACTERS",
        "MAX_LINE_CHARACTERS",
    ),
    ("Waiting for another thread's edit", "dsh_plugins.changes.edits.locks", "WAIT_SECONDS"),
    ("The diff on an edit's card", "dsh_acp.lib.text", "MAX_DIFF_CHARACTERS"),
    (
        "A search's results",
        "dsh_plugins.tools.search.report",
        "DEFAULT_RESULTS",
        "MAX_CHARACTERS",
        "MAX_COUNTED",
    ),
    ("Running searches", "dsh_plugins.tools.search", "MAX_SECONDS", "MAX_AT_ONCE"),
    ("A tool call's arguments", "dsh_plugins.agent.pipeline.arguments", "MAX_NESTING"),
    ("A command's output, for a `run_code` program", "dsh_acp.lib.output", "MAX_WHOLE_BYTES"),
    ("A tool's result", "dsh_plugins.tools.spill", "MAX_CHARACTERS"),
    ("A command's length", "dsh_plugins.safety.policy.judge", "MAX_COMMAND_BYTES"),
    ("A command's nesting", "dsh_acp.lib.shell.reader", "MAX_NESTING"),
    ("A command's output for the model", "dsh_acp.lib.output", "HEAD_BYTES", "TAIL_BYTES"),
    ("A command's output on its card", "dsh_acp.lib.card_output", "SHOWN_BYTES", "NEWEST_BYTES"),
    ("A command's saved output", "dsh_acp.lib.output", "SAVED_BYTES"),
    (
        "Saved output of all sessions",
        "dsh_plugins.sessions.output_expiry",
        "MAX_DAYS",
        "MAX_TOTAL_BYTES",
    ),
    (
        "Folders that are searched for protected files",
        "dsh_acp.lib.folder_index",
        "MAX_FOLDERS",
    ),
    ("A grant's description", "dsh_plugins.safety.policy.judge", "MAX_SCOPE_CHARACTERS"),
    ("Files that `deny.reads` hides", "dsh_plugins.safety.policy.denied", "MAX_HIDDEN"),
    ("Hosts of one command", "dsh_plugins.safety.sandbox.network.proxy", "MAX_HOSTS"),
    (
        "Open connections of one command or forward",
        "dsh_plugins.safety.sandbox.network.accepting",
        "MAX_CONNECTIONS",
    ),
    (
        "Watching a protected folder",
        "dsh_plugins.safety.sandbox.copies",
        "MAX_ENTRIES",
        "MAX_BYTES",
    ),
    (
        "A command's changes on its card",
        "dsh_plugins.changes.cards.drawing",
        "MAX_UNFOLDED",
        "MAX_LISTED",
        "MAX_PATCH_LINES",
    ),
    (
        "Your own changes, as the model hears them",
        "dsh_plugins.changes.meanwhile.files",
        "MAX_FILES",
        "MAX_CHARACTERS_OF_A_FILE",
        "MAX_CHARACTERS",
    ),
    ("`/diff`", "dsh_acp.lib.own_work", "MAX_CHARACTERS"),
    ("A file that has hunks", "dsh_acp.lib.merging", "MAX_BYTES", "MAX_LINES"),
    (
        "An ignored file or folder in a worktree",
        "dsh_plugins.changes.worktrees.copying",
        "MAX_IGNORED_BYTES",
    ),
    ("Copying before one command", "dsh_plugins.changes.record.scanner.copier", "MAX_SECONDS"),
    ("Paths in a snapshot, outside caches", "dsh_plugins.changes.record.scanner.tree", "MAX_PATHS"),
    ("The age of a copy", "dsh_plugins.changes.record.scanner.expiry", "MAX_DAYS"),
    (
        "Files whose changes by a `Stop` hook can be undone",
        "dsh_plugins.changes.record.recorder",
        "MAX_TOUCHED_UP",
    ),
    ("A search of sessions", "dsh_plugins.sessions.archive.index", "MAX_QUERY_CHARACTERS"),
    (
        "Files checked after a call",
        "dsh_plugins.servers.lsp.checking",
        "MAX_CHANGED",
        "MAX_IMPORTERS",
    ),
    ("New errors after a call", "dsh_plugins.servers.lsp.checking", "MAX_NEW_ERRORS"),
    ("A question to the `lsp` tool", "dsh_plugins.servers.lsp.pool", "ASK_SECONDS"),
    ("A rename", "dsh_plugins.servers.lsp.renaming", "MAX_FILES"),
    ("A workspace's `config.toml`", "dsh_plugins.safety.trust", "MAX_CONFIG_BYTES"),
    ("An instruction, skill, agent, hook or MCP file", "dsh_acp.lib.setup_files", "MAX_BYTES"),
    ("A folder of skills or commands", "dsh_acp.lib.setup_files", "MAX_DEPTH", "MAX_FOLDERS"),
    (
        "One folder's instructions",
        "dsh_plugins.project.instructions.reader",
        "MAX_CHARACTERS",
        "MAX_IMPORTS",
        "MAX_DEPTH",
    ),
    (
        "Skills and command files",
        "dsh_plugins.project.skills.library",
        "MAX_FILES",
        "MAX_LISTED_CHARACTERS",
    ),
    ("A skill's description", "dsh_plugins.project.skills.discovery", "MAX_DESCRIPTION"),
    ("A file's front matter", "dsh_acp.lib.frontmatter", "MAX_FRONT_MATTER"),
    ("A workspace's notes", "dsh_plugins.memory.markdown", "MAX_CHARACTERS"),
    ("A hook's time", "dsh_plugins.project.hooks.running", "SECONDS"),
    (
        "A `SessionEnd` hook's time",
        "dsh_plugins.project.hooks.session_points",
        "END_SECONDS",
        "MAX_END_SECONDS",
    ),
    ("A hook's output", "dsh_plugins.project.hooks.running", "MAX_OUTPUT_BYTES", "MAX_CHARACTERS"),
    ("A `Stop` hook's refusals", "dsh_plugins.project.hooks.turn_points", "MAX_REFUSALS_TO_STOP"),
    ("A server's start", "dsh_plugins.servers.mcp.connection", "START_SECONDS"),
    ("The first prompt's wait for servers", "dsh_plugins.servers.mcp.pool", "WAIT_SECONDS"),
    ("An MCP call", "dsh_plugins.servers.mcp.client", "CALL_SECONDS"),
    ("A server's tools", "dsh_plugins.servers.mcp.client", "MAX_LISTED"),
    (
        "MCP tools that are sent in full",
        "dsh_plugins.servers.mcp.index",
        "MAX_SENT_TOOLS",
        "MAX_SENT_BYTES",
    ),
    (
        "A tool's description, or a server's instructions",
        "dsh_plugins.servers.mcp.client",
        "MAX_DESCRIPTION",
    ),
    ("A message from a server", "dsh_plugins.servers.mcp.transports", "MAX_MESSAGE_BYTES"),
    ("A fetched page", "dsh_plugins.internet.fetch.fetcher", "MAX_BYTES", "MAX_REDIRECTS"),
    ("A web search", "dsh_plugins.internet.search", "MAX_QUERIES", "MAX_HITS", "SECONDS"),
    ("Background jobs", "dsh_plugins.work.jobs", "MAX_RUNNING"),
    ("Reminders", "dsh_plugins.work.reminders", "MAX_REMINDERS"),
    ("A program's calls and output", "dsh_plugins.code.monty.runner", "MAX_CALLS", "MAX_PRINTED"),
    ("A target that does not answer", "dsh_plugins.remote.targets.connection", "SILENT_SECONDS"),
    (
        "An E2B sandbox after the agent is killed",
        "dsh_plugins.remote.targets.e2b_route",
        "LEASE_SECONDS",
    ),
    ("Markdown on the page", "dsh_plugins.web.page.markdown", "MAX_CHARACTERS", "MAX_NESTING"),
]


def figures(text):
    found = re.findall(r"(\d[\d,]*(?:\.\d+)?) ?(\w*)", text)
    return [float(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in found]


@pytest.mark.parametrize("entry", CONSTANTS, ids=lambda entry: entry[0])
def test_a_row_gives_the_figures_of_the_code(entry):
    row, module, *names = entry
    values = [getattr(import_module(module), name) for name in names]
    assert figures(ROWS[row])[: len(values)] == values, ROWS[row]
