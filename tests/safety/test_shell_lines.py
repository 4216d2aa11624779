"""Reading a shell line. Where the parser is sure, bash must agree with it."""

import os
import random
import re
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dsh_acp.kernel import Failure
from dsh_acp.lib.shell import Redirection, Word, parse, programs


def texts(line):
    return [[word.text for word in command.words] for command in parse(line).commands]


def test_words_lose_their_quotes():
    assert texts("""grep -n "a\\|b$" 'c d'e f\\ g""") == [["grep", "-n", "a\\|b$", "c de", "f g"]]


def test_a_word_says_whether_the_shell_will_change_it():
    [command] = parse("ls a *.py '*' $b {c,d} HEAD~1").commands
    kinds = [word.kind for word in command.words[1:]]
    assert kinds == ["literal", "glob", "literal", "unknown", "unknown", "literal"]


def test_commands_are_found_in_substitutions_and_loops():
    assert texts('for f in $(a); do b "$(c)"; done') == [["a"], [], ["c"], ["b", "$(…)"]]


def test_a_redirection_belongs_to_the_command_before_it():
    first, second = parse("a && b 2>&1 > out more").commands
    assert not first.redirections
    assert second.redirections == (Redirection(Word("out"), writes=True),)
    assert second.words[-1] == Word("more")


@pytest.mark.parametrize(
    "line", ["a | b", "b < file", "b <<< text", "b <<'E'\nx\nE", "a <<E | b\nx\nE", "a | (b)"]
)
def test_a_command_is_fed_by(line):
    assert parse(line).commands[-1].is_fed


@pytest.mark.parametrize(
    ("line", "folders"),
    [
        ("cd a && x", {"a"}),
        ("cd a; x", {".", "a"}),
        ("cd a || x", {"."}),
        ("(cd a); x", {"."}),
        ("cd a && b 2>&1 | x", {"a"}),
        ("cd a && b 2>&1 | c; x", {".", "a"}),
        ("cd a && cd ../b && x", {"b"}),
    ],
)
def test_the_folders_that_the_last_command_may_run_in(line, folders):
    assert parse(line).commands[-1].folders == folders


@pytest.mark.parametrize(
    "line",
    [
        *("a 'open", "echo $((x))", "echo ${a[x]}", "echo `a`", "f() { a; }", "cd $x; a"),
        *("cat <<E\n`a`\nE", "cat <<E\n E\na\nE", "((x))", "a\\\nb", "while a; do cd b; done"),
    ],
)
def test_the_parser_is_not_sure_of(line):
    assert not parse(line).is_sure


def test_a_commit_message_in_a_here_document_is_only_data():
    line = parse("git commit -m \"$(cat <<'EOF'\nRun `rm x` and $(y)\nEOF\n)\"")
    assert line.is_sure
    assert [command.words[0].text for command in line.commands] == ["cat", "git"]


def test_a_line_after_a_long_pipe_is_a_command_of_its_own():
    line = 'a x | b -A3 "y" | c -20\nrm z 2>&1 | d'
    assert parse(line).is_sure
    assert ["rm", "z"] in texts(line)


def test_a_dash_before_a_here_document_is_kept():
    assert texts("git commit -F - <<'E'\nx\nE") == [["git", "commit", "-F", "-"]]


def test_deep_nesting_is_refused():
    with pytest.raises(Failure, match="nested"):
        parse("echo " + "$(a " * 500 + ")" * 500)


def test_a_long_chain_is_no_nesting():
    assert len(parse(" && ".join(["a"] * 5000)).commands) == 5000


PIECES = [
    *"ab1 '\"\\$#;&|<>(){}*~=!-,`\n\té",
    *(" ", " ", "a", "''", '"a b"', " | p ", " && p ", "; p ", "\np ", "$(p ", '"$(p a)"'),
    *(" 2>&1", " > o", " <<E\n", " <<'E' ", "\nE\n", " \\\n", "$x", "x=1 "),
]
# Bash calls this for each program that it cannot find, which with no PATH is all of them.
RECORDER = """PATH=/none
command_not_found_handle() { local IFS=$'\\1'; printf '%s\\0' "$*" >> "$CALLS"; }
eval "$1"; wait"""


@pytest.fixture(scope="module")
def calls_of(tmp_path_factory):
    def calls_of(line):
        folder = tmp_path_factory.mktemp("bash")
        record = folder / ".calls"
        record.touch()
        env = {"CALLS": str(record), "HOME": str(folder), "PATH": os.defpath}
        command = ["bash", "-c", RECORDER, "bash", line]
        subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True)
        made = {path.name for path in folder.iterdir()} - {".calls"}
        return [call.split("\1") for call in record.read_text().split("\0")[:-1]], made

    return calls_of


@settings(max_examples=int(os.environ.get("LINES_TO_TRY", 400)))
@example(["\\ ", "a"])
@example(['"a"', "#", ";p"])
@example(["\n", "\\", "a"])
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_bash_runs_and_writes_only_what_a_sure_parse_names(calls_of, pieces):
    source = "p " + "".join(pieces)
    line = parse(source)
    words = [word for command in line.commands for word in command.words]
    files = [r.file for command in line.commands for r in command.redirections]
    if not line.is_sure or "~" in source or any(file.kind != "literal" for file in files):
        return
    calls, made = calls_of(source)
    assert made <= {file.text for file in files}
    if all(word.kind == "literal" for word in words):
        assert all(call in texts(source) for call in calls)
    elif all(command.words[0].kind == "literal" for command in line.commands if command.words):
        assert {call[0] for call in calls} <= {words[0] for words in texts(source) if words}


ROWS = [row for name, row in vars(programs).items() if name.isupper() and isinstance(row, str)]
WORDS = sorted({word for row in ROWS for word in re.findall(r"[-\w]+", row)})


@pytest.mark.parametrize("row", [programs.CHECK, programs.EXACT, programs.INSTALL])
def test_the_rough_pattern_of_a_row_lets_through_all_that_the_exact_one_matches(row):
    rng, exact, found = random.Random(0), programs._compiled(row, programs._OPTIONS), 0
    likely = ["uv", "run", "npm", "git", "go", "test", "add", "-q", "-C", "--with", "x"]
    for _ in range(5000):
        words = tuple(rng.choice(rng.choice([likely, likely, WORDS])) for _ in range(5))
        match = exact.match(programs.joined(words))
        assert programs.leading(words, row) == (words[: match[0].count(" ")] if match else ())
        found += bool(match)
    assert found > 20
