import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskstream_core.datasets.instances import ScoredTube, VisFile
from maskstream_core.datasets.mot import read_boxes, read_sequences
from maskstream_core.evaluation.instances import instance_scores
from maskstream_core.evaluation.referring import compare, referring_scores
from maskstream_core.evaluation.tracking import count, tracking_scores
from tests.evaluation.scenes import BENCHMARKS, mask_pairs, trackeval_boundary, trackeval_tracking, write_benchmark
from tests.training.shapes import encoded


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_idf1_and_hota_equal_trackeval(tmp_path, benchmark):
    names = write_benchmark(tmp_path, benchmark)
    counts = [
        count(sequence.truth, read_boxes(tmp_path / "results" / f"{sequence.name}.txt"), sequence.name)
        for sequence in read_sequences(tmp_path)
    ]
    assert tracking_scores(counts) == pytest.approx(trackeval_tracking(tmp_path, benchmark, names), abs=1e-9)


def test_boundary_f_equals_trackeval():
    for pair in mask_pairs():
        assert compare(*pair).boundary == pytest.approx(trackeval_boundary(*pair), abs=1e-9)


def test_each_referring_measure_averages_over_its_own_unit():
    def columns(count):
        return np.tile(np.arange(20) < count, (10, 1))

    first = [compare(columns(found), columns(true)) for found, true in [(5, 10), (0, 0), (2, 0)]]
    second = [compare(columns(2), columns(2))]
    scores = referring_scores([first, second], [[compare(columns(found), columns(0)) for found in (0, 0, 0, 1)]])
    expected = {"J": (50 + 100) / 2, "F": (100 / 3 + 100) / 2, "oIoU": 100 * 7 / 14, "mIoU": (50 + 100) / 2}
    assert scores == pytest.approx(expected | {"J&F": (75 + 200 / 3) / 2, "absent_left_empty": 75})


@pytest.mark.parametrize("seed", range(4))
def test_video_ap_equals_cocos_on_frames_laid_side_by_side(seed):
    random = np.random.default_rng(seed)
    truth, found = [], []
    for video in (1, 2, 3):
        for _ in range(8):
            tube = (random.random((4, 9, 14)) < 0.4) & (random.random((4, 1, 1)) < 0.8)
            tube[0, 0, 0] = True
            truth.append((video, int(random.integers(1, 3)), 1.0, tube))
            for _ in range(random.integers(5)):
                guess = (tube ^ (random.random(tube.shape) < 0.2 * random.random())) & (random.random((4, 1, 1)) < 0.9)
                found.append((video, int(random.choice([truth[-1][1]] * 5 + [1, 3])), random.random(), guess))
    categories = [{"id": number, "name": str(number)} for number in (1, 2, 3)]

    def as_tubes(entries):
        return [
            ScoredTube(
                video_id=v, category_id=c, score=s, segmentations=[encoded(m) if m.any() else None for m in tube]
            )
            for v, c, s, tube in entries
        ]

    def as_stills(entries):
        coco = COCO()
        coco.dataset = {"images": [{"id": v, "height": 9, "width": 56} for v in (1, 2, 3)], "categories": categories}
        coco.dataset["annotations"] = [
            {"id": number, "image_id": v, "category_id": c, "score": s, "iscrowd": 0, "area": tube.sum()}
            | {"segmentation": encoded(np.hstack(tube))}
            for number, (v, c, s, tube) in enumerate(entries, 1)
        ]
        coco.createIndex()
        return coco

    reference = COCOeval(as_stills(truth), as_stills(found), "segm")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    videos = [{"id": video, "height": 9, "width": 14, "file_names": list("abcd")} for video in (1, 2, 3)]
    file = VisFile(videos=videos, categories=categories, annotations=as_tubes(truth))
    assert list(instance_scores(file, as_tubes(found)).values()) == pytest.approx(
        100 * reference.stats[[0, 1, 2, 6, 7]]
    )
    assert 5 < 100 * reference.stats[0] < 95
    assert set(instance_scores(file, []).values()) == {0}
