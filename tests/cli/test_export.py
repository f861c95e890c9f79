from pathlib import Path

import pytest


@pytest.fixture
def saved(maskstream):
    maskstream("segment", "clip.mp4", "--start", 0.1, "-o", "saved.ndjson")
    return Path("saved.ndjson")


@pytest.mark.parametrize("format", ["mp4", "matte", "coco", "ytvis", "mot"])
def test_an_export_equals_what_segment_writes_and_loads_no_model(maskstream, saved, loads, format):
    assert maskstream("export", saved, "clip.mp4", "--format", format, "-o", "later").code == 0
    assert len(loads) == 1
    maskstream("segment", "clip.mp4", "--start", 0.1, "--format", format, "-o", "direct")
    assert Path("later").read_bytes() == Path("direct").read_bytes()


def test_a_blur_needs_records_that_were_made_for_one(maskstream, saved):
    refused = maskstream("export", saved, "clip.mp4", "--format", "blur", "-o", "later")
    assert (refused.code, "--redact" in refused.err, Path("later").exists()) == (2, True, False)
    maskstream("segment", "clip.mp4", "--redact", "-o", saved)
    maskstream("export", saved, "clip.mp4", "--format", "blur", "-o", "later")
    maskstream("segment", "clip.mp4", "--format", "blur", "-o", "direct")
    assert Path("later").read_bytes() == Path("direct").read_bytes()


def test_a_blur_tells_when_it_rests_on_weak_evidence(maskstream):
    done = maskstream("segment", "clip.mp4", "--labels", "faces", "--format", "blur", "-o", "out.mp4")
    assert (done.code, "weak evidence" in done.err, "0.0-0." in done.err) == (0, True, True)


def test_chosen_ids(maskstream, saved):
    assert {item.id for frame in maskstream("export", saved, "--ids", " 2,").frames for item in frame.objects} == {2}


def test_the_limit_on_pixels_holds_for_the_video(maskstream, saved, monkeypatch):
    monkeypatch.setenv("MASKSTREAM_MAX_PIXELS", "19199")
    done = maskstream("export", saved, "clip.mp4", "-o", "out.mp4")
    assert (done.code, "limit of 19,199 pixels" in done.err) == (2, True)


def test_records_as_an_editor_or_a_later_release_saves_them(maskstream, saved):
    first, *rest = saved.read_text().splitlines()
    Path("edited.ndjson").write_bytes("\r\n".join([first, "", '{"type": "new"}', *rest, " "]).encode("utf-8-sig"))
    assert maskstream("export", "edited.ndjson").out == saved.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["saved.ndjson", "-o", "out.mp4"], "needs the video"),
        (["saved.ndjson", "-o", "saved.ndjson"], "is an input"),
        (["saved.ndjson", "--ids", "one"], "--ids takes numbers"),
        (["saved.ndjson", "--ids", "9", "-o", "out.txt"], "no object with id 9"),
        (["clip.mp4", "saved.ndjson"], "not UTF-8"),
        (["cut.ndjson", "-o", "out.json"], "line 2"),
    ],
)
def test_bad_input_is_named(maskstream, saved, arguments, cause):
    first, second, *_ = saved.read_text().splitlines()
    Path("cut.ndjson").write_text(f"{first}\n{second[:20]}")
    done = maskstream("export", *arguments)
    assert (done.code, list(Path().glob("out*"))) == (2, [])
    assert cause in done.err
