"""What grounding passes in a labelled video, and which of those tracks are which labelled objects."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from tempfile import NamedTemporaryFile

import cv2
import numpy as np

from maskstream_core.datasets.referring import ReferringVideo
from maskstream_core.engine import Engine
from maskstream_core.engine.selection.questions import Question
from maskstream_core.engine.support.packing import pack, unpack
from maskstream_core.geometry import overlaps
from maskstream_core.table import TrackTable
from maskstream_core.types import Request, Video

SAME, DIFFERENT = 0.5, 0.25
"""The mean overlaps of boxes above which a track is an object, and below which it is not."""


def cached_questions(
    source: Path, frames: Video, engine: Engine, request: Request, cache: Path
) -> list[list[Question]]:
    """`Engine.questions`, kept on disk: it takes far longer than the training, which may be resumed or tried anew."""
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((stamps, engine.models.fingerprint, request)).encode()).hexdigest()
    path = cache / f"{key}.questions"
    if not path.exists():
        with NamedTemporaryFile(dir=cache, delete=False) as partial:
            partial.write(pack(engine.questions(frames, request)))
        Path(partial.name).replace(path)
    return unpack(path.read_bytes(), list[list[Question]])


def box_around(mask: np.ndarray) -> np.ndarray:
    """In fractions of the frame. An empty mask gives an empty box."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
    return np.array([x, y, x + width, y + height]) / np.tile(mask.shape[::-1], 2)


class Identities:
    """How well each track's box covers each labelled object, over the labelled frames on which the track is seen."""

    def __init__(self, video: ReferringVideo, size: tuple[int, int], tracks: TrackTable) -> None:
        scores, dense_boxes = tracks.dense()
        self.frames = np.zeros(len(tracks.ids))
        self.overlap: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(tracks.ids)))
        for position in video.labelled:
            # A labelled frame is seldom a keyframe, so boxes are interpolated.
            place = np.interp(position, tracks.frames, range(len(tracks.frames)))
            before, after = int(np.floor(place)), int(np.ceil(place))
            seen = (scores[before] > 0) & (scores[after] > 0)
            boxes = dense_boxes[before] + place % 1 * (dense_boxes[after] - dense_boxes[before])
            self.frames += seen
            for identity, mask in video.masks(position, size).items():
                self.overlap[identity] += overlaps(box_around(mask)[None], boxes)[0] * seen

    def targets(self, objects: Collection[int]) -> np.ndarray:
        """(N,) as in `Window.targets`. A track that no labelled frame shows counts only if nothing at all is meant."""
        if not objects:
            return np.zeros(len(self.frames))
        overlap = np.max([self.overlap[identity] for identity in objects], 0) / np.maximum(self.frames, 1)
        return np.select([self.frames == 0, overlap > SAME, overlap < DIFFERENT], [np.nan, 1, 0], np.nan)
