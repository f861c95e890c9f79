"""The expected values come from the formulas, in plain arithmetic, or from transformers' own loss."""

from math import exp, log, sqrt

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.models.mask2former.modeling_mask2former import dice_loss, sigmoid_cross_entropy_loss

from maskstream_core.minqvis.losses import gate_loss, segmentation_loss, vpcl_loss
from maskstream_core.training.minqvis import Losses


def logits_for(foreground):
    """Two classes share the foreground probability."""
    p = torch.tensor(foreground, dtype=torch.float64)
    return torch.stack([0.75 * p, 0.25 * p, 1 - p], -1).log()


def test_gate_loss_averages_each_set_and_adds_them():
    loss = gate_loss(logits_for([0.05, 0.9, 0.5, 0.01, 0.2]), torch.tensor([0, 1, -1, -1, -1]), 0.1)
    assert loss.item() == pytest.approx(log(0.11 / 0.05) / 2 + (log(0.91 / 0.5) + log(0.91 / 0.8)) / 3, abs=1e-4)


@pytest.mark.parametrize(
    ("matched", "other", "free"), [(0.056, 0.044, True), (0.054, 0.044, False), (0.9, 0.046, False)]
)
def test_gate_loss_is_zero_only_beyond_both_margins(matched, other, free):
    assert (gate_loss(logits_for([matched, other]), torch.tensor([0, -1]), 0.05).item() == 0) == free


def test_vpcl_on_two_objects_and_two_frames():
    embeddings = torch.tensor([[[2.0, 0], [-3, 0], [5, 5]], [[7, 1], [-1, 0], [0, 4]]])
    matches = torch.tensor([[0, 1, -1], [-1, 1, 0]])
    # The prototypes are (r, r) and (-1, 0). On the second frame, the other object's earlier query is a negative too.
    r = sqrt(0.5)
    anchors = [exp(-1 - r), exp(-r - 1), exp(0 - r) + exp(0 - r), exp(-r - 1) + exp(-1 - 1)]
    loss = vpcl_loss(logits_for([[0.9] * 3] * 2), embeddings, matches, 0.1)
    assert loss.item() == pytest.approx(sum(log(1 + negatives) for negatives in anchors) / 4)


def test_a_query_below_the_gate_has_no_part_in_vpcl():
    embeddings = torch.tensor([[[1.0, 0], [0, 1]], [[-1, -1], [0, 1]]], requires_grad=True)
    loss = vpcl_loss(logits_for([[0.9, 0.9], [0.09, 0.9]]), embeddings, torch.tensor([[0, 1], [0, 1]]), 0.1)
    loss.backward()
    assert loss.item() == pytest.approx((2 * log(1 + exp(-1)) + log(1 + 2 * exp(-1))) / 3)
    assert not embeddings.grad[1, 0].any()


def test_segmentation_loss_matches_visible_objects_only():
    truth = torch.tensor([[[[1.0, 1], [0, 0]], [[0, 0], [0, 0]], [[0, 0], [0, 1]]]])
    masks = torch.tensor([[[[-2.0, -1], [-3, 2]], [[-9, -9], [-9, -9]], [[1, 3], [-1, -2]]]])
    terms, matches = segmentation_loss(logits_for([[0.8, 0.3, 0.6]]).float(), masks, torch.tensor([0, 0, 1]), truth)
    assert matches.tolist() == [[2, -1, 0]]
    assert terms["cls"].item() == pytest.approx(-(log(0.25 * 0.8) + 0.1 * log(0.7) + log(0.75 * 0.6)) / 2.1)
    paired = masks[0, [0, 2]].flatten(1), truth[0, [2, 0]].flatten(1)
    assert terms["mask_ce"].item() == pytest.approx(sigmoid_cross_entropy_loss(*paired, 2).item())
    assert terms["dice"].item() == pytest.approx(dice_loss(*paired, 2).item())


def test_the_default_weights_are_the_papers():
    ones = dict.fromkeys(["cls", "mask_ce", "dice", "gate", "vpcl"], 1.0)
    assert Losses().weighted([ones, ones], clips=2) == {"cls": 2, "mask_ce": 5, "dice": 5, "gate": 5, "vpcl": 2}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(0, 5), st.sampled_from([0, 0.1, 0.9]), st.sampled_from([1, 100]))
def test_losses_are_finite_and_ignore_the_order_of_queries(seed, objects, gamma, scale):
    torch.manual_seed(seed)
    outputs = [(scale * torch.randn(2, 4, *shape)).requires_grad_() for shape in ((3,), (5, 6), (8,))]
    truth, classes = (torch.rand(2, objects, 5, 6) > 0.7).float(), torch.randint(2, (objects,))

    def total(logits, masks, embeddings):
        terms, matches = segmentation_loss(logits, masks, classes, truth)
        return sum(terms.values()) + gate_loss(logits, matches, gamma) + vpcl_loss(logits, embeddings, matches, gamma)

    loss = total(*outputs)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, outputs))
    assert total(*(output.flip(1) for output in outputs)).item() == pytest.approx(loss.item(), rel=1e-4)
