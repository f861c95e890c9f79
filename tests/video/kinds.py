"""The kinds of file that people send, each made from the toy clip, so that its masks are known."""

import io
import zipfile
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial

import av
import numpy as np
from PIL import Image, ImageCms

from tests.support.toy import toy_clip

COUNT = 12
TICK = Fraction(1, 1000)
X264 = {"preset": "veryfast", "crf": "12", "bf": "2", "b_strategy": "0"}


@dataclass(frozen=True)
class Sample:
    data: bytes
    masks: list
    """Where the red shape is on each upright frame."""
    times: list


def clip(count=COUNT, size=(120, 160)):
    images, masks = toy_clip(count, size=size)
    return images, [each["red"] for each in masks]


def steady(count):
    return [index / 25 for index in range(count)]


def red(image):
    return image[..., 0].astype(int) - image[..., 1:].max(axis=2) > 70


def overlap(one, other):
    assert one.shape == other.shape
    return (one & other).sum() / (one | other).sum()


class Pipe:
    """Cannot seek, so a muxer leaves lengths and counts out, as a browser's recorder does."""

    def __init__(self, buffer):
        self.write = buffer.write


def encode(
    images,
    format="mp4",
    codec="libx264",
    *,
    pixels="yuv420p",
    times=None,
    options=None,
    muxer=None,
    tags=None,
    colour=None,
    prepare=None,
    sound=None,
    piped=False,
):
    """`colour` tags the stream, `prepare` is given it, and `sound` is a codec with mono samples at 48 kHz."""
    buffer = io.BytesIO()
    colour = colour or {}
    with av.open(Pipe(buffer) if piped else buffer, "w", format=format, options=muxer) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, 25, (X264 if codec == "libx264" else {}) | (options or {}))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt, stream.cctx.thread_count = pixels, 1
        if codec not in ("libx264", "libx265", "libsvtav1"):
            stream.cctx.bit_rate = 2_000_000
        if times:
            stream.cctx.time_base = TICK
        for name, value in colour.items():
            setattr(stream.cctx, name, value)
        if prepare:
            prepare(stream)
        if sound:
            _add_sound(container, *sound)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb48le" if image.dtype == np.uint16 else "rgb24").reformat(
                format=pixels,
                dst_colorspace={1: "ITU709", 9: "BT2020"}.get(colour.get("colorspace")),
                dst_color_range=colour.get("color_range"),
            )
            frame.pts, frame.time_base = (round(times[index] / TICK), TICK) if times else (index, Fraction(1, 25))
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return buffer.getvalue()


def _add_sound(container, codec, samples):
    stream = container.add_stream(codec, 48000, layout="mono")
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = 48000, 0
    container.mux(stream.encode(frame) + stream.encode(None))


def still(image, format="PNG", **options):
    buffer = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(buffer, format, **options)
    return buffer.getvalue()


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return buffer.getvalue()


def plain(*arguments, size=(120, 160), **options):
    images, masks = clip(size=size)
    return Sample(encode(images, *arguments, **options), masks, steady(COUNT))


