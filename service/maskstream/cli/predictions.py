"""Records, from `segment` or from disk, in the form that each benchmark scores."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from maskstream.exports import FormatName, export
from maskstream.exports.results import Results
from maskstream.records import Record
from maskstream_core.datasets.files import DataError, find_video, frame_positions
from maskstream_core.datasets.instances import ScoredTube, VideoEntry, VisFile, class_key
from maskstream_core.datasets.mot import Boxes, parse_boxes
from maskstream_core.datasets.referring import Expression, ReferringVideo
from maskstream_core.evaluation.referring import Comparison, compare


def exported(format: FormatName, records: Iterable[Record]) -> str:
    output = io.BytesIO()
    export(format, records, output)
    return output.getvalue().decode()


def boxes(records: Iterable[Record], name: str) -> Boxes:
    return parse_boxes(exported("mot", records), name)


def frame_source(video: VideoEntry, folder: Path) -> tuple[Path, list[int]]:
    """The folder or file that holds a video, and where its labelled frames come in it."""
    home = (folder / video.file_names[0]).parent
    if (source := find_video(home.name, home.parent)) is None:
        raise DataError(f"{home} is neither a folder of frames nor, with a suffix, a video file.")
    return source, frame_positions(source, [Path(name).stem for name in video.file_names])


def tubes(
    records: Iterable[Record], file: VisFile, video: VideoEntry, positions: Sequence[int]
) -> tuple[list[ScoredTube], set[str]]:
    """A video's tracks on its labelled frames, and the model's classes that the data set has no name for."""
    found = json.loads(exported("ytvis", records))
    if found and len(found[0]["segmentations"]) <= max(positions):
        raise DataError(f"Video {video.id} ends before its labelled frame {max(positions)}.")
    known = {class_key(category.name): category.id for category in file.categories}
    return [
        ScoredTube(video_id=video.id, category_id=known[name], score=track["score"], segmentations=masks)
        for track in found
        if (name := class_key(track["label"])) in known
        and any(masks := [track["segmentations"][position] for position in positions])
    ], {track["label"] for track in found if class_key(track["label"]) not in known}


def comparisons(
    records: Iterable[Record], video: ReferringVideo, expressions: Sequence[Expression]
) -> list[list[Comparison]]:
    """For each expression, how the union of the objects that it chose fits the truth on each labelled frame."""
    results = Results(records, None, None, video.name)
    compared: list[list[Comparison]] = [[] for _ in expressions]
    for frame in results.frames():
        if frame.index not in video.labelled:
            continue
        truth, chosen = video.masks(frame.index, results.size), defaultdict(list)
        for tracked in frame.objects:
            mask = tracked.mask.decode()
            for number in tracked.expressions:
                chosen[results.expressions[number]].append(mask)
        for expression, row in zip(expressions, compared, strict=True):
            if (text := expression.text.strip()) not in results.expressions:
                raise DataError(f'The results for {video.name} were made without the sentence "{text}".')
            true = [truth[identity] for identity in expression.objects]
            row.append(compare(union(chosen[text], results.size), union(true, results.size)))
    if len(compared[0]) != len(video.labelled):
        raise DataError(
            f"The results for {video.name} have {len(compared[0])} of its {len(video.labelled)} labelled frames."
        )
    return compared


def union(masks: Iterable[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    covered = np.zeros(size, bool)
    for mask in masks:
        covered |= mask
    return covered
