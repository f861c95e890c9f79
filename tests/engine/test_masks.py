import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco

from maskstream_core.engine.instances import encode, instances
from maskstream_core.engine.state import Role, Shown
from maskstream_core.geometry import WHOLE, fit
from maskstream_core.patches import Patch
from tests.engine.driving import mask_of

masks = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 13)), fill=st.nothing())
margins = st.tuples(*[st.integers(0, 3)] * 4)


@given(masks, margins)
def test_rle_of_a_part_equals_pycocotools_on_the_whole_frame(mask, margin):
    left, top, right, bottom = margin
    whole = np.pad(mask, ((top, bottom), (left, right)))
    assert encode(mask, left, top, whole.shape) == coco.encode(np.asfortranarray(whole))["counts"].decode()


@given(masks, margins)
def test_a_patch_gives_its_mask_back(mask, margin):
    whole = np.pad(mask, (margin[:2], margin[2:]))
    patch = Patch.of(np.where(whole, 8, -8).astype(np.float32), WHOLE)
    assert (patch is None) == (not whole.any())
    assert patch is None or ((patch.over(WHOLE, whole.shape) > 0) == whole).all()


@given(arrays(np.float32, (3, 6, 7), elements=st.floats(-8, 8, width=32), fill=st.nothing()))
def test_objects_share_no_pixel_and_lose_none_between_them(logits):
    size = (24, 35)
    patches = {number: patch for number, field in enumerate(logits) if (patch := Patch.of(field, WHOLE))}
    objects = {n: Shown(Role(n, "dog"), n, 1.0, patch, 0.0, frozenset()) for n, patch in patches.items()}
    together, alone = np.zeros(size, int), np.zeros(size, bool)
    for item in instances(objects, patches, size):
        mask = mask_of(item, size)
        together += mask
        rows, columns = np.nonzero(mask)
        assert item.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    for number, patch in patches.items():
        for item in instances(objects, {number: patch}, size):
            alone |= mask_of(item, size)
    assert together.max() <= 1
    assert (together.astype(bool) == alone).all()


@given(st.floats(0.002, 500))
def test_any_shape_of_frame_gets_an_input_of_about_the_same_size(aspect):
    height, width = fit(aspect, 230_000, 32)
    assert height % 32 == width % 32 == 0
    assert 0.6 < height * width / 230_000 < 1.4
