import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream.errors import InputError, InvalidVideoError, LimitError, VideoTruncatedError
from maskstream.video import Limits, Sampling, VideoFile, as_file
from maskstream.video.stream import Stream
from tests.video import kinds
from tests.video.kinds import KINDS, clip, encode, overlap, red, sample, still


def opened(data, **options):
    return VideoFile(lambda: io.BytesIO(data), **options)


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_the_clips_frames(name, tmp_path):
    expected = sample(name)
    (tmp_path / name).write_bytes(expected.data)
    video = VideoFile.from_path(tmp_path / name)

    info = video.probe()
    frames = list(video.frames(full_size=True))
    video.check_whole()

    assert (info.height, info.width) == expected.masks[0].shape
    assert info.total in (None, len(frames))
    assert [frame.index for frame in frames] == list(range(len(expected.masks)))
    assert [frame.time for frame in frames] == pytest.approx(expected.times, abs=0.001)
    for frame, mask in zip(frames, expected.masks, strict=True):
        assert frame.size == mask.shape
        assert frame.image.flags.c_contiguous
        assert overlap(red(frame.image), mask) > 0.85


@pytest.mark.parametrize("name", ["10-bit.mp4", "full-range.mp4", "444.mp4", "pq.mp4", "hlg.mp4"])
def test_colours_are_those_of_the_plain_file(name):
    images, masks = clip()
    image = next(opened(sample(name).data).frames()).image
    tolerance = 24 if name in ("pq.mp4", "hlg.mp4") else 4  # Tone mapping compresses the brightest.
    for region in (masks[0], ~masks[0]):
        assert np.median(image[region], axis=0) == pytest.approx(np.median(images[0][region], axis=0), abs=tolerance)


@pytest.mark.parametrize(
    ("name", "total"), [("plain.mp4", 12), ("trimmed.mp4", 14), ("plain.mkv", None), ("fragmented.mp4", None)]
)
def test_total_is_the_frames_shown_or_unknown(name, total):
    assert opened(sample(name).data).probe().total == total


def test_the_engine_gets_a_smaller_picture_with_the_true_size():
    images, masks = clip(2, size=(1600, 200))
    frame = next(opened(encode(images, "mov", prepare=lambda stream: stream.set_display_rotation(90))).frames())
    assert (frame.size, frame.image.shape) == ((200, 1600), (160, 1280, 3))
    assert red(frame.image).mean() == pytest.approx(masks[0].mean(), rel=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"colour": {"colorspace": 1}},
        {"colour": {"color_range": 2, "colorspace": 1}},
        {"colour": {"colorspace": 3}},
        {"colour": {"colorspace": 9}, "pixels": "yuv420p10le"},
        {"colour": {"color_range": 2}, "pixels": "yuv420p10le"},
        {"format": "avi", "codec": "mjpeg", "pixels": "yuvj420p"},
    ],
)
def test_scaling_down_keeps_the_colours(options):
    colour = (200, 60, 30)
    frame = next(opened(encode([np.full((34, 1400, 3), colour, np.uint8)], **options)).frames())
    assert frame.image.shape == (31, 1280, 3)
    assert np.abs(frame.image.astype(int) - colour).max() <= 4


def test_reading_from_an_index_gives_the_same_frames():
    video = opened(sample("b-frames.avi").data)
    for again, first in zip(video.frames(7), list(video.frames())[7:], strict=True):
        assert (again.index, again.time) == (first.index, first.time)
        assert np.array_equal(again.image, first.image)


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_a_range_and_a_lower_rate_keep_the_sources_indexes_and_times(format):
    data = encode(clip(50)[0], format, options={"x264-params": "keyint=8:open-gop=1"})
    whole = list(opened(data).frames())
    video = opened(data, sampling=Sampling(start=1.0, end=1.8, fps=5))

    frames = list(video.frames())

    assert [(frame.index, frame.time) for frame in frames] == [(25, 1.0), (30, 1.2), (35, 1.4), (40, 1.6)]
    assert all(np.array_equal(frame.image, whole[frame.index].image) for frame in frames)
    assert video.probe().total == (4 if format == "mp4" else None)


@pytest.fixture
def decoded(monkeypatch):
    decoded, decode = [], Stream._decode
    monkeypatch.setattr(Stream, "_decode", lambda *args: (decoded.append(1) or frame for frame in decode(*args)))
    return decoded


