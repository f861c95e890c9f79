import json
import os
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from maskstream.cli.flags import read_prompts
from maskstream_core.types import ModelUnavailableError
from tests.cli.conftest import parse
from tests.client.clips import box_of, mask_of, save_video, sway
from tests.video.kinds import cut_off, overlap


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_records_are_printed_from_start_to_end(maskstream):
    done = maskstream("segment", "clip.mp4", "-e", "the blue one", "-e", "the green one")
    assert (done.code, done.records[0].type, done.records[-1].type) == (0, "start", "end")
    assert [[item.label for item in frame.objects] for frame in done.frames] == [["dog"]] * 12
    assert "no_match" in done.err


def test_range_rate_labels_and_polygons(maskstream):
    flags = ["--start", 0.08, "--end", 0.4, "--max-fps", 12.5, "--labels", " PERSON,car", "--polygons"]
    frames = maskstream("segment", "clip.mp4", *flags).frames
    assert [frame.index for frame in frames] == [2, 4, 6, 8]
    assert all([item.label for item in frame.objects if item.mask.polygons] == ["person"] for frame in frames)
    assert not any(frame.objects for frame in maskstream("segment", "clip.mp4", "--min-score", 1).frames)


@pytest.mark.parametrize("prompt", [("--box", "115, 70, 150, 106"), ("--point", "125,85 not:5,5")])
def test_a_box_or_point_marks_its_object(maskstream, prompt):
    [blue] = [item for item in maskstream("segment", "clip.mp4", *prompt).frames[-1].objects if item.prompts == [0]]
    assert overlap(blue.mask.decode(), mask_of("blue", 11)) > 0.7


@pytest.mark.parametrize(("more", "shown"), [([], ["blue"]), (["--labels", "person"], ["red", "blue"])])
def test_a_video_shows_what_was_pointed_at_from_its_first_frame_and_the_rest_only_if_asked(maskstream, more, shown):
    x0, y0, x1, y1 = box_of("blue", 8)
    point = f"{(x0 + x1) / 2},{(y0 + y1) / 2}@8"
    assert maskstream("segment", "clip.mp4", "--point", point, *more, "--format", "matte", "-o", "out.mp4").code == 0
    with av.open("out.mp4") as matte:
        first, *_, last = (frame.to_ndarray(format="gray") > 127 for frame in matte.decode(video=0))
    assert [colour for colour in ("red", "blue") if last[mask_of(colour, 11)].mean() > 0.7] == shown
    assert more or overlap(first, mask_of("blue", 0)) > 0.7


def test_a_prompt_may_mix_a_box_with_points_and_name_its_frame():
    assert read_prompts(["1,2,3,4 not: 2.5 ,3@7"], []) == [
        {"frame": 7, "box": [1, 2, 3, 4], "points": [{"x": 2.5, "y": 3, "inside": False}]}
    ]


def test_a_folder_of_frames_is_read_in_natural_order_whatever_its_name(maskstream):
    folder = Path("кадры [red] 日本")
    folder.mkdir()
    for index in range(12):
        Image.fromarray(sway(3 * index)).save(folder / f"shot {index}.png")
    done = maskstream("segment", folder, "--labels", "person")
    assert all(overlap(frame.objects[0].mask.decode(), mask_of("red", 3 * frame.index)) > 0.7 for frame in done.frames)
    assert f"{folder}: 12 frames" in done.err


def test_the_suffix_chooses_the_format_and_no_draft_is_left(maskstream):
    for name in ("new/a.mp4", "new/a.json", "new/a.txt", "new/a.jsonl"):
        done = maskstream("segment", "clip.mp4", "-o", name)
        assert (done.code, done.out) == (0, "")
    with av.open("new/a.mp4") as overlay:
        assert len(list(overlay.decode(video=0))) == 12
    assert len(json.loads(Path("new/a.json").read_text())["images"]) == 12
    assert Path("new/a.txt").read_text() == maskstream("segment", "clip.mp4", "--format", "mot").out
    assert parse(Path("new/a.jsonl").read_text())[-1].frames == 12
    assert len(listing("new")) == 4


def test_davis_fills_a_folder_and_replaces_only_its_own_kind_when_told(maskstream):
    command = ("segment", "clip.mp4", "--format", "davis", "-o", "masks")
    assert maskstream(*command).code == 0
    assert set(np.unique(Image.open("masks/00011.png"))) == {0, 1, 2}
    assert maskstream(*command).code == 2
    assert maskstream(*command, "--overwrite", "--end", 0.1).code == 0
    assert len(listing("masks")) == 3
    Path("masks/notes.txt").touch()
    assert maskstream(*command, "--overwrite").code == 2
    assert len(listing("masks")) == 4


