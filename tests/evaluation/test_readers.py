import json
import shutil

import numpy as np
import pytest

from maskstream_core.datasets.files import DataError
from maskstream_core.datasets.instances import read_vis
from maskstream_core.datasets.masks import decoded
from maskstream_core.datasets.mot import parse_boxes, read_boxes
from maskstream_core.datasets.referring import read_referring
from tests.evaluation.layouts import LAYOUTS, resave_as_notepad, write_layout
from tests.training.shapes import shape_clip, write_vis

IMAGES, MASKS, _ = shape_clip(0)
SENTENCES = ["the first shape", "the other one"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_sparse_labels(tmp_path, layout):
    for path in write_layout(tmp_path, layout, IMAGES, MASKS, SENTENCES, [1, 4]):
        resave_as_notepad(path)
    (video,) = read_referring(tmp_path, LAYOUTS[layout])
    assert [expression.text for expression in video.expressions] == SENTENCES
    assert list(video.labelled) == [1, 4]
    masks = video.masks(4, (64, 64))
    assert np.array_equal([masks[expression.objects[0]] for expression in video.expressions], MASKS[4])
    with pytest.raises(DataError, match="height and width"):
        video.masks(4, (32, 64))


def test_frames_are_placed_by_order_in_a_folder_and_by_number_in_a_file(tmp_path):
    write_layout(tmp_path, "youtube", IMAGES, MASKS, SENTENCES, [1, 4])
    (tmp_path / "train/JPEGImages/clip/00000.png").unlink()
    assert list(read_referring(tmp_path / "train")[0].labelled) == [0, 3]
    shutil.rmtree(tmp_path / "train/JPEGImages")
    with pytest.raises(DataError, match="videos/clip"):
        read_referring(tmp_path / "train")
    (tmp_path / "train/videos").mkdir()
    (tmp_path / "train/videos/clip.mp4").touch()
    assert list(read_referring(tmp_path / "train")[0].labelled) == [1, 4]


def test_uncompressed_run_lengths_go_down_the_columns():
    assert decoded({"size": (2, 3), "counts": [1, 2, 3]}, (2, 3)).tolist() == [[0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"video_id": 9}, "unknown video_id 9"),
        ({"category_id": 9}, "unknown category_id 9"),
        ({"category_id": "disc"}, r"annotations\.0\.category_id"),
        ({"segmentations": [None]}, "1 masks for 6 frames"),
        ({"segmentations": [{"size": [2, 2], "counts": [4]}] * 6}, "size is not its video's"),
    ],
)
def test_a_faulty_annotation_is_named(tmp_path, change, message):
    path = write_vis(tmp_path, [0])
    content = json.loads(path.read_text())
    content["annotations"][0] |= change
    path.write_text(json.dumps(content))
    with pytest.raises(DataError, match=message):
        read_vis(path)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_mot_rows_as_a_spreadsheet_saves_them(tmp_path, delimiter):
    path = tmp_path / "gt.txt"
    path.write_text('1, 3, 10.5,20,30,40,0,7,1,\n,,,,,\n"2","3",11,21,31,41,1,1,0.5\n'.replace(",", delimiter))
    resave_as_notepad(path)
    rows = read_boxes(path)
    assert rows.boxes.tolist() == [[10.5, 20, 30, 40], [11, 21, 31, 41]]
    assert (rows.counted.tolist(), rows.classes.tolist()) == ([False, True], [7, 1])


@pytest.mark.parametrize("row", ["2,1,,5,9,9", "2,1,5,5,9", "2,1,nan,5,9,9", "0,1,5,5,9,9", "1,1,5,5,9,9"])
def test_a_faulty_mot_row_is_named(row):
    with pytest.raises(DataError, match="gt, line 2"):
        parse_boxes(f"1,1,5,5,9,9\n{row}", "gt")
