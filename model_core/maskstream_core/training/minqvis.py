"""MiNQVIS as the paper trains it: Mask2Former on labelled videos, jointly with pseudo-clips from stills."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from transformers import Mask2FormerConfig, Mask2FormerForUniversalSegmentation

from maskstream_core.checkpoints import Checkpoint, find
from maskstream_core.datasets.files import DataError
from maskstream_core.datasets.instances import read_coco, read_vis
from maskstream_core.minqvis.losses import PAPER_WEIGHTS, gate_loss, segmentation_loss, vpcl_loss
from maskstream_core.models.mask2former import Mask2Former
from maskstream_core.training.clips import PseudoClips, Source, Stills, VideoClips
from maskstream_core.training.plan import Decoder, Plan, Recipe, Schedule, Section, Stage
from maskstream_core.types import ModelUnavailableError

Side = Annotated[int, Field(gt=0, multiple_of=32)]


def find_base(name: str, kind: str) -> Checkpoint:
    try:
        checkpoint = find(name, "base")
    except ModelUnavailableError as error:
        reason = str(error.__cause__).partition("\n")[0]
        raise DataError(
            f"base: {name} could not be loaded ({reason}). For a copy on disk, use --set base=FOLDER."
        ) from error
    if (found := checkpoint.config().get("model_type")) != kind:
        raise DataError(f"base: {name} is a {found} model, and this recipe needs a {kind}.")
    return checkpoint


class Losses(Section):
    """The gate's threshold, and the weight of each term."""

    gamma: float = Field(default=0.1, ge=0, lt=1)
    cls: NonNegativeFloat = PAPER_WEIGHTS["cls"]
    mask_ce: NonNegativeFloat = PAPER_WEIGHTS["mask_ce"]
    dice: NonNegativeFloat = PAPER_WEIGHTS["dice"]
    gate: NonNegativeFloat = PAPER_WEIGHTS["gate"]
    vpcl: NonNegativeFloat = PAPER_WEIGHTS["vpcl"]

    def tracking_terms(self, logits: Tensor, embeddings: Tensor, matches: Tensor) -> dict[str, Tensor]:
        return {
            "gate": gate_loss(logits, matches, self.gamma),
            "vpcl": vpcl_loss(logits, embeddings, matches, self.gamma),
        }

    def weighted(self, parts: Iterable[dict[str, Tensor]], clips: int) -> dict[str, Tensor]:
        """Add up terms by name, as a mean over the clips."""
        totals: dict[str, Any] = defaultdict(float)
        for terms in parts:
            for name, term in terms.items():
                totals[name] = totals[name] + getattr(self, name) * term / clips
        return dict(totals)


class Example(NamedTuple):
    images: Tensor
    masks: Tensor
    """The share of each 4 by 4 cell that an object covers."""
    classes: Tensor


class Objective(nn.Module):
    def __init__(self, network: Mask2Former, losses: Losses) -> None:
        super().__init__()
        self.network, self.losses = network, losses

    def forward(self, clips: list[Example]) -> dict[str, Tensor]:
        images = torch.stack([clip.images for clip in clips])
        prediction = self.network(images.flatten(0, 1))
        length, parts = images.shape[1], []
        # Sums over whole masks overflow in half precision.
        with torch.autocast(images.device.type, enabled=False):
            for number, clip in enumerate(clips):
                frames = slice(number * length, (number + 1) * length)
                for all_logits, masks in zip(prediction.logits, prediction.masks, strict=True):
                    logits = all_logits[frames].float()
                    terms, matches = segmentation_loss(logits, masks[frames].float(), clip.classes, clip.masks)
                    parts.append(terms)
                parts.append(self.losses.tracking_terms(logits, prediction.embeddings[frames].float(), matches))
        return self.losses.weighted(parts, len(clips))


class MinqvisRecipe(Recipe):
    base: str | dict[str, Any]
    """A Mask2Former checkpoint to start from, or a table of `Mask2FormerConfig` arguments to start from nothing."""
    videos: Source
    stills: Stills | None = None
    clip_length: PositiveInt = 8
    size: tuple[Side, Side] = (384, 640)
    max_side: Side | None = None
    """The longest side at which the model is served. Unset: whatever the profile asks for."""
    losses: Losses = Losses()
    schedule: Schedule

    def plan(self, data: Path, decode: Decoder) -> Plan:
        file = read_vis(data / self.videos.annotations)
        labels = [self.videos.rename.get(entry.name, entry.name) for entry in file.categories]
        labels = [label for label in dict.fromkeys(labels) if label]
        sources, shares = [VideoClips(file, self.videos, data, labels)], [self.videos.share]
        if self.stills:
            sources.append(PseudoClips(read_coco(data / self.stills.annotations), self.stills, data, labels))
            shares.append(self.stills.share)

        def draw(random: np.random.Generator) -> Example:
            source = sources[random.choice(len(sources), p=np.divide(shares, sum(shares)))]
            clip = source.draw(random, self.clip_length, self.size)
            images, masks, classes = map(torch.from_numpy, (clip.images, clip.masks, clip.classes))
            return Example(images, nn.functional.avg_pool2d(masks.float(), 4), classes)

        network = self.network(labels)
        stage = Stage("MiNQVIS", Objective(network, self.losses), network, draw, self.schedule)
        return Plan(network, [stage], network.save)

    def network(self, labels: Sequence[str]) -> Mask2Former:
        names = {"id2label": dict(enumerate(labels)), "label2id": {name: index for index, name in enumerate(labels)}}
        if isinstance(self.base, str):
            network = Mask2Former.load(find_base(self.base, "mask2former").folder, **names)
        else:
            if unknown := self.base.keys() - Mask2FormerConfig.__annotations__.keys():
                raise DataError(f"base: Mask2FormerConfig has no argument {min(unknown)}.")
            network = Mask2Former(Mask2FormerForUniversalSegmentation(Mask2FormerConfig(**self.base | names)))
        network.base.config.max_side = self.max_side
        return network
