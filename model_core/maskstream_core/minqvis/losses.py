"""MiNQVIS's training losses: Mask2Former's segmentation loss, the gate loss and VPCL.

Logits have the background last. `matches` gives each query the index of its true object, or -1.
"""

import math

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

PAPER_WEIGHTS = {"cls": 2.0, "mask_ce": 5.0, "dice": 5.0, "gate": 5.0, "vpcl": 2.0}
NO_OBJECT_WEIGHT = 0.1
MARGIN = 0.1
"""The paper's mu, as a share of gamma."""
EPSILON = 1e-6


def gate_loss(logits: Tensor, matches: Tensor, gamma: float) -> Tensor:
    """A hinge that pushes matched queries above the gate and all others below it, each by a margin.

    The paper prints a probability against a logarithm, which never reaches zero. Here both sides are logarithms.
    """
    background = logits.softmax(-1)[..., -1]
    threshold, mu, matched = max(gamma, EPSILON), MARGIN * gamma, matches >= 0
    too_low = math.log(threshold + mu) - (1 - background[matched] + EPSILON).log()
    too_high = math.log(1 - threshold + mu) - (background[~matched] + EPSILON).log()
    return mean(too_low.relu()) + mean(too_high.relu())


def vpcl_loss(logits: Tensor, embeddings: Tensor, matches: Tensor, gamma: float, scale: float = 1) -> Tensor:
    """Video-level prototypical contrastive learning over one clip's (T, Q, D) embeddings.

    Each matched query that passes the gate is drawn to its object's prototype, and away from the other objects'
    prototypes and from their queries on the frame before.
    """
    kept = (matches >= 0) & (1 - logits.softmax(-1)[..., -1] > gamma)
    frames = kept.nonzero()[:, 0]
    anchors = functional.normalize(embeddings[kept], dim=-1)
    objects, owners = matches[kept].unique(return_inverse=True)
    own = owners[:, None] == torch.arange(len(objects), device=owners.device)
    prototypes = functional.normalize(own.T.to(anchors.dtype) @ anchors, dim=-1)

    similarity = scale * anchors @ torch.cat([prototypes, anchors]).T
    positive = similarity.gather(1, owners[:, None])
    previous = (frames[:, None] == frames + 1) & (owners[:, None] != owners)
    negative = torch.cat([~own, previous], 1)
    return mean(((similarity - positive).exp() * negative).sum(1).log1p())


def class_loss(logits: Tensor, matches: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy against each matched object's class, and against the background for the rest."""
    background = logits.shape[-1] - 1
    targets = functional.pad(classes, (0, 1), value=background)[matches]
    weights = functional.pad(logits.new_ones(background), (0, 1), value=NO_OBJECT_WEIGHT)
    return functional.cross_entropy(logits.flatten(0, -2), targets.flatten(), weights)


def segmentation_loss(
    logits: Tensor, masks: Tensor, classes: Tensor, truth: Tensor
) -> tuple[dict[str, Tensor], Tensor]:
    """Match each frame's queries to its visible objects, and return the three unweighted terms with the matches.

    `logits` is (T, Q, C + 1), `masks` (T, Q, h, w) logits, `classes` (N,), and `truth` (T, N, h, w) from 0 to 1.
    """
    masks, truth = masks.flatten(2), truth.flatten(2)
    cross_entropy = (functional.softplus(masks).sum(-1, keepdim=True) - masks @ truth.mT) / masks.shape[-1]
    found = masks.sigmoid()
    dice = 1 - (2 * found @ truth.mT + 1) / (found.sum(-1)[:, :, None] + truth.sum(-1)[:, None] + 1)
    cost = (
        PAPER_WEIGHTS["mask_ce"] * cross_entropy
        + PAPER_WEIGHTS["dice"] * dice
        - PAPER_WEIGHTS["cls"] * logits.softmax(-1)[..., classes]
    )
    matches = match(cost, truth.sum(-1) > 0)
    pairs = matches[..., None] == torch.arange(len(classes), device=matches.device)
    terms = {"cls": class_loss(logits, matches, classes), "mask_ce": mean(cross_entropy[pairs])}
    return terms | {"dice": mean(dice[pairs])}, matches


def match(cost: Tensor, visible: Tensor) -> Tensor:
    """Hungarian matching on each frame, from (T, Q, N) costs and (T, N) visibility to (T, Q) matches."""
    matches = torch.full(cost.shape[:2], -1)
    for row, costs, present in zip(matches, cost.detach().nan_to_num().cpu(), visible.cpu(), strict=True):
        queries, objects = linear_sum_assignment(costs[:, present])
        row[queries] = present.nonzero()[objects, 0]
    return matches.to(cost.device)


def mean(values: Tensor) -> Tensor:
    """Zero, still with a gradient, when there are no values."""
    return values.sum() / max(values.numel(), 1)
