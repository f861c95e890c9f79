"""A tracking head for DETR, trained with MiNQVIS's losses on the frozen detector's queries."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveInt
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torchvision.ops import box_iou

from maskstream_core.config import ModelConfig
from maskstream_core.datasets.instances import read_coco
from maskstream_core.interfaces import Segmenter
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.losses import class_loss, match
from maskstream_core.models.detr import EMBEDDING_WIDTH, DetrSegmenter
from maskstream_core.models.mask2former import mask_boxes
from maskstream_core.runtime import Runtime
from maskstream_core.training.clips import Clip, PseudoClips, Stills
from maskstream_core.training.minqvis import Losses, Side, find_base
from maskstream_core.training.plan import Decoder, Plan, Recipe, Schedule, Stage

LEAST_OVERLAP = 0.3
"""A frozen detector cannot learn to find what it missed, so a query further off than this stays background."""


class Example(NamedTuple):
    """One clip's (T, Q, ...) queries."""

    logits: Tensor
    features: Tensor
    matches: Tensor
    classes: Tensor
    """(N,) the class of each object."""


class Objective(nn.Module):
    """The mask terms are left out: nothing that learns here touches a mask."""

    def __init__(self, head: TrackingHead, losses: Losses) -> None:
        super().__init__()
        self.head, self.losses = head, losses

    def forward(self, clips: list[Example]) -> dict[str, Tensor]:
        parts = []
        for clip in clips:
            logits, embeddings = (part.float() for part in self.head(clip.logits.float(), clip.features.float()))
            parts.append({"cls": class_loss(logits, clip.matches, clip.classes)})
            parts.append(self.losses.tracking_terms(logits, embeddings, clip.matches))
        return self.losses.weighted(parts, len(clips))


class HeadRecipe(Recipe):
    base: str = ModelConfig.segmenter_model
    stills: Stills
    clips: PositiveInt
    """How many pseudo-clips the detector looks at, once."""
    clip_length: PositiveInt
    size: tuple[Side, Side]
    hidden: PositiveInt
    losses: Losses = Losses()
    schedule: Schedule

    def plan(self, data: Path, decode: Decoder) -> Plan:
        examples = self.examples(data)
        # Compiling the detector, on a machine's first run only, draws random numbers.
        torch.manual_seed(self.seed)
        head = TrackingHead(EMBEDDING_WIDTH, self.hidden)

        def draw(random: np.random.Generator) -> Example:
            return examples[random.integers(len(examples))]

        return Plan(head, [Stage("head", Objective(head, self.losses), head, draw, self.schedule)], head.save)

    def examples(self, data: Path) -> list[Example]:
        """The detector's view of each clip, which is nearly all of the run's time."""
        file = read_coco(data / self.stills.annotations)
        segmenter = DetrSegmenter(find_base(self.base, "detr"), Runtime())
        source = PseudoClips(file, self.stills, data, segmenter.labels)
        return [
            observe(segmenter, source.draw(np.random.default_rng([self.seed, number]), self.clip_length, self.size))
            for number in track(range(self.clips), "Running the frozen detector", console=Console(stderr=True))
        ]


def observe(segmenter: Segmenter, clip: Clip) -> Example:
    """Run the segmenter on a clip, and match its queries to the objects by box and class."""
    frames = [segmenter.queries(image, image.shape[:2]) for image in clip.images]
    logits = torch.from_numpy(np.stack([frame.logits for frame in frames]))
    features = torch.from_numpy(np.stack([frame.embeddings for frame in frames]))
    masks, classes = torch.from_numpy(clip.masks) > 0, torch.from_numpy(clip.classes)
    pairs = zip(frames, mask_boxes(masks), strict=True)
    overlap = torch.stack([box_iou(torch.from_numpy(frame.boxes), truth) for frame, truth in pairs]).nan_to_num()
    matches = match(-2 * overlap - logits.softmax(-1)[..., classes], masks.flatten(2).any(2))
    matches[overlap.gather(2, matches.clamp(min=0)[..., None])[..., 0] < LEAST_OVERLAP] = -1
    return Example(logits.half(), features.half(), matches, classes)
