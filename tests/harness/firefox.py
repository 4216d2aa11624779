"""Debian's Firefox, driven over Marionette, since Playwright needs a build of its own."""

import json
import socket
import subprocess
from contextlib import contextmanager

from marionette_driver.marionette import Marionette

from harness import need, wait_for


def preferences(dead_port):
    """All but loopback goes to a proxy that never answers, and no name is looked up."""
    return {
        "marionette.port": 0,
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": dead_port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": dead_port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
    }


@contextmanager
def firefox(profile):
    profile.mkdir()
    command = [need("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        settings = preferences(dead_end.getsockname()[1]).items()
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings]
        (profile / "user.js").write_text("".join(lines))
        with subprocess.Popen(command, env={"HOME": str(profile)}, **quiet) as process:
            try:
                port = profile / "MarionetteActivePort"
                assert wait_for(lambda: port.exists() and port.read_text(), 90)
                browser = Marionette("127.0.0.1", port=int(port.read_text()))
                browser.start_session()
                browser.timeout.implicit = 20
                yield browser
                browser.delete_session()
            finally:
                process.terminate()
