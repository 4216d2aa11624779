"""The profile that macOS would be given. Seatbelt itself cannot run here."""

from pathlib import Path

import pytest

from dsh_acp.seams.processes import Launch
from dsh_plugins.safety.boundary import SECRET_IN_HOME
from dsh_plugins.safety.sandbox import planner, seatbelt
from dsh_plugins.safety.sandbox.plan import Plan


def wrapped(rules=None, network=False, **more):
    return seatbelt.wrap(Launch(("ls",), Path("/")), Plan(rules or {}, Path("/t"), network, **more))


def profile(*given, **more):
    return wrapped(*given, **more)[2]


@pytest.mark.parametrize(
    "name",
    [
        *("RootDomainUserClient", "com.apple.PowerManagement.control", "user-preference-read"),
        *("kern.grade_cputype", "com.apple.bsd.dirhelper", "opendirectoryd.membership"),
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


def test_it_reaches_only_the_port_of_its_proxy():
    assert "network-outbound" not in profile()
    outbound = [line for line in profile(gateway_port=4321).splitlines() if "network-" in line]
    assert outbound == ['(allow network-outbound (remote ip "localhost:4321"))']


def test_a_reader_is_not_given_every_file():
    assert "(allow file-read*)" in profile()
    assert "(allow file-read*)" not in profile(is_closed=True)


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
