"""Real toolchains in `auto` mode, in a project inside the home, against a registry on loopback.

`tests/interop/install-toolchains` installs them. Each must work at the first try, with no question
but the one about the registry, and must leave the user's own home as it was.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import need, need_sandbox, registries
from harness.git import git
from harness.internet import Internet

pytestmark = [pytest.mark.interop, pytest.mark.timeout(300)]

TOOLS = Path(__file__).parents[2] / ".tools/toolchains"
REGISTRY = "http://registry.test"


class Project:
    def __init__(self, world, begin):
        self.world, self._begin, self.thread = world, begin, None
        self.served = Internet(world).folder

    def use(self, *folders):
        """Put these folders of the installed toolchains first on the PATH."""
        for folder in folders:
            if not (TOOLS / folder).is_dir():
                pytest.skip("tests/interop/install-toolchains has not been run")
            self.world.env["PATH"] = f"{TOOLS / folder}{os.pathsep}{self.world.env['PATH']}"

    def agent(self, line, answer="allow_once"):
        self.thread = self.thread or self._begin("auto")
        before = self._home()
        result = self.thread.bash(line, answer)
        assert "(Exit status" not in result
        assert "sandbox" not in result
        assert self._home() == before
        return result

    def agent_downloads(self, line):
        result = self.agent(line)
        assert [title.rpartition(" ")[2] for title in self.thread.asked] == ["registry.test"]
        return result

    def terminal(self, line):
        options = {"cwd": self.world.workspace, "env": self.world.env, "text": True}
        done = subprocess.run(["bash", "-c", line], capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def _home(self):
        files = (path for path in self.world.user_home.rglob("*") if not path.is_dir())
        return {f: f.lstat().st_mtime_ns for f in files if self.world.workspace not in f.parents}


@pytest.fixture
def project(world, begin):
    need_sandbox("bubblewrap")
    world.workspace = world.user_home / "code/my project"
    world.workspace.mkdir(parents=True)
    world.write(world.user_home / ".gitconfig", "[user]\nname = A\nemail = a@example.test\n")
    world.configure(registries.PRIVATE)
    return Project(world, begin)


@pytest.fixture
def node(world, project):
    """Only the user's own config names the registry."""
    project.use("conda/bin", "node/node_modules/.bin")
    for name in ("dep", "second", "third"):
        registries.npm_package(world, project.served, name)
    world.write(world.user_home / ".npmrc", f"registry={REGISTRY}/\nupdate-notifier=false\n")
    world.write("package.json", '{"name": "app"}')
    return project


@pytest.mark.parametrize("version", [10, 12])
def test_pnpm_takes_turns_with_the_users_terminal(node, version):
    node.use(*["pnpm10/node_modules/.bin"] * (version == 10))
    node.agent_downloads("pnpm add dep")
    assert node.terminal("pnpm add second && node -r dep -r second -e ''").endswith("42\n42")
    assert node.agent_downloads("pnpm add third && node -r second -r third -e ''").endswith("42")
    assert node.terminal("pnpm install --frozen-lockfile && node -r third -e ''").endswith("42")


def test_without_mounts_pnpm_asks_once_for_the_shared_store(world, node, begin):
    need_sandbox("landlock")
    node.use("pnpm10/node_modules/.bin")
    world.configure('[sandbox]\nprovider = "landlock"\n[permissions]\nallow.hosts = ["*.test"]')
    node.terminal("pnpm add dep")
    thread = begin("auto")
    assert thread.bash("pnpm add second && node -r second -e ''", "allow_always").endswith("42")
    assert ".local/share/pnpm/store" in thread.note
    assert "Cargo" not in thread.note
    assert "Exit status" not in thread.bash("pnpm add third")
    assert not thread.asked


