"""The Dockerfile without Docker: a virtual environment stands in for each image, and its `pip` steps run there."""

import json
import os
import re
import shutil
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from tests.deploy.manifests import run
from tests.support.processes import ROOT


def stages():
    """The instructions of each stage, after those of the stages that it is built on."""
    found = {}
    steps = []
    for line in (ROOT / "docker/Dockerfile").read_text().splitlines():
        instruction, _, value = line.partition(" ")
        if instruction == "FROM":
            parent, _, name = value.split()
            steps = found[name] = list(found.get(parent, ()))
        elif instruction.isupper():
            steps.append((instruction, value))
    return found


def pins(*files):
    lines = [line for file in files for line in (ROOT / "docker" / file).read_text().splitlines()]
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def copy_context(folder):
    """Only what .dockerignore lets through."""
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        for path in ROOT.glob(line[1:]) if line.startswith("!") else ():
            copy = folder / path.relative_to(ROOT)
            copy.parent.mkdir(exist_ok=True)
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
    return folder


class Image:
    def __init__(self, stage, folder):
        self._steps = stages()[stage]
        self.bin = folder / "bin"
        self.env = dict(pair.split("=", 1) for value in self._values("ENV") for pair in value.split())
        self.entrypoint = [json.loads(value) for value in self._values("ENTRYPOINT")]
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self._packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self.borrow(lambda name, _: name == "pip")
        (self.bin / "pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (self.bin / "pip").chmod(0o755)

    def borrow(self, wanted, source=None):
        """Link in installed packages, by name and version, to save installing gigabytes again.

        They lie outside the environment's own folder, where pip counts them as installed and never removes them.
        """
        shelf = self.bin.parent.with_name(f"{self.bin.parent.name}-borrowed")
        shelf.mkdir(exist_ok=True)
        (self._packages / "borrowed.pth").write_text(str(shelf))
        for package in distributions(path=[str(source._packages)] if source else sys.path):
            if wanted(canonicalize_name(package.name), package.version):
                for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                    if not (shelf / top).exists():
                        (shelf / top).symlink_to(package.locate_file(top))

    def build(self, context):
        for value in self._values("RUN"):
            command = re.sub(r"^--mount=\S+ ", "", value)
            if command.startswith("pip "):
                self.run("sh", "-c", command, cwd=context)
        return self

    def run(self, *command, **options):
        variables = {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "PIP_COMPILE": "0"}
        return run(*command, env=os.environ | variables, **options)

    def _values(self, wanted):
        return [value for instruction, value in self._steps if instruction == wanted]
