import zlib

import numpy as np
import pytest

from maskstream.cli.train import frames
from maskstream_core import loading
from maskstream_core.datasets.files import DataError
from maskstream_core.grounding.scorers import SCORERS_FILE, load_scorers
from maskstream_core.grounding.training.described import DESCRIPTIONS
from maskstream_core.grounding.vocabulary import VOCABULARY_FILE, Vocabulary
from maskstream_core.interfaces import Regions
from maskstream_core.language import nouns
from maskstream_core.minqvis.gate import unit
from maskstream_core.training.loop import train
from maskstream_core.training.recipe_files import read_recipe
from maskstream_core.weights import SHIPPED, load_weights
from tests.support.toy import COLOURS, ToySegmenter, boxes_of
from tests.training.shapes import write_squares


class Blind:
    """A region model that sees red squares and one box beside them, and an appearance model that sees nothing."""

    width = 16

    def _random(self, data):
        return unit(np.random.default_rng(zlib.crc32(data)).normal(size=self.width)).astype(np.float32)

    def embed_crops(self, crops):
        return np.array([self._random(crop.tobytes()) for crop in crops])

    def embed_texts(self, texts):
        return np.array([self._random(text.encode()) for text in texts])

    def query(self, phrase):
        return np.append(self._random(phrase.encode()), np.float32(1))

    def regions(self, image):
        boxes = np.vstack([boxes_of(image, COLOURS["red"]), [0, 0, 0.1, 0.1]])
        return Regions(boxes, np.c_[np.zeros((len(boxes), self.width)), np.r_[np.zeros(len(boxes) - 1), -3]])


def trained(folder, monkeypatch, ids):
    monkeypatch.setattr(loading, "load_eyes", lambda *arguments: (ToySegmenter(), Blind(), Blind()))
    write_squares(folder, ids=ids)
    train(
        read_recipe("grounding", ["schedule.steps=40", "penalty=0.01"]),
        folder,
        folder / "out",
        lambda path: lambda start: frames(path, start),
        lambda step: None,
    )
    return load_scorers(folder / "out" / SCORERS_FILE)


def test_the_recipe_learns_scorers_that_take_what_the_shipped_ones_take(tmp_path, monkeypatch):
    ids = [
        next(id for id, own in DESCRIPTIONS.items() if name in own.names) for name in ("boy", "snowboarder", "cyclist")
    ]
    scorers = trained(tmp_path, monkeypatch, ids)
    shipped = load_scorers(SHIPPED / SCORERS_FILE)
    assert {name: own.shape for name, own in scorers.items()} == {name: own.shape for name, own in shipped.items()}
    best, beside = np.tile(scorers["proposal"].mean.numpy(), (2, 1))
    best[:2], beside[:2] = 0, -3
    assert scorers["proposal"].odds(best) > scorers["proposal"].odds(beside) + 1
    assert Vocabulary.load(tmp_path / "out" / VOCABULARY_FILE, Blind(), Blind()).names == nouns.ALL


def test_stills_without_the_described_objects_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="no case for age, colour"):
        trained(tmp_path, monkeypatch, (0, 0, 0))


def test_the_shipped_words_are_the_listed_ones_and_another_model_embeds_them_anew():
    assert load_weights(SHIPPED / VOCABULARY_FILE, "words")[1]["names"] == nouns.ALL
    vocabulary = Vocabulary.load(SHIPPED / VOCABULARY_FILE, Blind(), Blind())
    assert (vocabulary.meanings.shape[1], vocabulary.queries.shape[1]) == (16, 17)