def test_the_input_is_never_written_over(maskstream):
    before = Path("clip.mp4").read_bytes()
    Path("link.mp4").symlink_to("clip.mp4")
    os.link("clip.mp4", "same.mp4")
    for output in ("clip.mp4", "link.mp4", "same.mp4", "."):
        done = maskstream("segment", "clip.mp4", "--format", "mp4", "-o", output)
        assert (done.code, "is an input" in done.err) == (2, True)
    assert Path("clip.mp4").read_bytes() == before


def test_a_failure_keeps_the_earlier_output_and_the_frames_so_far(maskstream):
    Path("cut.mkv").write_bytes(cut_off("matroska"))
    Path("out.ndjson").write_text("earlier")
    assert maskstream("segment", "cut.mkv", "-o", "out.ndjson").code == 2
    assert maskstream("segment", "cut.mkv", "-o", "out.mp4").code == 2
    assert Path("out.ndjson").read_text() == "earlier"
    assert listing() == ["clip.mp4", "cut.mkv", "out.ndjson", "out.partial.ndjson"]
    printed = maskstream("segment", "cut.mkv")
    assert printed.frames == [
        record for record in parse(Path("out.partial.ndjson").read_text()) if record.type == "frame"
    ]
    assert printed.frames and printed.records[-1].code == "video_truncated"


def test_many_files_load_the_models_once_pass_over_a_bad_one_and_skip_those_done(maskstream, loads):
    Path("bad.mp4").write_text("not a video")
    shutil.copy("clip.mp4", "v1.2 final.mp4")
    done = maskstream("segment", "clip.mp4", "bad.mp4", "v1.2 final.mp4", "-o", "out")
    assert (done.code, len(loads), listing("out")) == (2, 1, ["clip.ndjson", "v1.2 final.ndjson"])
    assert "error: bad.mp4" in done.err

    command = ("segment", "clip.mp4", "v1.2 final.mp4", "-o", "out")
    assert (maskstream(*command).err.count("skipped"), len(loads)) == (2, 1)
    save_video(Path("clip.mp4"), 5)
    assert maskstream(*command).err.count("skipped") == 1
    assert parse(Path("out/clip.ndjson").read_text())[-1].frames == 5
    assert "skipped" not in maskstream(*command, "--overwrite").err


def test_an_overlay_does_not_pass_for_a_blurred_video(maskstream):
    for format in ("mp4", "blur"):
        maskstream("segment", "clip.mp4", "-o", "out/", "--format", format)
    assert listing("out") == ["clip.blur.mp4", "clip.mp4"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4"], "no such file"),
        (["clip.mp4", "-e", " "], "must not be empty"),
        (["clip.mp4", "--labels", "persn"], "Did you mean 'person'"),
        (["clip.mp4", "--point", "5;5"], "A point is X,Y"),
        (["clip.mp4", "--box", "5,5"], "a box is X0,Y0,X1,Y1"),
        (["clip.mp4", "--point", "500,5"], "outside the 160x120 frame"),
        (["clip.mp4", "--start", 2, "--end", 1], "end must come after start"),
        (["clip.mp4", "-o", "out.webm"], ".webm suggests no format"),
        (["clip.mp4", "-o", "clip.mp4/out.json"], "clip.mp4"),
        (["clip.mp4", "other.mp4"], "-o FOLDER"),
        (["clip.mp4", "other.mp4", "-o", "out.json"], "must be a folder"),
        (["clip.mp4", "b/Clip.mov", "-o", "out"], "would both be written"),
        (["clip.mp4", "--url", "ftp://127.0.0.1"], "is not a URL"),
    ],
)
def test_bad_input_is_named_and_exits_with_2(maskstream, arguments, cause):
    done = maskstream("segment", *arguments)
    assert (done.code, done.out, listing()) == (2, "", ["clip.mp4"])
    assert cause in done.err


def test_a_missing_model_is_named(maskstream, monkeypatch):
    def fail(config):
        raise ModelUnavailableError(f"No {config.mask_model}.")

    monkeypatch.setenv("MASKSTREAM_MASK_MODEL", "my/masks")
    monkeypatch.setattr(sys.modules["maskstream_core.loading"], "load_engine", fail)
    for command in (["segment", "clip.mp4"], ["prepare"]):
        done = maskstream(*command)
        assert (done.code, "error: No my/masks." in done.err) == (1, True)


def test_a_bad_setting_is_named_by_its_variable(maskstream, monkeypatch):
    monkeypatch.setenv("MASKSTREAM_MAX_OBJECTS", "many")
    done = maskstream("segment", "clip.mp4")
    assert (done.code, "MASKSTREAM_MAX_OBJECTS" in done.err) == (2, True)
