"""Seeded tracking scenes and masks, and TrackEval's verdict on them."""

import cv2
import numpy as np
from pycocotools.mask import encode
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import HOTA, Identity, JAndF

LENGTH = 40
BENCHMARKS = ["MOT15", "MOT17", "MOT20"]


def write_benchmark(folder, benchmark):
    """Four sequences with misses, switches, false boxes and distractors. The last has no predictions."""
    random = np.random.RandomState(BENCHMARKS.index(benchmark))
    names = [f"{benchmark}-0{number}" for number in range(4)]
    (folder / "results").mkdir(parents=True)
    for name in names:
        truth, found = [], []
        for person in range(1, 10):
            kind = random.choice([1, 1, 1, 1, 3, 6, 7, 12])
            start, speed, track = random.uniform(0, 120, 2), random.uniform(-3, 3, 2), 100 * person
            for frame in range(random.randint(2, 15), random.randint(20, LENGTH)):
                box = np.array([*(start + frame * speed), 30, 60])
                counted = int(random.rand() > 0.1)
                rest = [counted, 4.25, 7.5, 0] if benchmark == "MOT15" else [counted * (kind == 1), kind, 1]
                truth.append([frame, person, *box, *rest])
                track += random.rand() < 0.08
                for identity, chance, noise in ((track, 0.85, 4), (person, 0.1, 15)):
                    if random.rand() < chance and name != names[-1]:
                        found.append([frame, identity, *(box + random.uniform(-noise, noise, 4)), 0.9, -1, -1, -1])
        (folder / name / "gt").mkdir(parents=True)
        for path, rows in ((folder / name / "gt" / "gt.txt", truth), (folder / "results" / f"{name}.txt", found)):
            path.write_text("".join(",".join(f"{value:g}" for value in row) + "\n" for row in rows))
    return names


def mask_pairs():
    """Blobs that touch the frame's edges, then the cases with an empty or a full mask."""
    random = np.random.RandomState(0)
    for size in [(48, 70), (200, 130), (300, 500)] * 2:
        field = random.rand(5, 6)
        yield tuple(cv2.resize(field + 0.2 * random.rand(5, 6), size[::-1]) > 0.6 for _ in range(2))
    empty, blob = np.zeros((20, 30), bool), np.tri(20, 30, dtype=bool)
    yield from [(empty, empty), (empty, blob), (blob, empty), (~empty, ~empty), (~empty, blob)]


def trackeval_tracking(folder, benchmark, names):
    where = {"GT_FOLDER": folder, "TRACKERS_FOLDER": folder, "TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True}
    what = {"BENCHMARK": benchmark, "TRACKERS_TO_EVAL": ["results"], "SEQ_INFO": dict.fromkeys(names, LENGTH)}
    reader = MotChallenge2DBox(where | what)
    data = {n: reader.get_preprocessed_seq_data(reader.get_raw_seq_data("results", n), "pedestrian") for n in names}
    scores = {}
    for metric in (HOTA(), Identity()):
        scores |= metric.combine_sequences({name: metric.eval_sequence(data[name]) for name in names})
    return {name: 100 * float(np.mean(scores[name])) for name in ("IDF1", "HOTA", "DetA", "AssA")}


def trackeval_boundary(found, truth):

    found, truth = ([[encode(np.asfortranarray(mask, np.uint8))]] for mask in (found, truth))
    return float(JAndF._compute_f(truth, found, 0, 0, 0.008)[0])
