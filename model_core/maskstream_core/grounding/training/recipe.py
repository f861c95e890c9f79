"""Fitting the scorers to labelled stills, and embedding the vocabulary."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from maskstream_core import loading
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.files import DataError
from maskstream_core.grounding.evidence import Evidence
from maskstream_core.grounding.grounder import SCORER_OF
from maskstream_core.grounding.scorers import Scorer, save_scorers
from maskstream_core.grounding.training.cases import Case, Examiner
from maskstream_core.grounding.training.described import detail_cases
from maskstream_core.grounding.training.photos import Photo, read_photos
from maskstream_core.grounding.vocabulary import Vocabulary
from maskstream_core.training.clips import Source
from maskstream_core.training.plan import Decoder, Plan, Recipe, Schedule, Stage

_HIDDEN = {"proposal": 8, "proposal with look": 8}
"""Only these have cases enough."""


class Table(NamedTuple):
    """All of one scorer's cases."""

    rows: Tensor
    truths: Tensor
    weights: Tensor


class Fitting(nn.Module):
    def __init__(self, scorers: dict[str, Scorer], penalty: float) -> None:
        super().__init__()
        self.scorers, self.penalty = nn.ModuleDict(scorers), penalty

    def forward(self, examples: list[dict[str, Table]]) -> dict[str, Tensor]:
        losses = {}
        for name, (rows, truths, weights) in examples[0].items():
            scorer = self.scorers[name]
            loss = binary_cross_entropy_with_logits(scorer(rows), truths, weights, reduction="sum")
            size = sum(parameter.square().sum() for parameter in scorer.parameters() if parameter.ndim > 1)
            losses[name] = (loss + self.penalty * size) / weights.sum()
        return losses


class GroundingRecipe(Recipe):
    stills: Source
    zooms: NonNegativeInt
    """How many closer views of each still are seen, beside the whole."""
    penalty: NonNegativeFloat
    """On the squares of a scorer's weights, in cases."""
    models: ModelConfig = ModelConfig()
    schedule: Schedule

    def plan(self, data: Path, decode: Decoder) -> Plan:
        segmenter, regions, appearance = loading.load_eyes(self.models, loading.runtime_for(self.models))
        vocabulary = Vocabulary.embed(appearance, regions)
        examiner = Examiner(segmenter, regions, appearance, vocabulary, Evidence(appearance, regions, vocabulary))
        tables = tabulated(case for own in self.cases(examiner, read_photos(self.stills, data, decode)) for case in own)
        # Compiling the models, on a machine's first run only, draws random numbers.
        torch.manual_seed(self.seed)
        scorers = {name: scorer_for(name, table) for name, table in tables.items()}
        fitting = Fitting(scorers, self.penalty)

        def save(folder: Path) -> None:
            save_scorers(folder, scorers)
            vocabulary.save(folder)

        return Plan(fitting, [Stage("scorers", fitting, fitting, lambda _: tables, self.schedule)], save)

    def cases(self, examiner: Examiner, photos: Iterable[Photo]) -> list[list[Case]]:
        """Each photo's."""

        def of(number: int, photo: Photo) -> list[Case]:
            random = np.random.default_rng([self.seed, number])
            cases = []
            for view in [photo, *(photo.zoomed(random) for _ in range(self.zooms))]:
                cases += [*examiner.tracks(view), *examiner.classes(view, random)]
            return [*cases, *detail_cases(examiner, photo, random), *examiner.things(photo, random, self.zooms)]

        with ThreadPoolExecutor(2) as pool:
            made = [pool.submit(of, *numbered) for numbered in enumerate(photos)]
            return [own.result() for own in track(made, "Running the frozen models", console=Console(stderr=True))]


def tabulated(cases: Iterable[Case]) -> dict[str, Table]:
    by_scorer, tables = defaultdict(list), {}
    for case in cases:
        by_scorer[case.scorer].append(case[1:])
    if missing := sorted({*_HIDDEN, "track", *SCORER_OF.values()} - by_scorer.keys()):
        raise DataError(f"The stills give no case for {', '.join(missing)}. They must include those in described.toml.")
    for name, own in sorted(by_scorer.items()):
        rows, truths, weights = (
            torch.tensor(np.array(column), dtype=torch.float32) for column in zip(*own, strict=True)
        )
        if name in SCORER_OF.values():
            # With true and false weighed equally, the odds are those that the evidence alone gives.
            true_share = weights @ truths / weights.sum()
            weights = weights / weights.mean() * 0.5 / torch.where(truths > 0, true_share, 1 - true_share)
        tables[name] = Table(rows, truths, weights)
    return tables


def scorer_for(name: str, table: Table) -> Scorer:
    scorer = Scorer(table.rows.shape[1], _HIDDEN.get(name, 0))
    scorer.mean, scorer.spread = table.rows.mean(0), table.rows.std(0).clamp(min=1e-3)
    return scorer