def test_yarn_4(world, node):
    config = f"npmRegistryServer: {REGISTRY}\nunsafeHttpWhitelist: [registry.test]\n"
    world.write(world.user_home / ".yarnrc.yml", f"{config}enableTelemetry: false\n")
    node.terminal("YARN_HTTP_PROXY=$HTTP_PROXY yarn add dep")
    assert node.agent("yarn node -r dep -e ''") == "42"
    node.agent_downloads("yarn add second")
    assert node.terminal("yarn node -r dep -r second -e ''") == "42\n42"


def test_bun(node):
    assert node.agent_downloads("bun add dep && bun -e 'require(\"dep\")'").endswith("42")
    assert node.terminal("node -r dep -e ''") == "42"


def test_nodes_fetch(node):
    line = f"node -e 'fetch(\"{REGISTRY}/dep\").then(r => r.json()).then(p => console.log(p.name))'"
    node.world.env["NODE_EXTRA_CA_CERTS"] = node.world.env["CURL_CA_BUNDLE"]
    assert node.agent_downloads(line.replace("http:", "https:")).endswith("dep")


def test_playwright_downloads_and_also_finds_what_the_user_has(world, node):
    plan = node.terminal(
        f"PLAYWRIGHT_DOWNLOAD_HOST={REGISTRY} playwright-core install --dry-run ffmpeg"
    )
    [address] = {word for word in plan.split() if word.startswith(REGISTRY)}
    archive = registries.packed("zip", {"ffmpeg-linux": "#!/bin/sh\necho 42"})
    world.write(node.served / address.removeprefix(f"{REGISTRY}/"), archive)
    world.write(world.user_home / ".cache/ms-playwright/own/browser", "the user's")
    node.agent_downloads(f"PLAYWRIGHT_DOWNLOAD_HOST={REGISTRY} playwright-core install ffmpeg")
    line = "bash -c 'cd ~/.cache/ms-playwright; ffmpeg-*/ffmpeg-linux; cat own/browser'"
    assert node.agent(line) == "42\nthe user's"


def test_maven(world, project):
    need("mvn")
    registries.maven_artifact(world, project.served)
    mirror = f"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>{REGISTRY}</url></mirror>"
    world.write(
        world.user_home / ".m2/settings.xml", f"<settings><mirrors>{mirror}</mirrors></settings>"
    )
    named = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
    parent = f"<parent>{named}</parent>"
    world.write(
        "pom.xml",
        f"<project><modelVersion>4.0.0</modelVersion>{parent}<artifactId>app</artifactId></project>",
    )
    assert "BUILD SUCCESS" in project.agent_downloads("mvn -B validate")


def test_gradle(world, project):
    project.use("conda/bin")
    world.env["JAVA_HOME"] = str(TOOLS / "conda/lib/jvm")
    registries.maven_artifact(world, project.served)
    world.write(world.user_home / ".gradle/gradle.properties", f"registry={REGISTRY}\n")
    world.write("settings.gradle", "")
    world.write(
        "build.gradle",
        "repositories { maven { url = registry; allowInsecureProtocol = true } }\n"
        "configurations { used }\ndependencies { used 'test:dep:1' }\n"
        "println zipTree(configurations.used.singleFile).singleFile.text\n",
    )
    assert "\n42\n" in project.agent_downloads("gradle -q projects")


def test_pre_commit_also_inside_git_commit(world, project):
    project.use("python/bin")
    hook = "- {id: answer, name: answer, entry: answer, language: script, verbose: true}"
    world.write(project.served / "hooks/.pre-commit-hooks.yaml", hook)
    world.write(project.served / "hooks/answer", "#!/bin/sh\necho 42").chmod(0o755)
    revision = registries.repository(project.served / "hooks")
    used = {"repo": f"{REGISTRY}/hooks/.git", "rev": revision, "hooks": [{"id": "answer"}]}
    world.write(".pre-commit-config.yaml", json.dumps({"repos": [used]}))
    git(world.workspace, "init", "-q")
    project.agent("pre-commit install")
    assert len(project.thread.asked) == 1
    assert "\n42\n" in project.agent_downloads("git add -A && git commit -m First")
    assert "Passed" in project.agent("pre-commit run --all-files")


