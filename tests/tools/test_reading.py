"""`read`, `glob` and `grep`."""

import io
import json
import os

from harness import Reply, call


def test_read_pages_and_explains(world):
    world.write("long.txt", "".join(f"line {n}\r\n" for n in range(1, 3001)))
    world.write("image.bin", b"\0\1\2")
    os.mkfifo(world.workspace / "pipe")
    editor, session = world.open()
    first, page, binary, pipe, missing = world.turn(
        editor,
        session,
        call("read", file_path="long.txt", limit=None),
        call("read", file_path="long.txt", offset="2999", limit=5),
        *(call("read", file_path=name) for name in ("image.bin", "pipe", "missing")),
    )
    assert first.endswith("2000\tline 2000\n(The file has 3000 lines. Read on with offset=2001.)")
    assert page == "2999\tline 2999\n3000\tline 3000"
    assert "binary" in binary
    assert pipe.startswith("Not a regular file")
    assert missing == f"No such file or directory: {world.workspace}/missing"


def test_search_honours_ignore_files_and_takes_patterns_as_text(world):
    for name in ("src/a.py", "src/deep/b b.ts", ".github/c.yml", "build/d.py", "e.log", ".git/f"):
        world.write(name, "first\r\n--needle: 1\r\n")
    world.write(".gitignore", "build/\n*.log\n")
    world.write("many.txt", "hay\n" * 500)
    world.env["PATH"] = "/nowhere"
    editor, session = world.open()
    braces, name, ignored, everywhere, included, one, bad, many = world.turn(
        editor,
        session,
        call("glob", pattern="src/**/*.{py,ts}"),
        call("glob", pattern="*.py"),
        call("glob", pattern="*.log"),
        call("grep", pattern="--needle"),
        call("grep", pattern="needle", include="*.ts", path="src"),
        call("grep", pattern="^f", path="src/a.py"),
        call("grep", pattern="("),
        call("grep", pattern="hay"),
    )
    assert (braces, name) == ("src/a.py\nsrc/deep/b b.ts", "src/a.py")
    assert ignored.startswith("Nothing found. Ignored files are searched only if")
    files = [line.partition(":")[0] for line in everywhere.splitlines()]
    assert files == [".github/c.yml", "src/a.py", "src/deep/b b.ts"]
    assert (included, one) == ("src/deep/b b.ts:2:--needle: 1", "src/a.py:1:first")
    assert "regex parse error" in bad
    assert many.endswith(
        "many.txt:200:hay\n(200 of 500 matching lines are shown. Narrow the search.)"
    )


def test_a_bad_call_is_explained_to_the_model(world):
    editor, session = world.open()
    unknown, bare, wrong = world.turn(
        editor, session, call("reed"), call("read"), Reply(calls=[("read", ["a"])])
    )
    assert unknown == "There is no tool `reed`. Did you mean `read`?"
    assert "missing required field `file_path`" in bare
    assert "must be a JSON object" in wrong


def test_a_title_shows_a_name_that_markdown_would_change(world):
    editor, session = world.open()
    names = ["a_b.py", "pkg/__init__.py", "app/[id].tsx"]
    for name in names:
        world.write(name, "x")
    world.turn(editor, session, *(call("read", file_path=name) for name in names))
    titles = [card["title"] for card in editor.cards()]
    assert titles == ["Read a_b.py", "Read `pkg/__init__.py`", "Read `app/[id].tsx`"]


def pdf_of(*pages):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def named(**fields):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in fields.items()})

    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer, file = PdfWriter(), io.BytesIO()
    for words in pages:
        page, content = writer.add_blank_page(200, 200), ContentStream(None, None)
        page[NameObject("/Resources")] = named(Font=named(F=font))
        content.set_data(f"BT /F 12 Tf ({words}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()


def test_read_shows_a_folder_a_pdf_and_a_notebook(world):
    outputs = [{"data": {"text/plain": ["2"], "image/png": "AAAA"}}]
    cell = {"cell_type": "code", "source": ["x = 1\n", "x + 1"], "outputs": outputs}
    world.write("docs/a.ipynb", json.dumps({"cells": [cell]}))
    world.write("docs/b.pdf", pdf_of("One", "Two", "Three"))
    world.write("docs/old/c.pdf", "damaged")
    folder, page, damaged, notebook = world.turn(
        *world.open(),
        call("read", file_path="docs"),
        call("read", file_path="docs/b.pdf", pages="2"),
        call("read", file_path="docs/old/c.pdf"),
        call("read", file_path="docs/a.ipynb"),
    )
    assert folder == "a.ipynb\nb.pdf\nold/"
    assert page == "--- Page 2 ---\nTwo\n(The PDF has 3 pages. Read on with offset=3.)"
    assert damaged.startswith("This PDF cannot be read")
    assert "(code) ---\nx = 1\nx + 1\nOutput: [image/png is left out]\n2\n" in notebook


def test_read_suggests_the_name_that_was_meant(world):
    meant = {
        "scr/confg.py": "src/config.py",
        "Shot 9.41 AM.txt": "Shot 9.41\u202fAM.txt",
        "café.txt": "cafe\u0301.txt",
    }
    for name in meant.values():
        world.write(name, "x")
    results = world.turn(*world.open(), *(call("read", file_path=name) for name in meant))
    for result, name in zip(results, meant.values(), strict=True):
        assert f"Did you mean {world.workspace / name}?" in result
