"""The paper's training, on a user's videos in the MeViS, Ref-YouTube-VOS or Ref-DAVIS layout."""

import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import track
from torch import Tensor

from maskstream_core import loading
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.files import DataError, reading
from maskstream_core.datasets.referring import read_referring
from maskstream_core.language.reading import READER_FILE
from maskstream_core.mtcm.agreement import VOCABULARY_FILE
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.selector import load_matcher
from maskstream_core.mtcm.tokens import Agreement
from maskstream_core.mtcm.training.stages import MtcmRecipe
from maskstream_core.mtcm.training.tables import Identities, cached_table
from maskstream_core.mtcm.training.windows import Example, draw_window
from maskstream_core.table import TrackTable
from maskstream_core.training.plan import Decoder, Plan
from maskstream_core.types import ProfileName
from maskstream_core.weights import SHIPPED


class Labelled(NamedTuple):
    tracks: TrackTable
    agreement: Agreement
    targets: np.ndarray
    words: Tensor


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
        matcher = load_matcher(engine.models.appearance, find(self.models.text_model, "text_model").folder, weights)
        model = MTCM.load(weights) if self.fine_tune else self.new_model(matcher.language.encoder.width)

        labelled = []
        for video in track(videos, "Tracking", console=Console(stderr=True), transient=True):
            frames = decode(video.source)
            tracks = cached_table(video.source, frames, engine, self.profile, self.track_cache)
            identities = Identities(video, next(frames(0)).size, tracks)
            for expression in video.expressions:
                targets = identities.targets(expression.objects)
                if np.isfinite(targets).any() and (question := matcher.question(expression.text)):
                    agreement = matcher.agreement(tracks, question)
                    labelled.append(Labelled(tracks, agreement, targets, question.reading.features.half()))
        if not labelled:
            raise DataError(f"No track was found on any labelled frame of {data}, so there is nothing to learn from.")

        def draw(random: np.random.Generator) -> Example:
            tracks, agreement, targets, words = labelled[random.integers(len(labelled))]
            return Example(draw_window(tracks, agreement, targets, random), words)

        def save(folder: Path) -> None:
            model.save(folder)
            if not folder.samefile(weights):
                for name in (READER_FILE, VOCABULARY_FILE):
                    shutil.copyfile(weights / name, folder / name)

        return Plan(model, self.stages(model, draw), save)
