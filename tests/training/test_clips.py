import numpy as np
import pytest

from maskstream_core.datasets.files import DataError
from maskstream_core.datasets.instances import read_coco, read_vis
from maskstream_core.training import clips
from maskstream_core.training.clips import PseudoClips, Source, Stills, VideoClips
from tests.training.shapes import CLASSES, shape_clip, write_coco, write_vis

VIDEOS = Source(annotations="videos.json", images="frames")


def assert_masks_cover_the_shapes(clip):
    coloured, labelled = np.ptp(clip.images, axis=-1) > 90, clip.masks.any(1)
    assert (coloured & labelled).sum() / (coloured | labelled).sum() > 0.8
    assert clip.masks.sum(1).max() == 1


@pytest.mark.parametrize("length", [4, 9])
def test_video_clips_keep_masks_on_their_objects(tmp_path, length):
    source = VideoClips(read_vis(write_vis(tmp_path, [3])), VIDEOS, tmp_path, CLASSES)
    for seed in range(5):
        clip = source.draw(np.random.default_rng(seed), length, (96, 160))
        assert clip.masks.shape == (length, 2, 96, 160)
        assert clip.classes.tolist() == shape_clip(3)[2].tolist()
        assert_masks_cover_the_shapes(clip)


@pytest.mark.parametrize("pasted", [0, 2])
def test_pseudo_clips_move_a_still_and_take_the_models_classes(tmp_path, monkeypatch, pasted):
    monkeypatch.setattr(clips, "SMALLEST_CUTOUT", 100)
    stills = Stills(annotations="stills.json", images="stills", rename={"brick": "bar"}, pasted=pasted)
    source = PseudoClips(read_coco(write_coco(tmp_path, [1])), stills, tmp_path, CLASSES)
    for seed in range(5):
        clip = source.draw(np.random.default_rng(seed), 3, (128, 96))
        assert clip.classes[:2].tolist() == shape_clip(1)[2].tolist() == [0, 1]
        assert len(clip.classes) == 2 + pasted
        assert not np.array_equal(clip.masks[0], clip.masks[-1])
        assert_masks_cover_the_shapes(clip)


def test_a_missing_frame_is_found_before_training(tmp_path):
    file = read_vis(write_vis(tmp_path, [0, 1]))
    (tmp_path / "frames/clip1/00004.png").unlink()
    with pytest.raises(DataError, match=r"00004\.png"):
        VideoClips(file, VIDEOS, tmp_path, CLASSES)
