"""The reader and MTCM from no data at all: sentences are generated and scenes simulated."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import PositiveInt
from torch import nn

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.language.reader import Reader
from maskstream_core.language.reading import save_reader
from maskstream_core.language.text import TextEncoder
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.simulation.sentences import Sentence, Writer, tags_of
from maskstream_core.mtcm.training.reader import Tagged, Tagging, encode
from maskstream_core.mtcm.training.scenes import Scenes, with_drills
from maskstream_core.mtcm.training.stages import MtcmRecipe
from maskstream_core.mtcm.training.windows import Example
from maskstream_core.training.plan import Decoder, Plan, Schedule, Stage


class ScenesRecipe(MtcmRecipe):
    """The keys of the recipes that simulate."""

    sentences: PositiveInt
    scenes: PositiveInt
    eventful_scenes: PositiveInt

    def written(self) -> list[Sentence]:
        writer = Writer(self.seed)
        return [writer.sentence() for _ in range(self.sentences)]

    def new_model_for_tags(self, text_width: int) -> MTCM:
        """It learns from the tags alone. The encoder's features would only teach it our wordings by heart."""
        model = self.new_model(text_width)
        model.base.module.words.get_parameter("0.weight").data[:, :text_width] = 0
        return model

    def simulating(self, written: Sequence[Sentence], text_width: int) -> Callable[[np.random.Generator], Example]:
        scenes = Scenes([tags_of(sentence) for sentence in written], text_width, self.scenes, self.seed, self.summaries)
        return with_drills(scenes, self.eventful_scenes)


class SimulatedRecipe(ScenesRecipe):
    text_model: str = ModelConfig.text_model
    reader: Schedule

    def plan(self, data: Path, decode: Decoder) -> Plan:
        text, written = find(self.text_model, "text_model"), self.written()
        encoder = TextEncoder(text.folder)
        reader, model = Reader(encoder.width), self.new_model_for_tags(encoder.width)
        sentences = encode(written, encoder)

        def draw_sentence(random: np.random.Generator) -> Tagged:
            return sentences[random.integers(len(sentences))]

        def save(folder: Path) -> None:
            save_reader(folder, reader, text.folder)
            model.save(folder)

        reading = Stage("reader", Tagging(reader), reader, draw_sentence, self.reader)
        choosing = self.stages(model, self.simulating(written, encoder.width))
        return Plan(nn.ModuleDict({"reader": reader, "mtcm": model}), [reading, *choosing], save)
