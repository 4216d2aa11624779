"""Real git, as the tests themselves run it."""

import subprocess


def git(cwd, *words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.test", "-c", "safe.directory=*"]
    return subprocess.check_output(["git", *identity, *map(str, words)], cwd=cwd, text=True)