def turned(degrees, mirror=False):
    """A player turns the stored picture anticlockwise, then mirrors it."""
    images, masks = clip()
    stored = [np.ascontiguousarray(np.rot90(image[:, ::-1] if mirror else image, -degrees // 90)) for image in images]
    data = encode(stored, "mov", prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirror))
    return Sample(data, masks, steady(COUNT))


def variable_rate(format):
    images, masks = clip()
    times = [0, 0.02, 0.1, 0.12, 0.14, 0.3, 0.34, 0.35, 0.5, 0.9, 0.94, 1.0]
    return Sample(encode(images, format, times=[time + 3 for time in times]), masks, times)


def joined(second_size=(120, 160)):
    (images, masks), (later_images, later_masks) = clip(), clip(size=second_size)
    data = encode(images[:6], "mpegts") + encode(later_images[6:], "mpegts")
    return Sample(data, masks[:6] + later_masks[6:], steady(COUNT))


def trimmed():
    """An edit list hides the first six frames, which the rest still need."""
    images, masks = clip(20)
    buffer = io.BytesIO()
    with av.open(io.BytesIO(encode(images))) as source, av.open(buffer, "w", format="mp4") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                shift = int(Fraction(6, 25) / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                target.mux(packet)
    return Sample(buffer.getvalue(), masks[6:], steady(14))


def index_at_the_end():
    images, masks = clip()
    noise = np.random.default_rng(0).uniform(-1, 1, 600_000)
    data = encode(images, "mov", sound=("pcm_s16le", noise))
    assert data.index(b"moov") > 1_100_000
    return Sample(data, masks, steady(COUNT))


def high_dynamic_range(transfer):
    """Maps the clip into BT.2100 as BT.2408 says, with white at 203 nits."""
    images, masks = clip()
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = (np.array(images) / 255) ** 2.4 @ to_bt2020.T * 203
    if transfer == "pq":
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        luminance = (nits @ [0.2627, 0.6780, 0.0593])[..., None] / 1000
        scene = nits / 1000 * np.maximum(luminance, 1e-6) ** (-0.2 / 1.2)
        curve = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), curve)
    colour = {"colorspace": 9, "color_primaries": 9, "color_trc": 16 if transfer == "pq" else 18}
    data = encode(list((signal * 65535).astype(np.uint16)), pixels="yuv420p10le", colour=colour)
    return Sample(data, masks, steady(COUNT))


def latin_title():
    sample = plain("matroska", tags={"title": "cafe!"}, muxer={"write_crc32": "0"})
    return Sample(sample.data.replace(b"cafe!", b"caf\xe9!"), sample.masks, sample.times)


def animation(format):
    images, masks = clip()
    rest = [Image.fromarray(image) for image in images[1:]]
    return Sample(still(images[0], format, save_all=True, append_images=rest, duration=40), masks, steady(COUNT))


def photograph(format="JPEG", **options):
    images, masks = clip()
    exif = Image.Exif()
    exif[274] = 6
    return Sample(still(np.rot90(images[0]), format, exif=exif, **options), masks[:1], [0])


def frames_archive():
    images, masks = clip()
    members = {f"clip/{index}.png": still(image) for index, image in reversed(list(enumerate(images)))}
    return Sample(archive(members | {"__MACOSX/clip/._1.png": b"?", "clip/notes.txt": b"?"}), masks, steady(COUNT))


def wide_pixels(stream):
    stream.cctx.sample_aspect_ratio = Fraction(2)


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
FRAGMENTED = {"movflags": "empty_moov", "frag_duration": "120000"}
INDEX_FIRST = {"moov_size": "2000"}

KINDS = {
    "plain.mp4": plain,
    **{f"turned-{degrees}.mov": partial(turned, degrees) for degrees in (90, 180, 270)},
    **{f"mirrored-{degrees}.mov": partial(turned, degrees, mirror=True) for degrees in (0, 90, 180, 270)},
    "variable-rate.mp4": partial(variable_rate, "mp4"),
    "variable-rate.mkv": partial(variable_rate, "matroska"),
    "raw.h264": partial(plain, "h264"),
    "b-frames.avi": partial(plain, "avi"),
    "xvid.avi": partial(plain, "avi", "mpeg4", options={"bf": "2"}),
    "joined.ts": joined,
    "resized.ts": partial(joined, (160, 240)),
    "trimmed.mp4": trimmed,
    "plain.mkv": partial(plain, "matroska"),
    "camcorder.m2ts": partial(plain, "mpegts", muxer={"mpegts_m2ts_mode": "1"}),
    "fragmented.mp4": partial(plain, muxer=FRAGMENTED),
    "recording.webm": partial(plain, "webm", "libvpx", piped=True),
    "index-at-the-end.mov": index_at_the_end,
    "wide-pixels.mp4": partial(plain, prepare=wide_pixels),
    "10-bit.mp4": partial(plain, pixels="yuv420p10le"),
    "full-range.mp4": partial(plain, colour={"color_range": 2, "colorspace": 1}),
    "reserved-matrix.mp4": partial(plain, colour={"colorspace": 3}),
    "444.mp4": partial(plain, pixels="yuv444p"),
    "interlaced.ts": partial(plain, "mpegts", options={"flags": "+ildct+ilme"}),
    "av1.mp4": partial(plain, "mp4", "libsvtav1", options={"preset": "11", "crf": "15", "svtav1-params": "lp=1"}),
    "vp9.webm": partial(plain, "webm", "libvpx-vp9", options={"deadline": "realtime"}),
    "hevc.mp4": partial(plain, "mp4", "libx265", options={"crf": "12", "x265-params": "log-level=none:pools=none"}),
    "pq.mp4": partial(high_dynamic_range, "pq"),
    "hlg.mp4": partial(high_dynamic_range, "hlg"),
    "odd.webm": partial(plain, "webm", "libvpx", size=(121, 163)),
    "wide.mp4": partial(plain, size=(120, 1600)),
    "tiny.mkv": partial(plain, "matroska", "ffv1", pixels="bgr0", size=(31, 41)),
    "latin-title.mkv": latin_title,
    "prores.mov": partial(plain, "mov", "prores_ks", pixels="yuv422p10le"),
    "broadcast.mxf": partial(plain, "mxf", "mpeg2video"),
    "dvd.mpg": partial(plain, "vob", "mpeg2video", options={"bf": "2"}),
    "old.wmv": partial(plain, "asf", "wmv2"),
    "old.flv": partial(plain, "flv", "flv"),
    "webcam.mjpeg": partial(plain, "mjpeg", "mjpeg", pixels="yuvj420p"),
    "raw.y4m": partial(plain, "yuv4mpegpipe", "wrapped_avframe"),
    "animation.gif": partial(animation, "GIF"),
    "animation.png": partial(animation, "PNG"),
    "photograph.jpg": photograph,
    "screenshot.png": partial(photograph, "PNG", icc_profile=SRGB),
    "with-depth-map.jpg": partial(photograph, "MPO", save_all=True, append_images=[Image.new("L", (40, 30))]),
    "frames.zip": frames_archive,
}


@cache
def sample(name):
    return KINDS[name]()


def with_cover_art():
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        cover = container.add_stream("mjpeg", 1, width=160, height=120, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        _add_sound(container, "libmp3lame", np.zeros(48000))
        container.mux(cover.encode(av.VideoFrame.from_ndarray(clip()[0][0])))
    return buffer.getvalue()


def cut_off(*arguments, **options):
    """Stops in the middle of a frame, about two thirds of the way through."""
    data = encode(clip(30)[0], *arguments, options={"g": "5"}, **options)
    with av.open(io.BytesIO(data)) as container:
        packets = list(container.demux())
        if packets[20].pos is None:  # A program stream packs small frames together.
            return data[: data.index(bytes(packets[20])[:40], len(data) // 2) + 100]
        return data[: packets[20].pos + packets[20].size // 2]
