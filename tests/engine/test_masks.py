import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco

from maskstream_core.engine.masks.encoding import encode, run_lengths
from maskstream_core.geometry import WHOLE, fit
from maskstream_core.mask_batch import SIDE, MaskBatch

masks = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 13)), fill=st.nothing())
margins = st.tuples(*[st.integers(0, 3)] * 4)


@given(masks, margins)
def test_rle_of_a_part_equals_pycocotools_on_the_whole_frame(mask, margin):
    left, top, right, bottom = margin
    whole = np.pad(mask, ((top, bottom), (left, right)))
    assert run_lengths(mask, left, top, whole.shape) == coco.encode(np.asfortranarray(whole))["counts"].decode()


def batch_of(fields):
    return MaskBatch.cropped(range(len(fields)), [WHOLE] * len(fields), fields)


def boxes_as_masks(*boxes):
    fields = np.full((len(boxes), 40, 60), -8, np.float32)
    for field, (x0, y0, x1, y1) in zip(fields, boxes, strict=True):
        field[y0:y1, x0:x1] = 8
    return batch_of(fields)


@given(masks, margins)
def test_a_batch_gives_its_mask_back(mask, margin):
    whole = np.pad(mask, (margin[:2], margin[2:]))
    batch = batch_of([np.where(whole, 8, -8)])
    assert len(batch) == whole.any()
    assert ((batch.sample(np.tile(WHOLE, (len(batch), 1)), whole.shape) > 0) == whole).all()


@given(arrays(np.float32, (3, 6, 7), elements=st.floats(-8, 8, width=32), fill=st.nothing()))
def test_objects_share_no_pixel_and_lose_none_between_them(logits):
    def decoded(batch):
        for box, counts in encode(batch, (), size, {}).values():
            yield box, coco.decode({"size": list(size), "counts": counts}).astype(bool)

    size, batch = (24, 35), batch_of(logits)
    together, alone = np.zeros(size, int), np.zeros(size, bool)
    for box, mask in decoded(batch):
        together += mask
        rows, columns = np.nonzero(mask)
        assert box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    for number in batch.ids:
        for _, mask in decoded(batch.take([number])):
            alone |= mask
    assert together.max() <= 1
    assert (together.astype(bool) == alone).all()


def test_a_batch_measures_its_masks():
    batch = boxes_as_masks((10, 10, 30, 30), (0, 0, 0, 0), (20, 10, 40, 30), (50, 0, 60, 40))
    assert batch.ids == (0, 2, 3)
    assert batch.bounds * [60, 40, 60, 40] == pytest.approx(
        np.array([(10, 10, 30, 30), (20, 10, 40, 30), (50, 0, 60, 40)]), abs=0.2
    )
    assert batch.areas == pytest.approx([1 / 6] * 3, abs=0.003)
    assert batch.iou_table(batch) == pytest.approx(np.array([[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]]), abs=0.02)


def test_batches_join_as_dictionaries_do():
    old, new = boxes_as_masks((0, 0, 9, 9), (20, 20, 29, 29)), boxes_as_masks((40, 0, 49, 9)).renamed([1])
    joined = old | new
    assert joined.ids == (0, 1)
    assert joined.bounds.tolist() == [old.bounds[0].tolist(), new.bounds[0].tolist()]


@given(st.integers(-8, 8), st.integers(-8, 8))
def test_a_warp_by_a_plain_shift_equals_sampling_the_shifted_box(across, down):
    batch, shift = boxes_as_masks((10, 10, 30, 30), (35, 0, 60, 18)), np.array([across / 60, down / 40])
    centres = (np.mgrid[:SIDE, :SIDE][::-1].transpose(1, 2, 0) + 0.5) / SIDE
    warped = batch.warp([np.float32(centres + shift)] * 2)
    np.testing.assert_allclose(warped, batch.sample(np.tile(WHOLE + np.tile(shift, 2), (2, 1))), atol=5)


@given(st.floats(0.002, 500))
def test_any_shape_of_frame_gets_an_input_of_about_the_same_size(aspect):
    height, width = fit(aspect, 230_000, 32)
    assert height % 32 == width % 32 == 0
    assert 0.6 < height * width / 230_000 < 1.4
