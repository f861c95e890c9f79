"""Our tracker against ByteTrack, OC-SORT and BoT-SORT, all on the same DETR detections from every frame.

The peers come from the `trackers` package, which asks for the desktop build of OpenCV:

    pip install supervision && pip install --no-deps trackers==2.6.1
    python -m benchmarks.tracking DATA --peers
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.quality import measures, sets
from benchmarks.quality.cache import CachingRuntime
from benchmarks.quality.variants import VARIANTS
from maskstream.video import VideoFile
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.mot import Boxes
from maskstream_core.engine.keyframes.schedule import scheduled
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import Links, link
from maskstream_core.engine.tracking.track import detections_of
from maskstream_core.evaluation.tracking import DISTRACTORS, count, overlaps, tracking_scores
from maskstream_core.labels import COCO_LABELS
from maskstream_core.minqvis.colours import with_colours
from maskstream_core.minqvis.gate import gate, softmax
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.pieces import Cutting
from maskstream_core.minqvis.scorers import shipped_scorers
from maskstream_core.minqvis.settings import PAPER, TrackerSettings
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.minqvis.training.footage import sample
from maskstream_core.minqvis.training.looks import through
from maskstream_core.models.detr import DetrSegmenter
from maskstream_core.types import Request
from maskstream_core.weights import SHIPPED

PERSON = COCO_LABELS.index("person")
HEADER = "| tracker | IDF1 as given | over the variants | HOTA | id switches |\n" + "| --- " * 5 + "|"


@dataclass(frozen=True)
class Seen:
    clip: sets.Clip
    is_variant: bool
    size: np.ndarray
    frames: list
    samples: list


def load_clips(folder, cache, interval=0, profile="accurate"):
    """Each clip and its variants, with the detector's queries and no head. An `interval` of 0 takes every frame."""
    runtime = CachingRuntime(cache / "networks", "auto", True)
    segmenter = DetrSegmenter(find(ModelConfig.segmenter_model, "segmenter_model"), runtime)

    def seen(clip, variant):
        clip, frames, samples = variant.of(clip, cache / "variants") if variant else clip, [], []
        for item in scheduled(None, VideoFile.from_path(clip.path).frames(0), interval, Request(), ()):
            if item.is_keyframe:
                frame, before, pixels = item.frame, samples[-1] if samples else None, PROFILES[profile].detector_pixels
                samples.append(sample(segmenter, frame.image, pixels, frame.time, item.schedule.flow, before))
                frames.append(frame.index)
        return Seen(clip, bool(variant), np.tile(frame.size[::-1], 2), frames, samples)

    with ThreadPoolExecutor(2) as pool:
        variants = None, *VARIANTS.values()
        made = [pool.submit(seen, clip, variant) for clip in sets.identity_clips(folder) for variant in variants]
    return [own.result() for own in made]


def ours(seen, tracker, head, hindsight=True):
    """For each keyframe, the box of each id."""
    roster, cutting, keyframes, pieces = Roster(), Cutting(), [], []
    for index, own in zip(seen.frames, through(head, seen.samples) if head else seen.samples, strict=True):
        found = gate(own.queries, tracker.settings, tracker.scorers.gate, [PERSON])
        found = with_colours(found, own.colours[found.queries])
        roster, tracks = tracker.update(roster, found, own.time, own.movement)
        cutting, ended = cutting.after(tracks, found)
        keyframes.append(Keyframe(index, own.time, 1, own.camera, detections_of(tracks, found, cutting)))
        pieces += ended
    ids = link(tracker, Links(), keyframes, [*pieces, *cutting.open.values()], roster.next_id).ids if hindsight else {}
    return [{id: own.box for own in each.detections if (id := ids.get(own.key, own.id))} for each in keyframes]


def peer(seen, name, threshold):
    import supervision
    import trackers

    video = VideoFile.from_path(seen.clip.path)
    options = {"frame_rate": video.probe().fps, "high_conf_det_threshold": threshold}
    if name != "OCSORT":
        options["track_activation_threshold"] = threshold
    tracker, frames = getattr(trackers, f"{name}Tracker")(**options), video.frames(0, full_size=True)
    for own in seen.samples:
        scores = softmax(own.queries.logits, -1)[:, PERSON]
        found = supervision.Detections((own.queries.boxes * seen.size)[scores > 0.1], confidence=scores[scores > 0.1])
        picture = [np.ascontiguousarray(next(frames).image[..., ::-1])] if name == "BoTSORT" else []
        found = tracker.update(found, *picture)
        yield {key + 1: box / seen.size for key, box in zip(found.tracker_id, found.xyxy, strict=True) if key >= 0}


def judged(seen, answers):
    """IDF1 as `benchmarks.quality` has it. HOTA and id switches, with boxes matched at an IoU of 0.5."""
    (case,), answers = seen.clip.cases, dict(zip(seen.frames, answers, strict=True))
    labels = {frame: case.labels[frame] for frame in answers}
    objects = {
        n: [SimpleNamespace(id=id, box=box * seen.size) for id, box in own.items()] for n, own in answers.items()
    }
    (verdict,) = measures.judge_ids(replace(seen.clip, cases=(replace(case, labels=labels),)), objects)
    truth = as_boxes(
        (n, *row) for n, own in labels.items() for row in zip(own.ids, own.counted, own.boxes, strict=True)
    )
    found = as_boxes((n, own.id, True, own.box) for n, each in objects.items() for own in each)
    return verdict.score, tracking_scores([count(truth, found)])["HOTA"], id_switches(truth, found)


def as_boxes(rows):
    frames, ids, counted, corners = map(np.array, zip(*rows, strict=True))
    sides = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    return Boxes(frames + 1, ids, sides, counted, np.where(counted, 1, min(DISTRACTORS)))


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


def measure(clips, method):
    """The cells of `HEADER`. The last two are over the variants too: a mean, and the sum over the clips of one."""
    scores, is_variant = (
        np.array([judged(own, method(own)) for own in clips]),
        np.array([own.is_variant for own in clips]),
    )
    return scores[~is_variant, 0].mean(), *scores[is_variant, :2].mean(0), scores[is_variant, 2].sum() / len(VARIANTS)


def report(name, figures):
    print(f"| {name} | {' | '.join(f'{own:.1f}' for own in figures)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    clips, head = load_clips(options.data / "identity", options.cache), TrackingHead.load(SHIPPED / "detr-head")
    learned, printed = (Tracker(COCO_LABELS, own, shipped_scorers()) for own in (TrackerSettings(), PAPER))
    print(HEADER)
    report("maskstream, a file", measure(clips, partial(ours, tracker=learned, head=head)))
    report("maskstream, live", measure(clips, partial(ours, tracker=learned, head=head, hindsight=False)))
    for name in ("ByteTrack", "OCSORT", "BoTSORT") if options.peers else ():
        tried = {t: measure(clips, partial(peer, name=name, threshold=t)) for t in (0.9, 0.95, 0.98, 0.99, 0.995)}
        best = max(tried, key=lambda threshold: tried[threshold][1])
        report(f"{name} at {best}", tried[best])
    report("MiNQVIS as printed", measure(clips, partial(ours, tracker=printed, head=head, hindsight=False)))


if __name__ == "__main__":
    main()
