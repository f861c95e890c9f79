"""The recipe behind the shipped MTCM: simulated scenes, and beside them real evidence."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from rich.console import Console
from rich.progress import track

from maskstream_core import loading
from maskstream_core.config import ModelConfig
from maskstream_core.language.reader import TAGS
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.mtcm.training.labelled import Labelled, draw_labelled
from maskstream_core.mtcm.training.pseudo import Examiner, RealEvidence
from maskstream_core.mtcm.training.scenes import with_noise
from maskstream_core.mtcm.training.simulated import ScenesRecipe
from maskstream_core.mtcm.training.windows import Example
from maskstream_core.training.plan import Decoder, Plan


class MixedRecipe(ScenesRecipe):
    models: ModelConfig = ModelConfig()
    """The frozen models. The reader and the scorers come from `selector_model`."""
    real: RealEvidence
    real_share: float = Field(gt=0, le=1)
    """Of the examples."""

    def plan(self, data: Path, decode: Decoder) -> Plan:
        engine = loading.load_engine(self.models)
        selector = engine.models.selector
        assert isinstance(selector, MtcmSelector)
        clips = Examiner(engine, selector, self.seed).labelled(self.real, data, decode)
        labelled = [
            own for clip in track(clips, "Running the frozen models", console=Console(stderr=True)) for own in clip
        ]
        # Compiling the models, on a machine's first run only, draws random numbers.
        torch.manual_seed(self.seed)
        model = self.new_model_for_tags(selector.language.encoder.width)
        return Plan(model, self.stages(model, self.drawing(labelled, model.word_width - TAGS)), model.save)

    def drawing(self, labelled: Sequence[Labelled], text_width: int) -> Callable[[np.random.Generator], Example]:
        simulated = self.simulating(self.written(), text_width)

        def draw(random: np.random.Generator) -> Example:
            if random.random() >= self.real_share:
                return simulated(random)
            window, words = draw_labelled(labelled, self.summaries, random)
            return Example(with_noise(window, random), words * (torch.arange(words.shape[1]) >= text_width))

        return draw
