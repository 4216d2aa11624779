"""What `Files`, `Processes` and `Search` promise, asked of each provider alike."""

import errno
import os
import random
from contextlib import asynccontextmanager

import anyio
import pytest

from dsh_acp.kernel import Failure, Plugin
from dsh_acp.sdk import open_session
from dsh_acp.seams.files import MAX_FILE_BYTES, Entry, Files
from dsh_acp.seams.llm import Llm
from dsh_acp.seams.processes import Launch, Processes
from dsh_acp.seams.search import Match, Search
from dsh_acp.testing import ScriptedModel
from harness import interop

pytestmark = pytest.mark.anyio

NAMES = ["a b", "it's", '"q"', "two\nlines", "ends\n", "-rf", "$(x) `y` \\n *", "é:1:", ".x", "..y"]
NAMES.append(os.fsdecode(b"\xff\x01"))
BINARY = bytes(range(256)) + random.Random(1).randbytes(600_000) + b"\n\n\0"


@pytest.fixture(params=["local", "prefix", "with_ripgrep", "e2b", *interop("sshd", "busybox")])
def opened(request, tmp_path):
    here, there = tmp_path / "here", tmp_path / "the re"
    here.mkdir()
    there.mkdir()
    no_model = Plugin(lambda ctx: ctx.provide(Llm, ScriptedModel()), provides=(Llm,))
    config = {"plugins": {"models": {"use": no_model}}, "mode": "full-access"}
    if request.param != "local":
        address = {**request.getfixturevalue(request.param), "path": str(there)}
        config |= {"target": "box", "targets": {"box": address}}

    @asynccontextmanager
    async def open():
        async with open_session(here, config=config, home=tmp_path / "home") as agent:
            yield agent.scope, here if request.param == "local" else there

    return open


async def fails(code, awaitable):
    with pytest.raises(OSError) as caught:
        await awaitable
    assert caught.value.errno == code, caught.value


async def test_files_keep_any_name_and_any_bytes(opened):
    async with opened() as (scope, root):
        files, folder = scope[Files], root / "new" / "-fold\ner"
        for name, data in zip(NAMES, [BINARY, b"", *map(os.fsencode, NAMES)], strict=False):
            await files.write(folder / name, data)
            assert (folder / name).read_bytes() == data == await files.read(folder / name)
            await files.chmod(folder / name, 0o4751)
            assert await files.stat(folder / name) == Entry("file", len(data), 0o4751)
            await files.link(root / "links" / name, name)
            assert (await files.stat(root / "links" / name)).target == name
        assert await files.names(folder) == await files.names(root / "links") == sorted(NAMES)
        assert await files.names(folder.parent) == ["-fold\ner/"]
        await fails(errno.ENOTEMPTY, files.remove(folder))
        for name in NAMES:
            await files.remove(folder / name)
        assert await files.names(folder) == []
        await files.remove(folder)
        assert await files.stat(folder) is None


async def test_a_write_keeps_modes_and_links_and_errors_have_their_numbers(opened):
    async with opened() as (scope, root):
        files, file = scope[Files], root / "file"
        file.write_text("old")
        file.chmod(0o750)
        (root / "soft").symlink_to("file")
        await files.write(root / "soft", b"through")
        assert (file.read_text(), file.stat().st_mode & 0o777) == ("through", 0o750)
        (root / "hard").hardlink_to(file)
        await files.write(file, b"both")
        assert (root / "hard").read_text() == "both" and (root / "soft").is_symlink()
        os.mkfifo(root / "pipe")
        with (root / "huge").open("wb") as huge:
            huge.truncate(MAX_FILE_BYTES + 1)
        assert [(await files.stat(p)).kind for p in (root, root / "pipe")] == ["folder", "other"]
        assert await files.stat(file / "below") is None
        await fails(errno.ENOENT, files.read(root / "missing"))
        await fails(errno.ENOTDIR, files.read(file / "below"))
        await fails(errno.EISDIR, files.read(root))
        await fails(errno.EINVAL, files.read(root / "pipe"))
        await fails(errno.EFBIG, files.read(root / "huge"))
        await fails(errno.ENOENT, files.names(root / "missing"))
        await fails(errno.ENOTDIR, files.names(file))
        await fails(errno.ENOENT, files.remove(root / "missing"))
        await fails(errno.EEXIST, files.link(file, "x"))
        # The content of a write that fails must not be taken for commands.
        with pytest.raises(OSError):
            await files.write(file / "below", f"touch '{root}/ran'\n".encode() * 20_000)
        assert {*os.listdir(root)} - {".git"} == {"file", "hard", "huge", "pipe", "soft"}


