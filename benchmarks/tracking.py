"""Our tracker against ByteTrack, OC-SORT and BoT-SORT, all on the same DETR detections from every frame.

The peers come from the `trackers` package, which asks for the desktop build of OpenCV:

    pip install supervision && pip install --no-deps trackers==2.6.1
    python benchmarks/tracking.py DATA/identity --peers
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from maskstream.video import VideoFile
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.mot import Boxes, read_sequences
from maskstream_core.engine.keyframes.camera import movement
from maskstream_core.engine.keyframes.schedule import scheduled
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.evaluation.tracking import DISTRACTORS, count, overlaps, tracking_scores
from maskstream_core.geometry import fit
from maskstream_core.interfaces import Queries
from maskstream_core.labels import COCO_LABELS
from maskstream_core.minqvis.colours import signatures, with_colours
from maskstream_core.minqvis.gate import gate, softmax
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.settings import PAPER, TrackerSettings
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.models.detr import DetrSegmenter
from maskstream_core.runtime import Runtime
from maskstream_core.types import Request

PERSON = COCO_LABELS.index("person")


@dataclass
class Clip:
    name: str
    video: VideoFile
    truth: Boxes
    size: np.ndarray
    times: list
    queries: list
    colours: list
    movements: list


def load_clips(folder, cache, profile="accurate"):
    """Detections are made once, without any trained head, and kept in `cache`."""
    clips = []
    for sequence in read_sequences(folder):
        video, path = VideoFile.from_path(sequence.source), cache / f"{sequence.name}-{profile}.npz"
        if not path.exists():
            detect(video, path, PROFILES[profile].detector_pixels)
        saved = dict(np.load(path))
        queries, colours, times, movements, schedule = [], [], [], [], None
        for frame in video.frames(0):
            rows = saved["frames"] == frame.index
            queries.append(
                Queries(*(saved[part][rows].astype(np.float32) for part in ("logits", "boxes", "embeddings")))
            )
            colours.append(signatures(frame.image, queries[-1].boxes))
            (item,) = scheduled(schedule, [frame], 0, Request(), ())
            times.append(frame.time)
            movements.append(movement(item.schedule.flow) if item.schedule.flow else None)
            schedule = item.schedule.restarted(frame.time)
        clips.append(
            Clip(sequence.name, video, sequence.truth, np.tile(frame.size[::-1], 2), times, queries, colours, movements)
        )
    return clips


def detect(video, path, pixels):
    segmenter, rows = DetrSegmenter(find(ModelConfig.segmenter_model, "segmenter_model"), Runtime()), []
    for frame in video.frames(0):
        found = segmenter.queries(frame.image, fit(frame.size[1] / frame.size[0], pixels, 32))
        kept = softmax(found.logits, -1)[:, -1] < 0.95
        rows.append((np.full(kept.sum(), frame.index), found.logits[kept], found.boxes[kept], found.embeddings[kept]))
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = map(np.concatenate, zip(*rows, strict=True))
    np.savez(path, **dict(zip(("frames", "logits", "boxes", "embeddings"), columns, strict=True)))


def ours(clip, settings, head=None):
    """Rows of frame, id and box in pixels."""
    tracker, roster = Tracker(COCO_LABELS, settings), Roster()
    for number, (queries, time, moved) in enumerate(zip(clip.queries, clip.times, clip.movements, strict=True), 1):
        if head is not None:
            with torch.inference_mode():
                logits, embeddings = head(torch.from_numpy(queries.logits), torch.from_numpy(queries.embeddings))
            queries = Queries(logits.numpy(), queries.boxes, embeddings.numpy())
        found = gate(queries, settings, [PERSON])
        found = with_colours(found, clip.colours[number - 1][found.queries], settings)
        roster, seen = tracker.update(roster, found, time, moved)
        yield from ((number, track.id, *track.box * clip.size) for track, _ in seen if track.id)


def peer(clip, name, threshold):
    import supervision
    import trackers

    options = {"frame_rate": clip.video.probe().fps, "high_conf_det_threshold": threshold}
    if name != "OCSORT":
        options["track_activation_threshold"] = threshold
    tracker = getattr(trackers, f"{name}Tracker")(**options)
    frames = clip.video.frames(0, full_size=True) if name == "BoTSORT" else None
    for number, queries in enumerate(clip.queries, 1):
        scores = softmax(queries.logits, -1)[:, PERSON]
        found = supervision.Detections((queries.boxes * clip.size)[scores > 0.1], confidence=scores[scores > 0.1])
        found = (
            tracker.update(found, np.ascontiguousarray(next(frames).image[..., ::-1]))
            if frames
            else tracker.update(found)
        )
        yield from ((number, key + 1, *box) for key, box in zip(found.tracker_id, found.xyxy, strict=True) if key >= 0)


def measure(clips, method):
    """Mean IDF1 and HOTA over the clips, and their id switches together, with boxes matched at an IoU of 0.5."""
    scores, switches = [], 0
    for clip in clips:
        rows = np.array(list(method(clip))).reshape(-1, 6)
        sizes, ones = rows[:, 4:] - rows[:, 2:4], np.ones(len(rows), int)
        found = Boxes(rows[:, 0].astype(int), rows[:, 1].astype(int), np.c_[rows[:, 2:4], sizes], ones > 0, ones)
        scores.append(tracking_scores([count(clip.truth, found)]))
        switches += id_switches(clip.truth, found)
    return {name: np.mean([score[name] for score in scores]) for name in ("IDF1", "HOTA")} | {"switches": switches}


def id_switches(truth, found):
    """As CLEAR MOT counts them: a match goes on while it can, and a person's change of track is a switch."""
    last, previous, switches = {}, {}, 0
    for people, tracks, iou in overlaps(truth, found, DISTRACTORS):
        going_on = np.array([previous.get(person, -1) for person in people])[:, None] == tracks
        merit = (1000 * going_on + iou) * (iou >= 0.5)
        pairs = zip(*linear_sum_assignment(merit, maximize=True), strict=True)
        previous = {people[row]: tracks[column] for row, column in pairs if merit[row, column]}
        switches += sum(last.get(person, track) != track for person, track in previous.items())
        last |= previous
    return switches


def report(name, scores):
    print(
        f"{name:28} IDF1 {scores['IDF1']:5.1f}  HOTA {scores['HOTA']:5.1f}  id switches {scores['switches']}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="videos/NAME.mp4 and gt/NAME.txt")
    parser.add_argument("--cache", type=Path, default=Path("runs/detections"))
    parser.add_argument("--profile", choices=PROFILES, default="accurate", help="whose detector size to use")
    parser.add_argument("--head", type=Path, help="a folder with a trained tracking head")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    clips = load_clips(options.folder, options.cache, options.profile)
    head = TrackingHead.load(options.head) if options.head else None
    report("maskstream", measure(clips, lambda clip: ours(clip, TrackerSettings(), head)))
    report("MiNQVIS as printed", measure(clips, lambda clip: ours(clip, PAPER, head)))
    for name in ("ByteTrack", "OCSORT", "BoTSORT") if options.peers else ():
        tried = {t: measure(clips, partial(peer, name=name, threshold=t)) for t in (0.7, 0.9, 0.95, 0.98, 0.99, 0.995)}
        best = max(tried, key=lambda threshold: tried[threshold]["IDF1"])
        report(f"{name} at {best}", tried[best])


if __name__ == "__main__":
    main()
