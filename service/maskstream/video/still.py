"""Single pictures, as live frames are sent."""

import io
import struct

import av
import cv2
import numpy as np
from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from maskstream.errors import InvalidImageError
from maskstream.video.limits import Limits
from maskstream.video.picture import Converter
from maskstream_core.types import Frame

# By signature: FFmpeg's decoder, and Pillow's reader of the header. `Image.open` would apply a pixel limit of its own.
KINDS = {
    b"\xff\xd8\xff": ("mjpeg", JpegImagePlugin.JpegImageFile),
    b"\x89PNG": ("png", PngImagePlugin.PngImageFile),
    b"BM": ("bmp", BmpImagePlugin.BmpImageFile),
    b"II*\0": ("tiff", TiffImagePlugin.TiffImageFile),
    b"MM\0*": ("tiff", TiffImagePlugin.TiffImageFile),
    b"RIFF": ("webp", WebPImagePlugin.WebPImageFile),
}
EXIF_ORIENTATION = 274


def check_still(data: bytes, limits: Limits) -> tuple[int, int]:
    """Reads the header alone, and returns the upright height and width."""
    return _read_header(data, limits)[1]


def decode_still(data: bytes, index: int, time: float, limits: Limits) -> Frame:
    return Converter(full_size=False, threads=1)(read_picture(data, limits), index, time)


def check_raw(data: bytes, height: int, width: int, limits: Limits) -> None:
    limits.check_size(height, width)
    if min(height, width) < 1 or len(data) != height * width * 3:
        raise InvalidImageError(f"{len(data):,} bytes are not an RGB frame of {width}x{height}, at 3 bytes a pixel.")


def decode_raw(data: bytes, height: int, width: int, index: int, time: float, limits: Limits) -> Frame:
    check_raw(data, height, width, limits)
    picture = av.VideoFrame.from_numpy_buffer(np.frombuffer(data, np.uint8).reshape(height, width, 3))
    return Converter(full_size=False, threads=1)(picture, index, time)


def encode_jpeg(image: np.ndarray) -> bytes:
    """Compresses an RGB array for sending."""
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def read_picture(data: bytes, limits: Limits) -> av.VideoFrame:
    codec, _ = _read_header(data, limits)
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    # Without `explode`, the missing part of a cut-off JPEG is filled in silently.
    decoder.options = {**limits.codec_options, **({"err_detect": "explode"} if codec == "mjpeg" else {})}
    decoder.thread_count = 1
    try:
        (picture,) = decoder.decode(av.Packet(data))
    except (av.FFmpegError, ValueError) as error:
        raise InvalidImageError("The picture is damaged or cut off.") from error
    limits.check_size(picture.height, picture.width)
    return picture


def _read_header(data: bytes, limits: Limits) -> tuple[str, tuple[int, int]]:
    kind = next((kind for signature, kind in KINDS.items() if data.startswith(signature)), None)
    if kind is None:
        raise InvalidImageError("The frame is not a JPEG or PNG picture.")
    codec, reader = kind
    try:
        header = reader(io.BytesIO(data))
        # A PNG's own `getexif` would decode all the pixels, to look for a tag behind them. A TIFF's size is upright.
        turned = Image.Image.getexif(header).get(EXIF_ORIENTATION) in (5, 6, 7, 8) and codec != "tiff"
    except (SyntaxError, OSError, ValueError, struct.error) as error:
        raise InvalidImageError("The picture's header is damaged or cut off.") from error
    limits.check_size(header.height, header.width)
    return codec, (header.width, header.height) if turned else (header.height, header.width)
