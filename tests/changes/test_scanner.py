"""Finding what changed: the fast path, a full scan and a plain comparison agree."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from dsh_acp.lib import git as safe_git
from dsh_acp.lib.naming import named
from dsh_acp.lib.snapshot_store import SnapshotStore, size_of
from dsh_plugins.changes.record import pruning
from dsh_plugins.changes.record.scanner import expiry, stamps
from dsh_plugins.changes.record.scanner import tree as trees
from dsh_plugins.changes.record.scanner.messages import ScanRequest, Setup
from dsh_plugins.changes.record.scanner.scanner import Scanner
from harness.git import git
from harness.rewinding import tree

NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/f", "g", "g/a", "out", "out/a", "d/x.log"]
MB = 2**20

needs_inotify = pytest.mark.skipif(not Path("/proc/sys/fs/inotify").exists(), reason="Linux only")


class Watching:
    """A scanner in this process, with a command always running."""

    def __init__(self, root, store, watch=True, max_bytes=2**30):
        self.scanner = Scanner(Setup(root, store.folder, str(root), set(), max_bytes, watch))
        self.bookmark = None
        self.first = self.scan()

    def scan(self):
        request = ScanRequest(
            "s", "command", safe_git.command(os.environ["PATH"]), 8 * MB, since=self.bookmark
        )
        findings = self.scanner.scan(request)
        self.scanner.tidy()
        self.bookmark = findings.bookmark
        return findings

    def changed(self):
        return [change.path for change in self.scan().changes]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def store(root, tmp_path):
    store = SnapshotStore.of(tmp_path / "home", str(root))
    yield store
    store.close()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def commit(root, *options):
    time.sleep(2 * stamps.TICK / stamps.SECOND)  # or git's index would not vouch for the files
    for words in (["init", "-q"], [*options, "add", "."], ["commit", "-qm", "All"]):
        git(root, *words)


def random_command(rng):
    one, two = rng.sample(NAMES, 2)
    word = rng.choice(["one", "two", "six"])
    return rng.choice(
        [
            f"echo {word} > {one}",
            f"echo {word} >> {one}",
            f"touch -r {one} .time; echo {word} > {one}; touch -r .time {one}",
            f"mkdir -p {one}",
            f"mkdir -p {one}; echo {word} > {one}/a",
            f"rm -rf {one}",
            f"mv -T {one} {two}",
            f"mv -T {one} swap; mv -T {two} {one}; mv -T swap {two}",
            f"cp -rT {one} {two}",
            f"ln -sT {two} {one}",
            f"ln -fT {one} {two}",
            f"ln -T {one} brief && echo {word} >> brief; rm -f brief",
            f"chmod {rng.choice(['700', '755'])} {one}",
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_path_finds_exactly_what_a_full_scan_finds(root, store, seed):
    rng, found = random.Random(seed), 0
    (root / ".gitignore").write_text("/out\n*.log\n")
    fast, full = Watching(root, store), Watching(root, store, watch=False)
    for _ in range(30):
        before, line = tree(root), "; ".join(random_command(rng) for _ in range(rng.randint(1, 5)))
        subprocess.run(["bash", "-c", line], cwd=root, capture_output=True)
        changes, after = fast.scan().changes, tree(root)
        states = [(change.path, change.before, change.after) for change in changes]
        assert states == [(c.path, c.before, c.after) for c in full.scan().changes], line
        differing = {path for path in before | after if before.get(path) != after.get(path)}
        assert {change.path for change in changes} == differing, line
        for path, (kind, _, content), _ in states:
            assert kind != "file" or store.read(content) == before[path][1]
        found += len(changes)
    assert found > 10


@needs_inotify
def test_the_fast_path_scans_only_what_changed(root, store, monkeypatch):
    for number in range(50):
        (root / str(number)).touch()
    watching, looked_at, stamp = Watching(root, store), [], trees._stamp
    monkeypatch.setattr(trees, "_stamp", lambda path: looked_at.append(path) or stamp(path))
    (root / "7").write_text("new")
    assert watching.changed() == ["7"]
    assert looked_at == [f"{root}/", f"{root}/7"]


@needs_inotify
def test_a_change_is_found_after_the_queue_of_events_overflows(root, store):
    watching = Watching(root, store)
    for name in ("a", "b"):
        (root / name).touch()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
        os.utime(root / "ab"[number % 2])
    (root / "late").touch()
    assert watching.changed() == ["a", "b", "late"]


def test_a_clean_file_is_not_copied_and_outlasts_its_repository(root, store):
    data = os.urandom(MB)
    write(root / "d/a", data)
    commit(root)
    watching = Watching(root, store)
    assert max(size for _, size, _, _ in store.listing()) < MB / 10
    subprocess.run(["rm", "-rf", ".git", "d/a"], cwd=root, check=True)
    [change] = watching.scan().changes
    assert store.read(change.before[2]) == data


@pytest.mark.parametrize(
    ("attributes", "setting", "data"),
    [
        ("* text", "a.b=c", b"one\r\ntwo\n"),
        ("* ident", "a.b=c", b"$Id: 1 $\n"),
        ("a filter=up", "filter.up.clean=tr a-z A-Z", b"same size\n"),
        ("", "core.autocrlf=true", b"one\r\ntwo\r\n"),
    ],
)
def test_a_file_that_git_converts_comes_back_as_it_was(root, store, attributes, setting, data):
    write(root / "a", data)
    (root / ".gitattributes").write_text(attributes)
    commit(root, "-c", setting, "-c", "core.safecrlf=false")
    watching = Watching(root, store)
    (root / "a").unlink()
    [change] = watching.scan().changes
    assert store.read(change.before[2]) == data


@pytest.mark.parametrize(
    ("files", "is_cache"),
    [
        (["node_modules/a"], True),
        (["env/pyvenv.cfg"], True),
        (["out/CACHEDIR.TAG"], True),
        (["target/a", "pom.xml"], True),
        (["target/a"], False),
        (["out/a"], False),
        (["src/CACHEDIR.TAG"], False),
    ],
)
def test_what_counts_as_a_cache(root, store, files, is_cache):
    (root / ".gitignore").write_text("out/\ntarget/\n")
    for name in files:
        write(root / name, b"x")
    watching = Watching(root, store)
    subprocess.run(["rm", "-r", Path(files[0]).parent], cwd=root, check=True)
    assert (files[0] not in watching.changed()) == is_cache


def test_a_folder_with_a_tracked_file_is_no_cache(root, store):
    write(root / "node_modules/a", b"old")
    commit(root)
    watching = Watching(root, store)
    write(root / "node_modules/a", b"new")
    assert watching.changed() == ["node_modules/a"]


def test_a_folder_with_too_many_files_is_named_as_having_no_copy(root, store, monkeypatch):
    monkeypatch.setattr(trees, "MAX_PATHS", 10)
    for number in range(20):
        write(root / f"many/{number}", b"")
    assert Watching(root, store).first.unkept == ["many/"]


def test_the_next_scanner_reads_only_the_files_that_changed(root, store, monkeypatch):
    monkeypatch.setattr(stamps, "TICK", 0)
    write(root / "same", b"x" * 1000)
    write(root / "other", b"old")
    Watching(root, store)
    write(root / "other", b"newer")
    assert Watching(root, store).scanner._copier.added == len(b"newer")


def test_the_oldest_copies_go_when_the_store_is_full_but_none_that_is_needed(root, store):
    write(root / "kept", kept := os.urandom(MB))
    watching = Watching(root, store, max_bytes=4 * MB)
    for _ in range(10):
        write(root / "a", os.urandom(2 * MB))
        watching.scan()
    assert size_of(store.folder) < 9 * MB
    (root / "kept").unlink()
    [change] = watching.scan().changes
    assert store.read(change.before[2]) == kept


def test_old_copies_expire_and_so_does_the_store_of_a_workspace_that_is_gone(
    root, store, monkeypatch
):
    gone = SnapshotStore.of(store.folder.parents[1], str(root / "gone"))
    gone.add(b"of no use")
    gone.close()
    old, now = store.add(b"old"), time.time()
    pruning.sweep(store.folder.parent, MB)
    assert gone.exists
    monkeypatch.setattr(time, "time", lambda: now + 8 * expiry.DAY)
    pruning.sweep(store.folder.parent, MB)
    assert not gone.folder.exists() and store.read(old) == b"old"
    monkeypatch.setattr(time, "time", lambda: now + 91 * expiry.DAY)
    new = store.add(b"new")
    pruning.sweep(store.folder.parent, MB)
    assert (store.read(old), store.read(new)) == (None, b"new")


def test_the_days_without_a_workspace_count_from_when_it_was_first_missed(root, store):
    gone = SnapshotStore.of(store.folder.parents[1], str(root / "unplugged"))
    gone.add(b"only copy")
    gone.close()
    for path in (*gone.folder.iterdir(), gone.folder):
        os.utime(path, (time.time() - 30 * expiry.DAY,) * 2)
    pruning.sweep(store.folder.parent, MB)
    assert gone.exists


def test_too_many_names_are_cut_with_a_count():
    assert named(f"d{number}/a" for number in range(60)).endswith("` and 10 more")


@pytest.mark.parametrize("rules", [".gitignore", "out/.gitignore", ".git/info/exclude"])
def test_a_rule_that_a_command_adds_holds_for_the_files_that_it_makes(root, store, rules):
    write(root / "out/a", b"one")
    commit(root)
    time.sleep(2 * stamps.TICK / stamps.SECOND)  # so that git is started before the command
    watching = Watching(root, store)
    write(root / rules, b"*.log\n")
    write(root / "out/x.log", b"two")
    assert {c.path: c.ignored for c in watching.scan().changes}["out/x.log"]


def test_gits_objects_count_for_the_stores_size_once_the_repository_has_lost_them(root, store):
    write(root / "a", random.Random(0).randbytes(MB))
    commit(root)
    Watching(root, store)
    assert size_of(store.folder) < MB
    shutil.rmtree(root / ".git")
    assert size_of(store.folder) > MB
