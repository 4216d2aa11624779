"""Real Zed on a virtual screen, with the agent in its panel."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness.editor import wait_for

NEW_THREAD, ALLOW_ONCE, NEXT_MODE = "F9", "F10", "F8"
_BINDINGS = {
    "f8": "agent::CycleModeSelector",
    "f9": ["agent::NewExternalAgentThread", {"agent": {"custom": {"name": "dsh"}}}],
    "f10": "agent::AllowOnce",
}
_SETTINGS = {
    "telemetry": {"diagnostics": False, "metrics": False},
    "auto_update": False,
    "auto_install_extensions": {"html": False},
    "enable_language_server": False,
    "session": {"trust_all_worktrees": True},
    "agent": {"default_width": 620},
}


class Screen:
    def __init__(self, env):
        self._env = env

    def press(self, key):
        self._run("xdotool", "key", key)
        time.sleep(1)

    def type(self, text):
        self._run("xdotool", "type", "--", text)
        time.sleep(1)

    def send(self, prompt):
        self.type(prompt)
        self.press("Return")

    def title(self):
        return self._run("xdotool", "getactivewindow", "getwindowname")

    def screenshot(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            time.sleep(5)  # drawing in software is slow
            self._run("import", "-window", "root", str(Path(folder, f"{name}.png")))

    def _run(self, *command):
        return subprocess.run(command, env=self._env, capture_output=True, text=True).stdout


@contextlib.contextmanager
def zed(world, file):
    """Zed with `file` open and focused, and connected by `dsh-acp setup`."""
    assert _has_no_route(), "run this under loopback-only"
    config = world.user_home / ".config/zed"
    world.write(config / "settings.json", json.dumps(_SETTINGS))
    world.write(config / "keymap.json", json.dumps([{"bindings": _BINDINGS}]))
    assert world.run("setup", "zed", "--write").returncode == 0
    # Software Vulkan draws a black window on Xvfb. With no driver for it, Zed uses OpenGL.
    env = world.env | {
        "VK_ICD_FILENAMES": "none",
        "ZED_ALLOW_EMULATED_GPU": "1",
        "ZED_ALLOW_ROOT": "true",
    }
    display = ("Xvfb", "-noreset", "-displayfd", "1", "-screen", "0", "1400x850x24")
    with _running(*display, env=env) as server:
        env["DISPLAY"] = f":{int(server.stdout.readline())}"
        editor = (os.environ["ZED_EDITOR"], str(world.workspace), str(file))
        with _running("openbox", env=env), _running(*editor, env=env):
            screen = Screen(env)
            assert wait_for(lambda: file.name in screen.title(), 60), "Zed did not open the file"
            time.sleep(3)
            yield screen


def _has_no_route():
    """Zed calls its makers' servers if it can."""
    return len(Path("/proc/net/route").read_text().splitlines()) <= 1


@contextlib.contextmanager
def _running(*command, env):
    output = subprocess.PIPE if command[0] == "Xvfb" else subprocess.DEVNULL
    process = subprocess.Popen(
        command, env=env, stdout=output, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
