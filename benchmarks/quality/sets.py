"""The labelled sets, each read into one form: clips, their cases, and each case's labels by frame."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from maskstream.video import VideoFile
from maskstream_core.datasets.mot import read_sequences
from maskstream_core.datasets.referring import read_referring

NO_BOXES = np.zeros((0, 4))


@dataclass(frozen=True)
class Labels:
    """What is true of one case on one frame. Boxes are x0, y0, x1, y1 in pixels."""

    boxes: np.ndarray = field(default_factory=NO_BOXES.copy)
    ids: np.ndarray | None = None
    """Who each box is, in a set with tracks."""
    counted: np.ndarray | None = None
    """False for a box that counts neither way."""
    optional: np.ndarray = field(default_factory=NO_BOXES.copy)
    """An answer inside one of these counts neither way."""
    mask: Callable[[], np.ndarray] | None = None


@dataclass(frozen=True)
class Case:
    kind: str
    labels: dict[int, Labels]
    sentence: str | None = None
    prompt_frame: int | None = None
    """The frame whose true box is given as a prompt."""
    targets: tuple[int, ...] = ()
    """The ids that the sentence means."""


@dataclass(frozen=True)
class Clip:
    """One request: a file, with all of its cases' sentences or one case's prompt."""

    path: Path
    cases: tuple[Case, ...]
    classes: tuple[str, ...] = ()

    @property
    def options(self):
        prompted = [case for case in self.cases if case.prompt_frame is not None]
        prompts = [{"frame": c.prompt_frame, "box": c.labels[c.prompt_frame].boxes[0].tolist()} for c in prompted]
        sentences = [case.sentence for case in self.cases if case.sentence]
        return {"expressions": sentences, "labels": list(self.classes), "prompts": prompts}


def mask_clips(folder):
    def union(video, size, frame, objects):
        masks = video.masks(frame, size)
        return np.any([np.zeros(size, bool), *(masks[number] for number in objects)], 0)

    for video in read_referring(folder):
        info = VideoFile.from_path(video.source).probe()
        mask = partial(union, video, (info.height, info.width))
        cases = [
            Case(
                "present" if expression.objects else "absent",
                {frame: Labels(mask=partial(mask, frame, expression.objects)) for frame in video.labelled},
                expression.text,
            )
            for expression in video.expressions
        ]
        yield Clip(video.source, tuple(cases))


def identity_clips(folder):
    for sequence in read_sequences(folder):
        yield Clip(sequence.source, (Case("people", _tracks(sequence)),), classes=("person",))


def motion_clips(folder):
    entries = json.loads((folder / "expressions.json").read_bytes())
    for sequence in read_sequences(folder):
        tracks, cases = _tracks(sequence), []
        for entry in (entry for entry in entries if entry["video"] == sequence.name):
            labels = {
                frame: replace(own, counted=own.counted & ~np.isin(own.ids, entry["borderline"]))
                for frame, own in tracks.items()
            }
            cases.append(Case(entry["kind"], labels, entry["exp"], targets=tuple(entry["targets"])))
        if cases:
            yield Clip(sequence.source, tuple(cases))


def listed_clips(folder):
    """A set with a `cases.json`."""
    by_video = defaultdict(list)
    for entry in json.loads((folder / "cases.json").read_bytes()):
        optional = entry.get("optional", {})
        labels = {
            int(frame): Labels(np.reshape(boxes, (-1, 4)), optional=np.reshape(optional.get(frame, []), (-1, 4)))
            for frame, boxes in entry["boxes"].items()
        }
        case = Case(entry["kind"], labels, entry.get("exp"), entry.get("prompt", {}).get("frame"))
        by_video[entry["video"], case.prompt_frame].append(case)
    for (name, _), cases in by_video.items():
        yield Clip(folder / "videos" / name, tuple(cases))


def _tracks(sequence):
    truth, labels = sequence.truth, {}
    corners = np.hstack([truth.boxes[:, :2], truth.boxes[:, :2] + truth.boxes[:, 2:]])
    for frame in range(VideoFile.from_path(sequence.source).probe().total):
        rows = truth.frames == frame + 1
        labels[frame] = Labels(corners[rows], truth.ids[rows], truth.counted[rows])
    return labels
