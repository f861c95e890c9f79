"""`maskstream eval` against a real service with the toy engine, and on saved results."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from maskstream.cli.app import app
from maskstream.errors import InputError
from tests.evaluation.layouts import write_layout
from tests.support.toy import toy_clip
from tests.training.shapes import encoded, write_frames

IMAGES, TRUTHS = toy_clip(12)
MASKS = np.array([[truth["red"], truth["blue"]] for truth in TRUTHS])


@pytest.fixture(scope="module")
def url(module_cluster):
    return module_cluster.serve().url


def run(*arguments, **env):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


def scores(*arguments, **env):
    return json.loads(run("eval", *arguments, **env).stdout)


def test_referring_scores_are_the_same_served_in_groups_or_saved(tmp_path, url):
    # The second sentence is labelled as the blue shape, and selects nothing.
    write_layout(tmp_path, "mevis", IMAGES, MASKS, ["the red one ", "the yellow one"], [2, 9])
    data = "referring", tmp_path, "--split", "valid_u"
    served = scores(*data, "--url", url)
    assert served["J"] == pytest.approx(50, abs=4)
    assert served == scores(*data, "--url", url, MASKSTREAM_MAX_EXPRESSIONS="1")

    segment = "segment", tmp_path / "valid_u/JPEGImages/clip", "--url", url, "-o", tmp_path / "clip.ndjson"
    run(*segment, "-e", "the yellow one", "-e", "the red one")
    assert served == scores(*data, "--results", tmp_path)
    run(*segment, "-e", "the red one")
    with pytest.raises(InputError, match='without the sentence "the yellow one"'):
        scores(*data, "--results", tmp_path)


def test_mot_scores_people_only(tmp_path, url):
    write_frames(tmp_path / "walk/img1", IMAGES)
    (tmp_path / "walk/gt").mkdir()
    rows = []
    for frame, mask in enumerate(MASKS[:, 0], 1):
        ys, xs = mask.nonzero()
        rows.append(f"{frame},5,{xs.min()},{ys.min()},{np.ptp(xs) + 1},{np.ptp(ys) + 1},1,1,1\n")
    (tmp_path / "walk/gt/gt.txt").write_text("".join(rows))
    assert scores("mot", tmp_path, "--url", url)["IDF1"] == 100

    with pytest.raises(InputError, match=r"walk\.txt"):
        scores("mot", tmp_path, "--results", tmp_path)
    (tmp_path / "walk.txt").write_text("".join(rows[:4]))
    assert scores("mot", tmp_path, "--results", tmp_path)["IDF1"] == 50


def test_vis_scores_the_named_frames_and_saves_a_submission(tmp_path, url):
    write_frames(tmp_path / "clip", IMAGES)
    names = [f"clip/{index:05}.jpg" for index in (0, 5, 10)]
    file = {
        "videos": [{"id": 7, "height": 120, "width": 160, "file_names": names}],
        "categories": [{"id": 3, "name": "Person"}],
    }
    tube = {"video_id": 7, "category_id": 3, "segmentations": [encoded(mask) for mask in MASKS[::5, 0]]}
    (tmp_path / "withheld.json").write_text(json.dumps(file))
    (tmp_path / "labelled.json").write_text(json.dumps(file | {"annotations": [tube]}))

    command = "eval", "vis", tmp_path / "withheld.json", "--frames", tmp_path, "--url", url
    with pytest.raises(InputError, match="no labels"):
        run(*command)
    assert "no such class: dog" in run(*command, "--save", tmp_path / "results.json").stderr
    assert scores("vis", tmp_path / "labelled.json", "--results", tmp_path / "results.json")["AP75"] == 100
    with pytest.raises(InputError, match="new file"):
        run(*command, "--save", tmp_path / "labelled.json")
