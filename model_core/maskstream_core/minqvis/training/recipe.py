"""Training the embedding head and the tracker's scorers, each on what those before it give."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import nn

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.files import DataError
from maskstream_core.grounding.training.photos import read_photos
from maskstream_core.interfaces import Segmenter
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.scorers import SCORERS_FILE, Scorers
from maskstream_core.minqvis.training import cutouts, looks
from maskstream_core.minqvis.training.footage import Footage, film, timing
from maskstream_core.minqvis.training.lessons import Lessons, shown
from maskstream_core.minqvis.training.networks import Cases, Choices, Fitting
from maskstream_core.minqvis.training.scenes import stage
from maskstream_core.minqvis.training.world import any_of
from maskstream_core.models.detr import DetrSegmenter
from maskstream_core.models.sam_model import SamMaskModel
from maskstream_core.runtime import Runtime
from maskstream_core.training.clips import Source
from maskstream_core.training.minqvis import find_base
from maskstream_core.training.plan import Decoder, Plan, Recipe, Schedule, Stage
from maskstream_core.weights import save_weights

_SHORT = 24


class TrackerRecipe(Recipe):
    base: str = ModelConfig.segmenter_model
    stills: Source
    videos: tuple[Path, ...] = ()
    """Unlabelled ones, in which people or cars pass one at a time."""
    scenes: dict[PositiveInt, PositiveInt]
    """How many there are with each number of keyframes."""
    hidden: PositiveInt
    head_schedule: Schedule
    schedule: Schedule
    """For each scorer. The drafts, and the joints with their few cases, have a third of the steps."""
    loader_workers: Literal[0] = 0

    def plan(self, data: Path, decode: Decoder) -> Plan:
        labels, scenes = self.footage(data, decode)
        # Compiling the detector, on a machine's first run only, draws random numbers.
        torch.manual_seed(self.seed)
        head = TrackingHead(scenes[0].samples[0].queries.embeddings.shape[1], self.hidden)
        lessons = Lessons(labels, scenes, head, self.seed)
        clips = cache(lambda: [looks.sightings(own, labels) for own in scenes])

        def clip(random: np.random.Generator) -> looks.Sightings:
            return looks.some(any_of(random, clips()), random)

        def save(folder: Path) -> None:
            scorers = nn.ModuleDict({name: lessons.networks[name] for name in Scorers._fields})
            save_weights(folder / SCORERS_FILE, "tracker", scorers.state_dict(), {})
            head.save(folder)

        stages = [Stage("embedding", looks.Contrast(head), head.embedding, clip, self.head_schedule)]
        stages += [self._stage(name, lessons) for name in lessons.cases]
        return Plan(nn.ModuleList([head, *lessons.networks.values()]), stages, save)

    def _stage(self, name: str, lessons: Lessons) -> Stage:
        network = lessons.networks[name]

        @cache
        def cases() -> list[Cases | Choices]:
            if not (found := [own for own in lessons.cases[name]() if len(own.rows)]):
                raise DataError(f"The scenes give no case for the scorer {name!r}. Ask for more of them.")
            network.adapt(torch.cat([own.rows[::7] for own in found]))
            return found

        steps = self.schedule.steps if name in ("gate", "match", "belief") else max(self.schedule.steps // 3, 1)
        schedule = self.schedule.model_copy(update={"steps": steps})
        return Stage(name, Fitting(network), network, lambda random: any_of(random, cases()), schedule)

    def footage(self, data: Path, decode: Decoder) -> tuple[tuple[str, ...], list[Footage]]:
        """The detector's classes, and its view of each scene. This is most of the run's time."""
        runtime, photos = Runtime(), list(read_photos(self.stills, data, decode))
        segmenter: Segmenter = DetrSegmenter(find_base(self.base, "detr"), runtime)
        cast = list(cutouts.from_stills(photos, segmenter))
        for path in self.videos:
            masks = SamMaskModel(find(ModelConfig.mask_model, "mask_model"), runtime)
            cast += cutouts.from_video(decode(data / path)(0), ("person", "car"), segmenter, masks)
        if not cast:
            raise DataError(f"{self.stills.annotations} has no object that the detector knows when it is cut out.")

        def filmed(number: int, keyframes: int) -> Footage:
            random = np.random.default_rng([self.seed, number])
            times, chosen = timing(random, keyframes)
            return film(segmenter, stage(random, times, photos, cast, keyframes / _SHORT), chosen, random)

        lengths = [keyframes for keyframes, count in self.scenes.items() for _ in range(count)]
        with ThreadPoolExecutor(2) as pool:
            made = [pool.submit(filmed, *own) for own in enumerate(lengths)]
            return segmenter.labels, [own.result() for own in shown(made, "Running the frozen detector")]
