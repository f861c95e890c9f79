import pytest
import torch

from maskstream_core.mtcm.aligner import hungarian_order
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM, PAPER, Shape

SMALL = Shape(width=16, heads=2, base_blocks=1, aligner_blocks=2, enhancer_blocks=2)


def random_model(token_width=10, shape=SMALL):
    """A new model's residual branches are zero, which would hide any fault in them."""
    torch.manual_seed(0)
    model = MTCM(token_width, 7, shape).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def inputs(steps=5, instances=4, width=10):
    words = Words(torch.randn(1, 3, 7), torch.ones(1, 3, dtype=torch.bool))
    return torch.randn(1, steps, instances, width), torch.rand(1, steps, instances) < 0.8, words


@pytest.mark.parametrize(("steps", "instances", "width"), [(1, 1, 3), (21, 5, 256), (2, 100, 64)])
def test_takes_tokens_of_any_shape(steps, instances, width):
    logits = random_model(width)(*inputs(steps, instances, width))
    assert logits.shape == (1, steps, instances)
    assert logits.isfinite().all()


def test_the_papers_preset_has_six_and_six_blocks():
    model = MTCM(10, 7, PAPER)
    assert len(model.aligner.module.blocks) == len(model.enhancer.module.blocks) == 6
    assert model(*inputs()).shape == (1, 5, 4)


def test_hungarian_reordering_undoes_a_shuffle_of_each_frame():
    model = random_model()
    _, _, words = inputs()
    tokens = torch.randn(1, 1, 6, 10) + 0.05 * torch.randn(1, 5, 6, 10)
    present = torch.ones(1, 5, 6, dtype=torch.bool)
    shuffle = torch.stack([torch.arange(6)] + [torch.randperm(6) for _ in range(4)])[None]
    shuffled = tokens.take_along_dim(shuffle[..., None], 2)

    assert torch.equal(hungarian_order(shuffled[0]), shuffle[0].argsort(1))
    expected = model(tokens, present, words).gather(2, shuffle)
    torch.testing.assert_close(model(shuffled, present, words, ordered=False), expected)


def test_the_aligner_sees_the_past_alone_and_the_enhancer_the_whole_window():
    model = random_model()
    tokens, present, words = inputs()
    present[:] = True

    def change(step, seen_at, last):
        other = tokens.clone()
        other[:, step] += torch.randn(4, 10)
        return (
            (model(other, present, words, last=last) - model(tokens, present, words, last=last))[:, seen_at].abs().max()
        )

    assert change(step=3, seen_at=2, last="aligner") == 0
    assert change(step=1, seen_at=2, last="aligner") > 1e-3
    assert change(step=3, seen_at=2, last="enhancer") > 1e-3


def test_stepping_through_a_stream_equals_judging_it_at_once():
    model = random_model()
    tokens, present, words = inputs()
    aligned = torch.zeros(1, 0, 4, SMALL.width)
    for step in range(5):
        so_far = present[:, : step + 1]
        aligned, logits = model.step(aligned, tokens[:, step], so_far, words)
        torch.testing.assert_close(logits, model(tokens[:, : step + 1], so_far, words)[:, -1], atol=1e-4, rtol=1e-4)


def test_what_is_absent_changes_nothing():
    model = random_model()
    tokens, present, words = inputs()
    present[:, 2] = present[:, :, 3] = False
    noisy = torch.where(present[..., None], tokens, 9 * torch.randn_like(tokens))
    padded = Words(torch.cat([words.features, torch.randn(1, 2, 7)], 1), torch.arange(5)[None] < 3)
    expected = model(tokens, present, words)[present]
    torch.testing.assert_close(model(noisy, present, padded)[present], expected, atol=1e-4, rtol=1e-4)


def test_a_saved_model_keeps_its_shape_and_answers(tmp_path):
    model, given = random_model(), inputs()
    model.save(tmp_path)
    assert torch.equal(MTCM.load(tmp_path)(*given), model(*given))
