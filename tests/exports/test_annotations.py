import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from trackeval.datasets import MotChallenge2DBox, YouTubeVIS
from trackeval.metrics import Identity

from maskstream.errors import ExportError, VideoTruncatedError
from maskstream.exports import FORMATS, export
from maskstream.exports.patches import patches
from maskstream.records import RECORD, EndRecord, ErrorRecord, FrameRecord, Polygons
from tests.exports.results import exported, records_of, tracked
from tests.support.toy import toy_clip

ANNOTATIONS = [name for name, format in FORMATS.items() if not format.needs_video]
MASKS = toy_clip(8)[1]
# Nothing is on the first frame, and the car misses two more.
TRUTH = [
    {} if index == 0 else {1: masks["red"]} if index in (3, 7) else {1: masks["red"], 4: masks["blue"]}
    for index, masks in enumerate(MASKS)
]
RECORDS = records_of([[tracked(id, mask, "person" if id == 1 else "car") for id, mask in one.items()] for one in TRUTH])


def perfect(reader, name):
    data = reader.get_preprocessed_seq_data(reader.get_raw_seq_data("ours", "clip"), name)
    scores = Identity({"PRINT_CONFIG": False}).eval_sequence(data)
    return scores["IDF1"], scores["IDTP"]


def write(path, data):
    path.parent.mkdir(parents=True)
    path.write_bytes(data)
    return path


def test_coco_loads_and_scores_in_pycocotools(tmp_path):
    data = COCO(write(tmp_path / "out/coco.json", exported("coco", RECORDS)))

    assert data.dataset["categories"] == [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    for image, truth in zip(data.dataset["images"], TRUTH, strict=True):
        found = {each["track_id"]: each for each in data.imgToAnns[image["id"]]}
        assert found.keys() == truth.keys()
        for id, mask in truth.items():
            assert np.array_equal(data.annToMask(found[id]), mask)
            assert found[id]["area"] == mask.sum()
            assert found[id]["bbox"][0] == np.flatnonzero(mask.any(axis=0))[0]
    judge = COCOeval(data, data.loadRes(json.loads(exported("coco", RECORDS))["annotations"]), "segm")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1)


