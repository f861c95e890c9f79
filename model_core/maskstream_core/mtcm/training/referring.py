"""The paper's training, on a user's videos in the MeViS, Ref-YouTube-VOS or Ref-DAVIS layout."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from maskstream_core import loading
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.files import DataError, reading
from maskstream_core.datasets.referring import read_referring
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.mtcm.training.labelled import Labelled, draw_labelled
from maskstream_core.mtcm.training.stages import MtcmRecipe
from maskstream_core.mtcm.training.tables import Identities, cached_questions
from maskstream_core.training.plan import Decoder, Plan
from maskstream_core.types import ProfileName, Request
from maskstream_core.weights import SHIPPED


class ReferringRecipe(MtcmRecipe):
    split: str | None = None
    profile: ProfileName = "balanced"
    models: ModelConfig = ModelConfig()
    """The frozen models that make the tracks. The reader comes from `selector_model`."""
    track_cache: Path = Path("mtcm-tracks")
    """Where each video's tracks are kept for the next run."""
    fine_tune: bool = False
    """Start from the MTCM in `selector_model`, whose shape then holds, not from nothing."""

    def plan(self, data: Path, decode: Decoder) -> Plan:
        videos = read_referring(data, self.split)
        with reading(self.track_cache):
            self.track_cache.mkdir(parents=True, exist_ok=True)
        engine = loading.load_engine(self.models)
        weights = find(self.models.selector_model, "selector_model").folder if self.models.selector_model else SHIPPED
        selector = engine.models.selector
        assert isinstance(selector, MtcmSelector)
        model = MTCM.load(weights) if self.fine_tune else self.new_model(selector.language.encoder.width)

        labelled = []
        for video in track(videos, "Tracking", console=Console(stderr=True), transient=True):
            frames = decode(video.source)
            request = Request(self.profile, dict(enumerate(expression.text for expression in video.expressions)))
            asked, size = (
                cached_questions(video.source, frames, engine, request, self.track_cache),
                next(frames(0)).size,
            )
            for expression, questions in zip(video.expressions, asked, strict=True):
                for question in questions:
                    targets = Identities(video, size, question.tracks).targets(expression.objects)
                    if np.isfinite(targets).any():
                        labelled.append(Labelled.of(question, targets, selector))
        if not labelled:
            raise DataError(f"No track was found on any labelled frame of {data}, so there is nothing to learn from.")

        def save(folder: Path) -> None:
            # MTCM has learned this reader's tags and these scorers' odds, whatever a later release ships.
            for file in () if folder.samefile(weights) else weights.glob("*.safetensors"):
                shutil.copyfile(file, folder / file.name)
            model.save(folder)

        return Plan(model, self.stages(model, partial(draw_labelled, labelled, model.summaries)), save)
