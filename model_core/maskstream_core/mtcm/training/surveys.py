"""The engine's tracks for a labelled video, and which of them are which labelled objects."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import cv2
import numpy as np

from maskstream_core.datasets.referring import ReferringVideo
from maskstream_core.engine import Engine
from maskstream_core.geometry import overlaps
from maskstream_core.interfaces import Tracks
from maskstream_core.types import ProfileName, Request, Video

_SAME, _DIFFERENT = 0.5, 0.25
"""The mean overlaps of boxes above which a track is an object, and below which it is not."""


def survey(source: Path, frames: Video, engine: Engine, profile: ProfileName, cache: Path) -> tuple[Tracks, list[int]]:
    """`Engine.survey`, kept on disk: it takes far longer than the training, which may be resumed or tried anew."""
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((stamps, engine.models.fingerprint, profile)).encode()).hexdigest()
    path = cache / f"{key}.npz"
    if not path.exists():
        tracks, keyframes = engine.survey(frames, Request(profile=profile))
        with NamedTemporaryFile(dir=cache, delete=False) as partial:
            np.savez(partial, keyframes=keyframes, **asdict(tracks))
        Path(partial.name).replace(path)
    with np.load(path) as saved:
        fields: dict[str, Any] = dict(saved)
        fields |= {"labels": tuple(saved["labels"].tolist()), "aspect": float(saved["aspect"])}
    keyframes = fields.pop("keyframes").tolist()
    return Tracks(**fields), keyframes


def box_around(mask: np.ndarray) -> np.ndarray:
    """In fractions of the frame. An empty mask gives an empty box."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
    return np.array([x, y, x + width, y + height]) / np.tile(mask.shape[::-1], 2)


class Identities:
    """How well each track's box covers each labelled object, over the labelled frames on which the track is seen."""

    def __init__(self, video: ReferringVideo, size: tuple[int, int], tracks: Tracks, keyframes: list[int]) -> None:
        self.frames = np.zeros(len(tracks.ids))
        self.overlap: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(tracks.ids)))
        for position in video.labelled:
            # A labelled frame is seldom a keyframe, so boxes are interpolated.
            place = np.interp(position, keyframes, range(len(keyframes)))
            before, after = int(np.floor(place)), int(np.ceil(place))
            seen = (tracks.scores[before] > 0) & (tracks.scores[after] > 0)
            boxes = tracks.boxes[before] + place % 1 * (tracks.boxes[after] - tracks.boxes[before])
            self.frames += seen
            for identity, mask in video.masks(position, size).items():
                self.overlap[identity] += overlaps(box_around(mask)[None], boxes)[0] * seen

    def targets(self, objects: Collection[int]) -> np.ndarray:
        """(N,) as in `Window.targets`. A track that no labelled frame shows counts only if nothing at all is meant."""
        if not objects:
            return np.zeros(len(self.frames))
        overlap = np.max([self.overlap[identity] for identity in objects], 0) / np.maximum(self.frames, 1)
        return np.select([self.frames == 0, overlap > _SAME, overlap < _DIFFERENT], [np.nan, 1, 0], np.nan)
