import io
import weakref
from contextlib import nullcontext

import av
import cv2
import numpy as np
import pytest

from maskstream.errors import ExportError
from maskstream.exports import export
from maskstream.exports.overlay import colour
from maskstream.exports.weak import listed
from maskstream.records import SessionWarning
from maskstream.video import VideoFile
from maskstream.video.picture import Converter
from tests.exports.results import exported, records_of, red_records, tracked
from tests.video.kinds import clip, encode, overlap, sample, wide_pixels

VIDEOS = ["mp4", "matte", "blur"]


def pictures(data):
    with av.open(io.BytesIO(data)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def loud_span(data):
    """When the sound is loud, and when it ends."""
    with av.open(io.BytesIO(data)) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    loud = frames[0].time + np.flatnonzero(np.abs(samples) > 0.1) / 48000
    return loud[0], loud[-1], frames[0].time + len(samples) / 48000


def beep(start, stop, length):
    time = np.arange(round(48000 * length)) / 48000
    return 0.5 * np.sin(2 * np.pi * 440 * time) * ((start <= time) & (time < stop))


def inner(mask):
    return cv2.erode(mask.astype(np.uint8), np.ones((7, 7)), borderValue=0).astype(bool)


def test_the_overlay_tints_each_id_in_its_colour_and_leaves_the_rest():
    images, masks = clip()
    for (_, picture), image, mask in zip(
        pictures(exported("mp4", red_records(masks), encode(images))), images, masks, strict=True
    ):
        expected = 0.6 * np.median(image[mask], axis=0) + 0.4 * np.array(colour(1))
        assert np.median(picture[inner(mask)], axis=0) == pytest.approx(expected, abs=8)
        assert np.median(np.abs(picture.astype(int) - image)[~mask]) <= 4


@pytest.mark.parametrize("name", ["plain.mp4", "mirrored-90.mov", "odd.webm", "frames.zip"])
def test_the_matte_is_the_mask(name):
    source = sample(name)
    height, width = source.masks[0].shape
    for (_, picture), mask in zip(
        pictures(exported("matte", red_records(source.masks), source.data)), source.masks, strict=True
    ):
        assert picture.shape[:2] == (height + height % 2, width + width % 2)
        assert overlap(picture[:height, :width, 1] > 127, mask) > 0.99
        assert np.median(picture[:height, :width][mask]) >= 253
        assert np.median(picture[:height, :width][~mask]) <= 1


@pytest.mark.parametrize("format", VIDEOS)
@pytest.mark.parametrize("name", ["variable-rate.mkv", "resized.ts", "trimmed.mp4", "tiny.mkv"])
def test_videos_keep_the_sources_timing(format, name):
    source = sample(name)
    data = exported(format, red_records(source.masks, times=source.times), source.data)
    assert [time for time, _ in pictures(data)] == pytest.approx(source.times, abs=0.001)


@pytest.mark.parametrize(("degrees", "aspect"), [(0, 2), (90, 0.5)])
def test_wide_pixels_play_in_the_right_shape(degrees, aspect):
    images, masks = clip()
    source = encode(images, prepare=lambda stream: (wide_pixels(stream), stream.set_display_rotation(degrees)))
    data = exported("mp4", red_records([np.rot90(mask, degrees // 90) for mask in masks]), source)
    with av.open(io.BytesIO(data)) as container:
        assert container.streams.video[0].sample_aspect_ratio == aspect


@pytest.mark.parametrize(
    ("format", "container", "codec"), [("mp4", "mp4", "aac"), ("matte", "mov", "pcm_s16le"), ("blur", "mpegts", "mp2")]
)
def test_sound_stays_in_step_also_in_a_range_at_a_lower_rate(format, container, codec):
    images, masks = clip(50)
    source = encode(images, container, sound=(codec, beep(1.0, 1.2, 2.5)))
    objects = [[tracked(1, mask)] if 20 <= index < 40 and index % 2 == 0 else None for index, mask in enumerate(masks)]

    whole, part = exported(format, red_records(masks), source), exported(format, records_of(objects), source)

    assert loud_span(whole) == pytest.approx((1.0, 1.2, 2.0), abs=0.025)
    assert loud_span(part) == pytest.approx((0.2, 0.4, 0.8), abs=0.025)
    assert [time for time, _ in pictures(part)] == pytest.approx(np.arange(10) * 0.08)


@pytest.mark.parametrize("format", VIDEOS)
def test_location_tags_are_dropped(format):
    images, masks = clip()
    source = encode(images, "matroska", tags={"location": "+48.8584+002.2945/"})
    assert b"48.8584" in source
    data = exported(format, red_records(masks), source)
    with av.open(io.BytesIO(data)) as container:
        assert container.metadata.keys() <= {"major_brand", "minor_version", "compatible_brands", "encoder"}


def test_blur_hides_a_margin_and_short_gaps_and_nothing_else():
    rows, columns = np.indices((120, 320))
    chequers = np.repeat((rows // 3 + columns // 3) % 2 * 255, 3).reshape(120, 320, 3).astype(np.uint8)
    masks = [(abs(rows - 60) < 15) & (abs(columns - 30 - 4 * index) < 15) for index in range(60)]
    seen = [*range(5, 10), *range(28, 32)]
    objects = [[tracked(1, mask)] if index in seen else [] for index, mask in enumerate(masks)]

    shown = [
        picture for _, picture in pictures(exported("blur", records_of(objects, (120, 320)), encode([chequers] * 60)))
    ]

    def detail(index, mask):
        return shown[index][mask].std()

    for index in range(5, 32):
        assert detail(index, cv2.dilate(masks[index].astype(np.uint8), np.ones((5, 5))) > 0) < 12
    assert detail(0, masks[5]) < 12
    assert detail(43, masks[31]) < 12
    assert detail(45, masks[31]) > 100
    assert all(detail(index, rows < 25) > 100 for index in range(60))


@pytest.mark.parametrize(
    ("code", "is_lifted"),
    [("no_match", True), ("prompt_missed", True), ("object_limit", False), ("not_followed", False)],
)
def test_blur_fails_if_something_may_be_left_in_view(code, is_lifted):
    images, masks = clip()
    records = red_records(masks, warnings=[SessionWarning(code=code, message="The cause")])
    with pytest.raises(ExportError, match="The cause"):
        exported("blur", records, encode(images))
    with nullcontext() if is_lifted else pytest.raises(ExportError, match="The cause"):
        assert exported("blur", records, encode(images), ids={1})


def test_a_face_that_its_person_s_mask_goes_around_is_hidden():
    noise, mask = np.random.default_rng(0).integers(0, 256, (240, 160, 3), np.uint8), np.zeros((240, 160), bool)
    mask[10:230, 20:140], mask[20:70, 50:140] = True, False
    ((_, shown),) = pictures(exported("blur", red_records([mask]), encode([noise])))
    assert shown[25:65, 60:120].std() < 10


@pytest.mark.parametrize("ids", [None, {1}])
def test_ordinary_records_give_no_blur_and_the_message_says_how_to_get_one(ids):
    images, masks = clip()
    with pytest.raises(ExportError, match="--redact"):
        exported("blur", red_records(masks, redact=False), encode(images), ids=ids)


def test_a_blur_returns_its_weak_stretches():
    images, masks = clip(50)
    weak = {*range(5, 9), *range(12, 15), 40}
    records = records_of([[tracked(1, mask, score=0.3 if n in weak else 0.9)] for n, mask in enumerate(masks)])
    source = encode(images)
    assert export("blur", records, io.BytesIO(), VideoFile(lambda: io.BytesIO(source))) == [(0.2, 0.56), (1.6, 1.6)]


def test_a_long_list_of_stretches_is_shortened_by_joining_the_nearest():
    stretches = [(3.0 * n + (n > 60) * 100, 3.0 * n + 1 + (n > 60) * 100) for n in range(500)]
    shown = [tuple(map(float, own.split("-"))) for own in listed(stretches).split(", ")]
    assert len(shown) == 100
    assert all(any(low <= start and end <= high for low, high in shown) for start, end in stretches)
    assert not any(low < 200 < high for low, high in shown)


@pytest.mark.parametrize("format", VIDEOS)
def test_a_missing_or_different_video_is_refused(format):
    records = red_records(clip()[1])
    with pytest.raises(ExportError, match="needs the video"):
        exported(format, records)
    with pytest.raises(ExportError, match="another video"):
        exported(format, records, sample("odd.webm").data)


@pytest.mark.parametrize("format", ["mp4", "blur"])
def test_a_shorter_video_is_refused(format):
    with pytest.raises(ExportError, match="no frame 12"):
        exported(format, red_records(clip(14)[1]), sample("plain.mp4").data)


@pytest.mark.parametrize("format", ["mp4", "blur"])
def test_frames_are_let_go_as_they_are_written(format, monkeypatch):
    alive, counts, convert = [], [], Converter.__call__

    def watched(*arguments):
        frame = convert(*arguments)
        alive.append(weakref.ref(frame.image))
        counts.append(sum(image() is not None for image in alive))
        return frame

    monkeypatch.setattr(Converter, "__call__", watched)
    images, masks = clip(50)
    exported(format, red_records(masks), encode(images))
    assert len(counts) == 50
    assert max(counts) <= 4


def test_hdr_is_written_in_the_standard_range():
    source = sample("hlg.mp4")
    data = exported("mp4", records_of([[]] * 12), source.data)
    first, again = (next(VideoFile(lambda each=each: io.BytesIO(each)).frames()).image for each in (source.data, data))
    assert np.abs(first.astype(int) - again).mean() < 4
