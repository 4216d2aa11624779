"""The profile that macOS would be given. Seatbelt itself cannot run here."""

import re
from pathlib import Path

import pytest

from dsh_acp.seams.processes import Launch
from dsh_plugins.safety.boundary import SECRET_IN_HOME
from dsh_plugins.safety.sandbox import planner, seatbelt
from dsh_plugins.safety.sandbox.plan import Plan
from dsh_plugins.safety.sandbox.private_home import place_for


def wrapped(rules=None, network=False, **more):
    return seatbelt.wrap(Launch(("ls",), Path("/")), Plan(rules or {}, Path("/t"), network, **more))


def profile(*given, **more):
    return wrapped(*given, **more)[2]


@pytest.mark.parametrize(
    "name",
    [
        *("RootDomainUserClient", "com.apple.PowerManagement.control", "user-preference-read"),
        *("kern.grade_cputype", "com.apple.bsd.dirhelper", "opendirectoryd.membership"),
        *("com.apple.FSEvents", "kern.tcsm_enable", "com.apple.cfprefsd.agent"),
    ],
)
def test_it_allows_what_ordinary_programs_need(name):
    assert name in profile()


def test_its_last_word_denies_the_fcntls_that_write_through_a_reading_descriptor():
    assert profile({Path("/w"): "write"}).endswith("(deny system-fcntl (fcntl-command 80 110))")


@pytest.mark.parametrize("more", [{}, {"network": True}, {"gateway_port": 1}, {"is_closed": True}])
def test_its_brackets_balance(more):
    text = profile({Path("/a"): "write", Path("/b"): "read", Path("/c"): "none"}, **more)
    assert text.count("(") == text.count(")")


def test_it_reaches_only_the_ports_of_its_proxy_and_those_that_the_user_opened():
    assert "remote ip" not in profile()
    lines = profile(gateway_port=4321, ports=(5432,)).splitlines()
    assert [line for line in lines if "remote ip" in line] == [
        f'(allow network-outbound (remote ip "localhost:{port}"))' for port in (4321, 5432)
    ]


def test_it_can_use_unix_sockets_only_in_its_temp_folder():
    words = wrapped()
    assert 'network-bind network-inbound network-outbound (subpath (param "P0"))' in words[2]
    assert words[3] == "-DP0=/t"
    assert "network-" not in profile(only_reads=True)


def test_a_reader_is_not_given_every_file():
    assert "(allow file-read* file-read-data)" in profile()
    assert "(allow file-read* file-read-data)" not in profile(is_closed=True)


@pytest.mark.parametrize("operation", ["file-read-data", "file-write-unlink"])
def test_an_operation_that_is_denied_by_name_is_allowed_again_by_name(operation):
    """Seatbelt prefers a named operation to a wildcard, whatever their order."""
    text = profile({Path("/h"): "none", Path("/h/cache"): "write", Path("/h/tools"): "read"})
    wildcard = f"{operation.rpartition('-')[0]}*"
    rules = [rule for rule in re.findall(r"\(allow [^()]*", text) if wildcard in rule]
    assert rules
    assert all(operation in rule for rule in rules)


def test_the_folders_around_a_hidden_file_cannot_be_renamed():
    words = wrapped({Path("/w"): "write", Path("/w/a/b/key"): "none"})
    paths = dict(word[2:].split("=") for word in words if word.startswith("-DP"))
    kept = re.findall(r'deny file-write-unlink \(literal \(param "(\w+)"', words[2])
    assert {paths[name] for name in kept} == {"/w", "/w/a", "/w/a/b"}


def test_the_private_home_has_no_space_in_its_path(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    place = place_for("/w", Path("/Users/a/Library/Application Support/dsh-acp"))
    assert place.parent == Path("/Users/a/Library/Caches/dsh-acp/homes")


def test_paths_are_parameters_with_the_innermost_last():
    words = wrapped({Path('/w/") (allow default'): "none", Path("/w"): "write"})
    assert "allow default" not in words[2]
    assert words[3:5] == ("-DP0=/w", '-DP1=/w/") (allow default')


def test_the_folders_that_mktemp_and_tmp_mean_are_writable(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr("os.confstr", {65537: "/var/folders/ab/T/"}.get)
    assert planner.machine_temp_folders() == [Path("/private/tmp"), Path("/var/folders/ab/T")]


@pytest.mark.parametrize("browser", ["Google/Chrome", "Firefox"])
def test_browser_profiles_are_secret(browser):
    assert f"Library/Application Support/{browser}" in SECRET_IN_HOME
