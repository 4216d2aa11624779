"""`glob` and `grep`, with the options that models ask for."""

import os
import sys

from harness import Editor, call, together


def test_context_names_counts_and_a_limit(world):
    world.write("a.txt", "1\nhit\n3\n4\n5\n6\nhit\r\n")
    world.write("b.py", "hit\n")
    editor, session = world.open()
    around, after, names, counts, limited, typed = world.turn(
        editor,
        session,
        call("grep", pattern="hit$", path="a.txt", **{"-C": 1}),
        call("grep", pattern="^3", **{"-A": 2}),
        call("grep", pattern="hit", output_mode="files_with_matches"),
        call("grep", pattern="hit", output_mode="count"),
        call("grep", pattern="hit", head_limit=1),
        call("grep", pattern="hit", type="py"),
    )
    assert around == "a.txt-1-1\na.txt:2:hit\na.txt-3-3\n--\na.txt-6-6\na.txt:7:hit"
    assert after == "a.txt:3:3\na.txt-4-4\na.txt-5-5"
    assert (names, counts, typed) == ("a.txt\nb.py", "a.txt:2\nb.py:1", "b.py:1:hit")
    assert limited == "a.txt:2:hit\n(1 of 3 matching lines are shown. Narrow the search.)"


def test_across_lines_and_only_the_match(world):
    world.write("a.txt", "begin\nid=1 id=2\nend\n")
    assert world.turn(
        *world.open(),
        call("grep", pattern="BEGIN.*2", multiline=True, ignore_case=True),
        call("grep", pattern=r"id=\d", **{"-o": True}),
    ) == ["a.txt:1:begin\na.txt:2:id=1 id=2", "a.txt:2:id=1\na.txt:2:id=2"]


def test_a_very_long_line_shows_the_part_that_matched(world):
    world.write("min.js", f"{'a' * 500_000}needle{'b' * 500_000}")
    [result] = world.turn(*world.open(), call("grep", pattern="ne+dle"))
    assert "aneedleb" in result and len(result) < 400


def test_a_missing_path_or_a_pipe_is_an_error(world):
    os.mkfifo(world.workspace / "pipe")
    world.write("source/a", "")
    missing, folder, pipe = world.turn(
        *world.open(),
        call("grep", pattern="x", path="sources"),
        call("glob", pattern="nowhere/*.py"),
        call("grep", pattern="x", path="pipe"),
    )
    assert missing.endswith(f"Did you mean {world.workspace}/source?")
    assert folder.startswith("No such file") and pipe.startswith("Not a regular file")


def test_globs_as_models_write_them(world):
    for name in ("app/[plot]/page.tsx", "app/a.ts", "app/a.test.ts", "app/deep/b.ts"):
        world.write(name, "x")
    assert world.turn(
        *world.open(),
        call("glob", pattern="app/[plot]/*.tsx"),
        call("glob", pattern=f"{world.workspace}/app/?.ts"),
        call("glob", pattern="app/deep/*", path="app"),
        call("grep", pattern="x", glob="*.tsx,*.test.ts", output_mode="files_with_matches"),
        call("grep", pattern="x", glob="!*.ts", output_mode="files_with_matches"),
    ) == [
        "app/[plot]/page.tsx",
        "app/a.ts",
        "app/deep/b.ts",
        "app/[plot]/page.tsx\napp/a.test.ts",
        "app/[plot]/page.tsx",
    ]


def test_installed_packages_are_left_out_unless_named(world):
    for name in ("own.py", "my env/lib/dep.py", "web/node_modules/dep/index.js", ".venv/lib/b.py"):
        world.write(name, "needle")
    for name, content in [
        ("my env/pyvenv.cfg", ""),
        (".venv/pyvenv.cfg", ""),
        (".venv/.gitignore", "*"),
    ]:
        world.write(name, content)
    assert world.turn(
        *world.open(),
        call("grep", pattern="needle"),
        call("glob", pattern="**/*.py"),
        call("glob", pattern="my env/**/*.py"),
        call("glob", pattern="**/node_modules/dep/*"),
        call("grep", pattern="needle", path=".venv"),
    ) == [
        "own.py:1:needle",
        "own.py",
        "my env/lib/dep.py",
        "web/node_modules/dep/index.js",
        ".venv/lib/b.py:1:needle",
    ]


def test_two_hundred_searches_at_once_with_few_file_descriptors(world):
    world.write("a", "needle")
    command = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", sys.executable, "-m", "dsh_acp"]
    editor = world.enter_context(Editor(command, world.env, world.workspace))
    editor.initialize()
    searches = together(*[call("grep", pattern="needle")] * 200)
    assert world.turn(editor, editor.new_session(), searches) == ["a:1:needle"] * 200


def test_glob_finds_an_ignored_file_by_its_path(world):
    world.write(".gitignore", "*.log\n")
    world.write("a.log", "")
    world.write("out/b.log", "")
    names = ["a.log", "out/b.log"]
    assert world.turn(*world.open(), *(call("glob", pattern=name) for name in names)) == names


def test_a_match_that_is_not_utf_8_gets_a_remark(world):
    world.write("a.txt", b"caf\xe9\n")
    [found] = world.turn(*world.open(), call("grep", pattern="caf"))
    assert found.startswith("a.txt:1:caf") and "not UTF-8" in found
