import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from maskstream.errors import InvalidImageError, LimitError
from maskstream.video import Limits, check_raw, check_still, decode_raw, decode_still, encode_jpeg
from tests.video.kinds import clip, still


def decode(data):
    return decode_still(data, 0, 0.0, Limits())


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_pillow_does(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = still(clip()[0][0], format, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))

    frame = decode(data)

    assert frame.size == check_still(data, Limits()) == upright.shape[:2]
    assert difference(frame.image, upright) < 2


@pytest.mark.parametrize(
    ("mode", "format"),
    [*((mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA")), ("L", "JPEG"), ("CMYK", "JPEG"), ("RGB", "BMP")],
)
def test_every_pixel_format_becomes_rgb(mode, format):
    picture = Image.fromarray(clip()[0][0]).convert(mode)
    assert difference(decode(still(picture, format)).image, np.asarray(picture.convert("RGB"))) < 2


def test_16_bit_grey_stays_grey():
    assert difference(decode(still(np.full((9, 11), 128 * 257, np.uint16))).image, 128) <= 1


def test_a_progressive_jpeg_with_data_after_its_end():
    image = clip()[0][0]
    assert difference(decode(still(image, "JPEG", progressive=True, quality=95) + b"motion" * 99).image, image) < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("share", [0, 0.002, 0.7])
def test_a_cut_off_picture_is_refused(format, share):
    data = still(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), format)
    with pytest.raises(InvalidImageError):
        decode(data[: int(len(data) * share)])


def test_the_header_alone_refuses_too_many_pixels():
    with pytest.raises(LimitError, match="160x120"):
        check_still(still(clip()[0][0])[:50], Limits(pixels=100))


def test_raw_rgb_is_taken_as_it_is_and_its_length_checked():
    image = clip(size=(121, 163))[0][0]
    assert np.array_equal(decode_raw(image.tobytes(), 121, 163, 0, 0.0, Limits()).image, image)
    with pytest.raises(InvalidImageError, match="163x120"):
        check_raw(image.tobytes(), 120, 163, Limits())


def test_a_jpeg_for_sending_keeps_its_colours():
    image = clip()[0][0]
    assert difference(decode(encode_jpeg(image)).image, image) < 4
