"""The recipe behind the shipped weights. It needs no data: sentences are generated and scenes simulated."""

from pathlib import Path

import numpy as np
from pydantic import PositiveInt
from torch import nn

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.language.reader import Reader
from maskstream_core.language.reading import save_reader
from maskstream_core.language.text import TextEncoder
from maskstream_core.mtcm.simulation.sentences import Writer, tags_of
from maskstream_core.mtcm.training.reader import Tagged, Tagging, encode
from maskstream_core.mtcm.training.scenes import Scenes, with_drills
from maskstream_core.mtcm.training.stages import MtcmRecipe
from maskstream_core.training.plan import Decoder, Plan, Schedule, Stage


class SimulatedRecipe(MtcmRecipe):
    text_model: str = ModelConfig.text_model
    sentences: PositiveInt
    scenes: PositiveInt
    eventful_scenes: PositiveInt
    reader: Schedule

    def plan(self, data: Path, decode: Decoder) -> Plan:
        text = find(self.text_model, "text_model")
        encoder, writer = TextEncoder(text.folder), Writer(self.seed)
        reader, model = Reader(encoder.width), self.new_model(encoder.width)
        written = [writer.sentence() for _ in range(self.sentences)]
        sentences = encode(written, encoder)
        # Here MTCM learns from the tags alone. The encoder's features would only teach it our wordings by heart.
        model.base.module.words.get_parameter("0.weight").data[:, : encoder.width] = 0
        scenes = Scenes([tags_of(sentence) for sentence in written], encoder.width, self.scenes, self.seed)

        def draw_sentence(random: np.random.Generator) -> Tagged:
            return sentences[random.integers(len(sentences))]

        def save(folder: Path) -> None:
            save_reader(folder, reader, text.folder)
            model.save(folder)

        reading = Stage("reader", Tagging(reader), reader, draw_sentence, self.reader)
        choosing = self.stages(model, with_drills(scenes, self.eventful_scenes))
        return Plan(nn.ModuleDict({"reader": reader, "mtcm": model}), [reading, *choosing], save)
