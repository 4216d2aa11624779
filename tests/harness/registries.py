"""Tiny packages for the folder that `Internet` serves as registry.test. Each prints 42."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from harness.git import git

PRIVATE = '[plugins.web-fetch]\nprivate_hosts = ["*.test", "127.0.0.2"]'


def packed(kind, files):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def wheel(world, served):
    about = "dep-1.0.dist-info"
    files = {"dep.py": "print(6 * 7)", f"{about}/RECORD": ""}
    files[f"{about}/METADATA"] = "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n"
    files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    world.write(served / "dep/dep-1.0-py3-none-any.whl", packed("zip", files))


def npm_package(world, served, name="dep"):
    version = {"name": name, "version": "1.0.0"}
    files = {"package/package.json": json.dumps(version), "package/index.js": "console.log('42')"}
    archive = packed("tar", files)
    world.write(served / f"{name}.tgz", archive)
    digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
    version["dist"] = {
        "tarball": f"http://registry.test/{name}.tgz",
        "integrity": f"sha512-{digest}",
    }
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    listing["time"] = dict.fromkeys(("1.0.0", "modified"), "2020-01-01T00:00:00.000Z")
    world.write(served / name, json.dumps(listing))


def maven_artifact(world, served):
    """`test:dep:1`, as a parent that gives the version 42, and as a jar."""
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>"
        "<artifactId>{}</artifactId><version>1</version><packaging>{}</packaging>"
        "<name>answer 42</name></project>"
    )
    world.write(served / "test/parent/1/parent-1.pom", pom.format("parent", "pom"))
    world.write(served / "test/dep/1/dep-1.pom", pom.format("dep", "jar"))
    world.write(served / "test/dep/1/dep-1.jar", packed("zip", {"answer": "42"}))


def repository(folder):
    """Commit the folder's files, and make it one that git can fetch over plain HTTP."""
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "All")
    git(folder, "update-server-info")
    return git(folder, "rev-parse", "HEAD").strip()