async def test_resolve_agrees_with_the_system(opened):
    async with opened() as (scope, root):
        (root / "a/b").mkdir(parents=True)
        links = {"up": "..", "deep": "a/b", "whole": root / "a", "gone": "x/y", "odd": "a\n"}
        for name, to in links.items():
            (root / name).symlink_to(to)
        pick, parts = random.Random(2), [*links, "a", "b", "..", "none", root.name]
        paths = [root.joinpath(*pick.choices(parts, k=pick.randint(0, 4))) for _ in range(60)]
        assert await scope[Files].resolve_all(paths) == [path.resolve() for path in paths]


async def test_programs_get_their_words_folder_and_streams(opened):
    async with opened() as (scope, root):
        run, folder = scope[Processes].run, root / "-it's\nhere"
        folder.mkdir()
        script = 'printf "%s|" "$PWD" "$ODD" "$@"; cat; printf oops >&2; exit 255'
        argv, env = ("sh", "-c", script, "sh", "", "--", *NAMES), {"ODD": "a='\n$b"}
        done = await run(Launch(argv, folder, env=env, stdin=True), BINARY)
        words = "|".join([str(folder), env["ODD"], *argv[4:], ""])
        assert (done.status, done.stderr) == (255, b"oops")
        assert done.stdout == os.fsencode(words) + BINARY
        merged = await run(Launch(("sh", "-c", "cat; echo a; echo b >&2"), root, merge_stderr=True))
        assert (merged.status, merged.stdout) == (0, b"a\nb\n")
        await fails(errno.ENOENT, run(Launch(("no-such-program",), root)))
        await fails(errno.ENOENT, run(Launch(("true",), root / "missing")))
        async with scope[Processes].spawn(Launch(("cat",), root, stdin=True)) as process:
            for word in (b"one", b"two\0"):
                await process.stdin.send(word)
                assert await process.stdout.receive() == word
            process.kill()
            assert await process.wait() in (-9, 137)


async def test_a_tree_ends_with_its_block_or_its_root(opened, sleeper):
    command, count = sleeper

    async def reaches(number):
        with anyio.fail_after(20):
            while count() != number:
                await anyio.sleep(0.02)

    async with opened() as (scope, root):
        async with scope[Processes].spawn(Launch(("sh", "-c", command), root)):
            await reaches(2)
        await reaches(0)
        leaving = Launch(("sh", "-c", command.replace("wait", "read -r _")), root, stdin=True)
        async with scope[Processes].spawn(leaving) as process:
            await reaches(2)
            await process.stdin.send(b"\n")
            assert [data async for data in process.stdout] == []
            await reaches(0)


async def test_closing_ends_our_programs_and_no_others(opened):
    async with await anyio.open_process(["cat"]) as bystander:
        async with opened() as (scope, root):
            assert (await scope[Processes].run(Launch(("true",), root))).status == 0
        await anyio.sleep(0.2)
        assert bystander.returncode is None


async def test_search_finds_odd_names(opened):
    async with opened() as (scope, root):
        search = scope[Search]
        (root / "sub").mkdir()
        (root / "late.bin").write_bytes(b"\n" * 200_000 + b"\0")
        for name in NAMES:
            (root / "sub" / name).write_text("first\n-needle 42: x\r\n")
        paths = sorted(root / "sub" / name for name in NAMES)
        assert await search.glob("sub/*", root, 100) == paths
        assert len(await search.glob("*", root, 3)) == 3
        everywhere = [Match(path, 2, "-needle 42: x") for path in paths]
        assert await search.grep("-ne+dle [0-9]{2}|zzz", root, None, 100) == everywhere
        assert await search.grep("needle", root, "a *", 100) == [
            Match(root / "sub/a b", 2, "-needle 42: x")
        ]
        assert len(await search.grep("needle", root / "sub/-rf", None, 100)) == 1
        assert await search.grep("absent", root, None, 100) == []
        with pytest.raises(Failure):
            await search.grep("(", root, None, 100)
