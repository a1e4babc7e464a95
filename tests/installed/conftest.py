"""Each distribution is built once: pip keeps the wheel that it makes from a repository."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections import namedtuple
from pathlib import Path

import pytest

from pipeline.project import ROOT, Result

LIBRARIES = Path(sysconfig.get_path("platlib"))
Built = namedtuple("Built", "installation wheel commit")


def run(*command, **options):
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, **options)
    return Result(done.returncode, done.stdout)


class Installation:
    def __init__(self, home):
        venv.create(home, symlinks=True)
        self.home, self.bin = home, home / "bin"
        (self.packages,) = home.glob("lib/*/site-packages")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        self.environment.pop("GPMBENCH_COMMIT", None)

    def install(self, *words, **environment):
        pip = [sys.executable, "-m", "pip", f"--python={self.bin / 'python'}"]
        return run(*pip, "install", "--no-deps", *words, env=self.environment | environment)

    def borrow(self, *patterns):
        """Dependencies from the tests' own environment, and never the project."""
        for found in (path for pattern in patterns for path in LIBRARIES.glob(pattern)):
            link = self.packages / found.name
            if "gpmbench" not in found.name and not link.exists():
                link.symlink_to(found)

    def run(self, program, *words, cwd, **environment):
        environment = self.environment | {"GPMBENCH_LOCKS": cwd} | environment
        return run(self.bin / program, *words, cwd=cwd, env=environment)

    def files(self):
        return {file: file.lstat().st_mtime_ns for file in self.packages.rglob("*")}


def install_from_git(base, subdirectory="", **environment):
    """The working tree is committed elsewhere, installed from there, and deleted."""
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a repository")
    repository = base / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.succeeded().screen.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", repository]
    for words in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=All"]):
        run(*git, *words).succeeded()
    commit = run(*git, "rev-parse", "HEAD").screen.strip()

    installation = Installation(base / "from git")
    installation.environment.pop("PIP_NO_CACHE_DIR", None)
    url = f"git+{repository.as_uri()}@{commit}{subdirectory}"
    done = installation.install(f"--cache-dir={base}/cache", url, **environment)
    if "No matching distribution" in done.screen and not os.environ.get("GPM_REQUIRE_NVCC"):
        pytest.skip("pip cannot fetch the build's requirements")
    done.succeeded()
    shutil.rmtree(repository)
    (wheel,) = base.glob("cache/wheels/**/*gpm*.whl")
    return Built(installation, wheel, commit)


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """`library` builds the same binding in full. Here it is unoptimised PTX."""
    quickly = {"NVCC_APPEND_FLAGS": "-arch=compute_75 -O0"}
    built = install_from_git(tmp_path_factory.mktemp("everything"), **quickly)
    built.installation.borrow("*")
    return built


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return install_from_git(tmp_path_factory.mktemp("library"), "#subdirectory=packaging/libgpm")


@pytest.fixture
def from_git(everything):
    return everything.installation


@pytest.fixture
def empty(tmp_path):
    return Installation(tmp_path / "from wheel")
