"""A compiled graph is never served for code, weights or a configuration other than its own."""

import importlib
import json
import sys

import pytest
import torch

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime import Runtime, export, identity

FILES = {
    "__init__.py": "",
    "parts.py": "GAIN = 2\n\ndef scaled(x, gain=GAIN):\n    return gain * x\n\ndef unused():\n    return 1\n",
    "network.py": """
import torch
from maskstream_core.runtime import Network
from sample.parts import scaled

class Sample(Network):
    free_axes = {"x": ()}

    def examples(self):
        return [(torch.ones(1, 2),)]

    def forward(self, x):
        return (scaled(x),)
""",
}


@pytest.fixture
def written(tmp_path_factory, monkeypatch):
    """Gives the network afresh, with one edit to the module that it calls."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))

    def write(old="", new=""):
        folder = tmp_path_factory.mktemp("source") / "sample"
        folder.mkdir()
        for name, text in FILES.items():
            (folder / name).write_text(text.replace(old, new) if name == "parts.py" else text)
        for name in "sample", "sample.parts", "sample.network":
            sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(folder.parent)
        return importlib.import_module("sample.network").Sample

    return write


@pytest.fixture
def checkpoint(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    return Checkpoint("sample", tmp_path, "weights")


@pytest.mark.parametrize("edit", [("gain * x", "(gain + 1) * x"), ("GAIN = 2", "GAIN = 3")], ids=["code", "constant"])
def test_an_edit_to_what_a_network_calls_reaches_its_graph(written, checkpoint, edit):
    answers = [Runtime("cpu").load(written(*own), checkpoint)(torch.ones(1, 2))[0].tolist() for own in ((), edit)]
    assert answers == [[[2, 2]], [[3, 3]]]


def test_an_edit_beside_it_compiles_nothing(written, checkpoint):
    before = identity.identity(written(), checkpoint)
    assert identity.identity(written("return 1", "return 2"), checkpoint) == before


def test_the_quantiser_the_libraries_and_the_configuration_count_too(written, checkpoint, monkeypatch):
    def another_quantiser(network, examples, path):
        pass

    another_quantiser.__module__ = export.__name__
    network = written()
    names = [identity.identity(network, checkpoint)]
    monkeypatch.setattr(export, "_quantize", another_quantiser)
    names.append(identity.identity(network, checkpoint))
    monkeypatch.setattr(identity, "version", lambda library: "99")
    names.append(identity.identity(network, checkpoint))
    (checkpoint.folder / "config.json").write_text(json.dumps({"hidden_act": "relu"}))
    names.append(identity.identity(network, checkpoint))
    assert len(set(names)) == 4