def test_ytvis_scores_in_trackeval(tmp_path):
    def uncompressed(mask):
        changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
        return {"size": mask.shape, "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}

    tracks = [
        {"id": id, "video_id": 1, "category_id": category, "iscrowd": 0, "height": 120, "width": 160, "areas": [1] * 8}
        | {"segmentations": [uncompressed(truth[id]) if id in truth else None for truth in TRUTH]}
        for id, category in ((1, 1), (4, 3))
    ]
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    data = {"videos": [{"id": 1, "file_names": ["clip/"] * 8}], "annotations": tracks, "categories": categories}
    write(tmp_path / "gt/youtube_vis_val/gt.json", json.dumps(data).encode())
    write(tmp_path / "trackers/youtube_vis_val/ours/data/results.json", exported("ytvis", RECORDS))

    folders = {"GT_FOLDER": f"{tmp_path}/gt/", "TRACKERS_FOLDER": f"{tmp_path}/trackers/"}
    reader = YouTubeVIS(folders | {"SPLIT_TO_EVAL": "val"})

    assert (perfect(reader, "person"), perfect(reader, "car")) == ((1, 7), (1, 5))


def test_mot_scores_in_trackeval_against_boxes_counted_from_frame_one(tmp_path):
    rows = []
    for number, truth in enumerate(TRUTH, 1):
        for id, mask in truth.items():
            ys, xs = np.nonzero(mask)
            rows.append(f"{number},{id},{xs.min()},{ys.min()},{np.ptp(xs) + 1},{np.ptp(ys) + 1}")
    data = exported("mot", RECORDS)
    write(tmp_path / "gt/clip/gt/gt.txt", "".join(f"{row},1,1,1\n" for row in rows).encode())
    write(tmp_path / "trackers/ours/data/clip.txt", data)

    folders = {"GT_FOLDER": tmp_path / "gt", "TRACKERS_FOLDER": tmp_path / "trackers", "SKIP_SPLIT_FOL": True}

    assert perfect(MotChallenge2DBox(folders | {"SEQ_INFO": {"clip": 8}}), "pedestrian") == (1, 12)
    assert data.decode().splitlines() == [f"{row},0.9,-1,-1,-1" for row in rows]


def davis(records, **options):
    archive = zipfile.ZipFile(io.BytesIO(exported("davis", records, **options)))
    return {name: archive.read(name) for name in archive.namelist()}


def test_davis_is_palette_pictures_whose_values_are_ids():
    files = davis(RECORDS)
    assert list(files) == [f"{index:05d}.png" for index in range(8)]
    for data, truth in zip(files.values(), TRUTH, strict=True):
        picture = Image.open(io.BytesIO(data))
        assert (picture.mode, picture.getpalette()[:9]) == ("P", [0, 0, 0, 128, 0, 0, 0, 128, 0])
        assert np.array_equal(picture, sum((id * mask for id, mask in truth.items()), np.zeros((120, 160))))


def test_davis_refuses_more_than_255_ids_and_renumbers_a_few_high_ones():
    records = records_of([[tracked(id, np.eye(4, 6, dtype=bool))] for id in range(1, 301)], (4, 6))
    with pytest.raises(ExportError, match="255"):
        davis(records, ids=range(1, 257))
    assert np.array(Image.open(io.BytesIO(davis(records, ids=range(1, 256))["00254.png"]))).max() == 255

    files = davis(records, ids=[7, 300])

    assert json.loads(files["ids.json"]) == {"1": 7, "2": 300}
    assert np.array(Image.open(io.BytesIO(files["00299.png"]))).max() == 2


def test_chosen_ids_keep_every_frame_and_must_exist():
    records = [RECORD.validate_json(line) for line in exported("ndjson", RECORDS, ids=[4]).splitlines()]
    assert [[each.id for each in frame.objects] for frame in records[1:-1]] == [[4] * (4 in one) for one in TRUTH]
    with pytest.raises(ExportError, match="no object with id 9"):
        exported("mot", RECORDS, ids=[4, 9])


def test_a_label_outside_coco_and_polygons():
    square = Polygons(size=(120, 160), polygons=[[10, 20, 40, 20, 40, 30, 10, 30]])
    one = tracked(1, square.decode(), 'a "thing"').model_copy(update={"mask": square})
    data = json.loads(exported("coco", records_of([[one]])))
    assert data["categories"] == [{"id": 91, "name": 'a "thing"'}]
    assert data["annotations"][0]["area"] == 300


@pytest.mark.parametrize("format", ANNOTATIONS)
def test_results_that_are_not_whole_are_not_exported(format):
    with pytest.raises(ExportError, match="not whole"):
        exported(format, RECORDS[:-1])
    with pytest.raises(ExportError, match="one session"):
        exported(format, RECORDS + RECORDS)
    with pytest.raises(VideoTruncatedError, match="cut off"):
        exported(format, [*RECORDS[:-1], ErrorRecord(code="video_truncated", message="It is cut off.")])


@pytest.mark.parametrize("format", ANNOTATIONS)
def test_masks_are_not_held_in_memory(format, tmp_path):
    line = records_of([[tracked(1, np.random.default_rng(0).random((120, 160)) < 0.5)]])[1].model_dump_json()

    def peak(count):
        def records():
            yield RECORDS[0]
            for index in range(count):
                yield FrameRecord.model_validate_json(line).model_copy(update={"index": index})
            yield EndRecord(frames=count)

        with (tmp_path / "out").open("wb") as output:
            tracemalloc.start()
            export(format, records(), output)
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    assert peak(20) + 180 * len(line) / 5 > peak(200)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_a_patch_is_the_mask_that_pycocotools_encoded(mask):
    painted = np.zeros(mask.shape, np.uint8)
    for _, patch in patches(FrameRecord(index=0, time=0, objects=[tracked(1, mask)]), mask.shape):
        patch.fill(painted, 1)
    assert np.array_equal(painted, mask)


@pytest.mark.parametrize("counts", ["", "5", "é", "oooooooooooooooooooo"])
def test_damaged_counts_are_refused(counts):
    records = records_of([[tracked(1, MASKS[0]["red"])]])
    records[1].objects[0].mask.counts = counts
    with pytest.raises(ExportError, match="counts"):
        exported("davis", records)
