"""Tiny projects with the real clangd, gopls and rust-analyzer."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import call, need

pytestmark = pytest.mark.interop


def edit(name, old, new):
    return call("edit", file_path=name, old_string=old, new_string=new)


def open_project(world, files):
    del world.env["DSH_ACP_LSP"]
    world.configure('mode = "auto"\n[plugins.lsp]\nwait_seconds = 40')
    for name, text in files.items():
        world.write(name, text)
    assert world.run("trust", "--yes").returncode == 0
    return world.open()


def test_clangd_reports_what_a_header_breaks_and_answers_for_unchanged_files(world):
    need("clangd")
    commands = [
        {"directory": str(world.workspace), "file": name, "arguments": ["cc", "-c", name]}
        for name in ("lib.c", "main.c")
    ]
    files = {
        "compile_commands.json": json.dumps(commands),
        "lib.h": "int twice(int n);\n",
        "lib.c": '#include "lib.h"\n/* one */\nint twice(int n) { return 2 * n; }\n',
        "main.c": '#include "lib.h"\nint old = missing;\nint main(void) { return twice(1); }\n',
    }
    *comments, broken, asked, fixed, by_command = world.turn(
        *open_project(world, files),
        edit("lib.c", "one", "two"),
        edit("lib.c", "two", "three"),
        edit("lib.h", ";", "; /* one */"),
        edit("lib.h", "one", "two"),
        edit("lib.h", "int n", "int n, int m"),
        call("lsp", operation="diagnostics", file_path="lib.c"),
        edit("lib.h", ", int m", ""),
        call("bash", command="sed -i 's/int n/void/' lib.h"),
    )
    assert [*comments, fixed] == ["Changed lib.c."] * 2 + ["Changed lib.h."] * 3
    for result in (broken, by_command):
        assert "\nmain.c:3:" in result and "\nlib.c:3:" in result and "missing" not in result
    assert "onflicting types" in asked


def test_gopls_reports_what_an_edit_breaks_in_another_package(world):
    need("gopls")
    files = {
        "go.mod": "module example.test/m\n\ngo 1.19\n",
        "lib/lib.go": "package lib\n\n// one\nfunc Twice(n int) int { return 2 * n }\n",
        "main.go": 'package main\n\nimport "example.test/m/lib"\n\nfunc main() { lib.Twice(1) }\n',
    }
    *comments, broken, fixed = world.turn(
        *open_project(world, files),
        edit("lib/lib.go", "one", "two"),
        edit("lib/lib.go", "two", "three"),
        edit("lib/lib.go", "n int", "n, m int"),
        edit("lib/lib.go", "n, m int", "n int"),
    )
    assert [*comments, fixed] == ["Changed lib/lib.go."] * 3
    assert "\nmain.go:5:" in broken


def test_rust_analyzer_reports_what_the_very_first_edit_breaks(world):
    # rustup's stand-ins come first on PATH, and would look for a toolchain in the empty home.
    server = Path(need("/usr/bin/rust-analyzer"))
    sysroot = subprocess.check_output([need("rustc"), "--print", "sysroot"], text=True).strip()
    world.env["PATH"] = os.pathsep.join([f"{sysroot}/bin", str(server.parent), world.env["PATH"]])
    files = {
        "Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/maths.rs": "// one\npub fn same(n: i32) -> i32 {\n    n\n}\n",
        "src/main.rs": "mod maths;\n\nfn main() {\n    maths::same(1);\n}\n",
    }
    broken, *harmless = world.turn(
        *open_project(world, files),
        edit("src/maths.rs", "n: i32", "n: i32, _m: i32"),
        edit("src/maths.rs", ", _m: i32", ""),
        edit("src/maths.rs", "one", "two"),
    )
    assert "\nsrc/main.rs:4:" in broken
    assert harmless == ["Changed src/maths.rs."] * 2