@pytest.mark.parametrize("format", ["mp4", "matroska"])
def test_resuming_far_into_a_file_skips_to_a_keyframe_and_gives_the_same_frames(format, decoded):
    data = encode(clip(25, (32, 48))[0] * 44, format, options={"x264-params": "keyint=29:open-gop=1:scenecut=0"})
    video = opened(data, sampling=Sampling(fps=10))
    whole = list(video.frames())
    for start in range(1040, 1065):
        decoded.clear()
        for again, first in zip(video.frames(start), [each for each in whole if each.index >= start], strict=True):
            assert (again.index, again.time) == (first.index, first.time)
            assert np.array_equal(again.image, first.image)
        assert len(decoded) < 100


def test_frames_that_are_only_passed_give_a_sign_of_life():
    signs = []
    next(opened(sample("b-frames.avi").data, on_decoded=lambda: signs.append(1)).frames(7))
    assert len(signs) == 8


def test_a_late_range_is_reached_without_decoding_what_comes_before(decoded):
    data = encode(clip(50)[0], options={"g": "10"})
    assert [frame.index for frame in opened(data, sampling=Sampling(start=1.9)).frames()] == [48, 49]
    assert len(decoded) == 10


def test_asking_for_the_sources_own_rate_drops_nothing():
    data = encode(clip(30)[0], "matroska", times=[index / 30 for index in range(30)])
    assert len(list(opened(data, sampling=Sampling(fps=30)).frames())) == 30


@pytest.mark.parametrize("name", ["plain.mp4", "plain.mkv", "frames.zip"])
def test_a_range_past_the_end_is_refused(name):
    with pytest.raises(InvalidVideoError, match=r"time range holds no frame.*0\.44 s"):
        list(opened(sample(name).data, sampling=Sampling(start=5)).frames())


CUT_OFF = {
    "mp4": lambda: kinds.cut_off(muxer=kinds.INDEX_FIRST),
    "fragmented mp4": lambda: kinds.cut_off(muxer=kinds.FRAGMENTED),
    "mkv": lambda: kinds.cut_off("matroska"),
    "recording": lambda: kinds.cut_off("webm", "libvpx", piped=True),
    "avi": lambda: kinds.cut_off("avi"),
    "ts": lambda: kinds.cut_off("mpegts"),
    "flv": lambda: kinds.cut_off("flv"),
    "wmv": lambda: kinds.cut_off("asf", "wmv2"),
    "mpg": lambda: kinds.cut_off("vob", "mpeg2video"),
    "mxf": lambda: kinds.cut_off("mxf", "mpeg2video"),
    "h264": lambda: kinds.cut_off("h264"),
}


@pytest.mark.parametrize("kind", CUT_OFF)
def test_a_cut_off_file_gives_its_frames_and_then_an_error(kind):
    data = CUT_OFF[kind]()
    video = opened(data)
    video.probe()

    frames = list(video.frames())

    assert 15 <= len(frames) < 30
    assert all(overlap(red(frame.image), mask) > 0.85 for frame, mask in zip(frames[:15], clip(30)[1], strict=False))
    for reader in (video, opened(data)):
        with pytest.raises(VideoTruncatedError, match=f"up to {frames[-1].time:g} s"):
            reader.check_whole()


def test_a_cut_in_a_bare_stream_is_noticed_however_threads_are_timed():
    data = CUT_OFF["h264"]()

    def check(_):
        with pytest.raises(VideoTruncatedError):
            opened(data).check_whole()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(200)))


def test_a_cut_beyond_the_range_does_not_matter():
    video = opened(CUT_OFF["mkv"](), sampling=Sampling(end=0.4))
    assert len(list(video.frames())) == 10
    video.check_whole()


def test_a_cut_that_takes_the_index_is_named():
    with pytest.raises(VideoTruncatedError, match="cut off"):
        opened(kinds.cut_off()).probe()


@pytest.mark.parametrize("name", ["plain.mp4", "plain.mkv", "xvid.avi"])
def test_data_after_the_end_is_no_cut(name):
    opened(sample(name).data + b"\x7f\x00\x00\x00SEFT and more").check_whole()