def test_tox(world, project):
    project.use("python/bin")
    registries.wheel(world, project.served)
    config = f"[global]\nindex-url = {REGISTRY}\ntrusted-host = registry.test\n"
    world.write(world.user_home / ".config/pip/pip.conf", config)
    world.write("tox.ini", "[testenv]\nskip_install = true\ndeps = dep\ncommands = python -m dep")
    assert "\n42\n" in project.agent_downloads("tox -e py")


def test_poetry_installs_where_the_users_terminal_looks(world, project):
    project.use("python/bin")
    registries.wheel(world, project.served)
    source = f'[[tool.poetry.source]]\nname = "own"\nurl = "{REGISTRY}"'
    world.write("pyproject.toml", f"[tool.poetry]\npackage-mode = false\n{source}")
    project.agent_downloads("poetry add dep")
    assert project.terminal("poetry run python -m dep") == "42"


def test_mise_has_the_users_tools_and_installs_more(world, project):
    project.use("conda/bin")
    for name in ("own", "new"):
        archive = registries.packed("tar", {f"bin/{name}": f"#!/bin/sh\necho {name} 42"})
        world.write(project.served / f"{name}.tar.gz", archive)
    tool = '"http:{0}" = {{ version = "1", url = "' + REGISTRY + '/{0}.tar.gz" }}\n'
    world.write("mise.toml", f"[tools]\n{tool.format('own')}")
    world.env["MISE_DISABLE_UPDATE_WARNING"] = world.env["MISE_HIDE_UPDATE_WARNING"] = "1"
    project.terminal("mise trust && mise install")
    assert project.agent("mise exec -- own") == "own 42"
    assert not project.thread.asked
    world.write("mise.toml", f"[tools]\n{tool.format('own')}{tool.format('new')}")
    assert project.agent_downloads("mise install && mise exec -- new").endswith("new 42")


def test_git_submodules(world, project):
    library = world.write(project.served / "lib/answer", "42").parent
    registries.repository(library)
    git(world.workspace, "init", "-q")
    project.agent_downloads(f"git submodule add {REGISTRY}/lib/.git lib && git commit -m First")
    project.agent("git submodule deinit -f lib")
    assert not project.thread.asked
    assert project.agent("git submodule update --init && cat lib/answer").endswith("42")
    assert project.agent("git submodule update && git status --short") == "(No output.)"
    assert not project.thread.asked


@pytest.mark.parametrize("mode", ["ask", "plan"])
def test_git_lfs(world, project, mode):
    need("git-lfs")
    project.terminal("git init -q && git lfs install")
    world.write("a.bin", "large")
    project.agent("git lfs track '*.bin' && git add -A && git commit -m First")
    assert "git-lfs" in git(world.workspace, "show", "HEAD:a.bin")
    world.write("a.bin", "LARGE")
    project.thread.mode(mode)
    assert project.agent("git status --short") == " M a.bin"
    assert not project.thread.editor.questions()


def test_a_tool_that_uv_installed_is_found_by_a_line_that_runs_unasked(world, project):
    files = {"yq.py": "def main(): print(6 * 7)", "yq-1.dist-info/RECORD": ""}
    files["yq-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: yq\nVersion: 1\n"
    files["yq-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files["yq-1.dist-info/entry_points.txt"] = "[console_scripts]\nyq = yq:main\n"
    wheel = world.write(world.root / "yq-1-py3-none-any.whl", registries.packed("zip", files))
    world.env["PATH"] = f"{world.user_home}/.local/bin{os.pathsep}{world.env['PATH']}"
    project.terminal(f"uv tool install --offline --python {sys.executable} {wheel}")
    assert project.agent("yq; touch a") == "42"
    project.thread.mode("ask")
    assert project.agent("yq --version") == "42"
    assert not project.thread.editor.questions()
