import numpy as np
import torch

from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.training.clips import Clip
from maskstream_core.training.head import Example, Objective, observe
from maskstream_core.training.minqvis import Losses
from tests.support.toy import ToySegmenter, toy_clip


def test_an_untrained_head_changes_nothing():
    inputs = torch.randn(2, 5, 4), torch.randn(2, 5, 16)
    torch.testing.assert_close(TrackingHead(16, 8)(*inputs), inputs, rtol=0, atol=0)


def test_queries_are_matched_to_the_objects_that_they_cover():
    images, truths = toy_clip(2)
    missed = np.zeros((120, 160), bool)
    missed[110:, :10] = True
    # The toy finds red, then blue. On the second frame, blue has no label.
    masks = np.array([[truths[0]["blue"], truths[0]["red"]], [missed, truths[1]["red"]]], np.uint8)
    assert observe(ToySegmenter(), Clip(np.stack(images), masks, np.array([2, 0]))).matches.tolist() == [
        [1, 0],
        [1, -1],
    ]


def test_a_head_learns_to_gate_noise_and_to_tell_objects_apart(tmp_path):
    torch.manual_seed(0)
    foreground = torch.tensor([0.9, 0.9, 0.4, 0.4]).expand(3, 4)
    features = torch.ones(3, 4, 8) + torch.eye(4, 8) + 0.02 * torch.randn(3, 4, 8)
    logits = torch.stack([foreground, 1 - foreground], -1).log()
    example = Example(logits, features, torch.tensor([0, 1, -1, -1]).expand(3, 4), torch.tensor([0, 0]))
    objective = Objective(TrackingHead(8, 16), Losses(gamma=0.1))
    rates = {objective.head.embedding: 0.005, objective.head.calibration: 0.05}
    optimizer = torch.optim.Adam({"params": part.parameters(), "lr": rate} for part, rate in rates.items())
    for _ in range(60):
        optimizer.zero_grad()
        sum(objective([example]).values()).backward()
        optimizer.step()

    objective.head.save(tmp_path)
    logits, embeddings = TrackingHead.load(tmp_path)(logits, features)
    assert (logits.softmax(-1)[0, :, 0] > 0.1).tolist() == [True, True, False, False]
    same, other = torch.cosine_similarity(embeddings[0, :1], embeddings[2, :2])
    assert same > 0.9 > 0 > other