@pytest.mark.parametrize(
    "make", [kinds.with_cover_art, lambda: b"Dear reader,\n" * 500, lambda: b"", lambda: kinds.archive({"a.txt": b""})]
)
@pytest.mark.parametrize("name", ["upload.mp4", "upload.txt"])
def test_what_is_not_a_video_is_refused(make, name, tmp_path):
    (tmp_path / name).write_bytes(make())
    with pytest.raises(InvalidVideoError, match="no video stream"):
        VideoFile.from_path(tmp_path / name).probe()


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_cannot_open_another_file(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(sample("joined.ts").data)
    (tmp_path / "list.m3u8").write_text(playlist)
    with av.open("list.m3u8") as unguarded:
        assert next(unguarded.decode(video=0)).width == 160
    with pytest.raises(InvalidVideoError, match="no video stream"):
        VideoFile.from_path(tmp_path / "list.m3u8").probe()


def declared_png(side):
    data = still(clip()[0][0])
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("name", ["plain.mp4", "raw.h264", "vp9.webm", "animation.gif", "frames.zip"])
def test_too_many_pixels_are_refused(name):
    with pytest.raises(LimitError, match="160x120 is over the limit of 19,199 pixels"):
        opened(sample(name).data, limits=Limits(pixels=19_199)).probe()
    opened(sample(name).data, limits=Limits(pixels=19_200)).probe()


@pytest.mark.parametrize("format", ["mp4", "matroska", "h264", "mpegts"])
def test_far_too_many_pixels_are_refused_before_decoding(format):
    data = encode([np.zeros((1200, 1600, 3), np.uint8)], format, options={"preset": "ultrafast"})
    with pytest.raises(LimitError, match="limit of 100 pixels"):
        opened(data, limits=Limits(pixels=100)).probe()


@pytest.mark.parametrize(
    "data",
    [lambda: declared_png(15_000), lambda: kinds.archive({"1.png": declared_png(60_000)})],
)
def test_a_huge_declared_size_is_refused(data):
    with pytest.raises(LimitError, match="pixels"):
        opened(data()).probe()


def test_a_frame_that_grows_past_the_limit_is_refused():
    with pytest.raises(LimitError, match="240x160"):
        list(opened(sample("resized.ts").data, limits=Limits(pixels=20_000)).frames())


def test_too_many_frames_are_refused_by_the_header_or_while_decoding():
    with pytest.raises(LimitError, match="11 frames"):
        opened(sample("plain.mp4").data, limits=Limits(frames=11)).probe()
    with pytest.raises(LimitError, match="11 frames"):
        list(opened(sample("plain.mkv").data, limits=Limits(frames=11)).frames())
    assert len(list(opened(sample("plain.mkv").data, limits=Limits(frames=12)).frames())) == 12


def test_a_folder_is_read_in_natural_order(tmp_path):
    images, masks = clip()
    folder = tmp_path / "кадры 1"
    folder.mkdir()
    for index, image in enumerate(images):
        name, format = (f"帧 {index}.JPG", "JPEG") if index % 2 else (f"帧 {index}.png", "PNG")
        (folder / name).write_bytes(still(image, format))
    (folder / "._帧 0.png").write_bytes(b"left by macOS")

    with as_file(folder) as path:
        frames = list(VideoFile.from_path(path).frames())

    assert all(overlap(red(frame.image), mask) > 0.9 for frame, mask in zip(frames, masks, strict=True))
    assert not path.exists()


def test_a_folders_faults_are_named(tmp_path):
    with pytest.raises(InvalidVideoError, match="holds no frames"), as_file(tmp_path):
        pass
    (tmp_path / "7.jpg").write_bytes(b"not a picture")
    with pytest.raises(InvalidVideoError, match=r"7\.jpg"), as_file(tmp_path) as path:
        VideoFile.from_path(path).probe()


def test_a_failing_store_is_not_blamed_on_the_file():
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if size > 1024:
                raise ConnectionError
            return super().read(size)

    with pytest.raises(ConnectionError):
        VideoFile(lambda: Failing(sample("plain.mp4").data)).probe()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from(["plain.mp4", "recording.webm", "b-frames.avi", "joined.ts", "animation.gif", "frames.zip"]),
    st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=20),
)
def test_damage_gives_ordered_frames_or_one_of_our_errors(name, changes):
    data = bytearray(sample(name).data)
    for place, value in changes:
        data[int(place * len(data))] = value
    video, times = opened(bytes(data)), []
    try:
        video.probe()
        times += [frame.time for frame in video.frames()]
        video.check_whole()
    except InputError:
        pass
    assert times == sorted(times)
