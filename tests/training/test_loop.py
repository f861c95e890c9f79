import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState
from torch import nn

from maskstream_core.datasets.files import DataError
from maskstream_core.training.loop import train
from maskstream_core.training.plan import Plan, Recipe, Schedule, Stage
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import load_weights, save_weights


class Regression(nn.Sequential):
    def forward(self, examples):
        points = torch.stack(examples)
        return {"error": (super().forward(points).float() - points.sum(1, keepdim=True)).square().mean()}


class TwoStages(Recipe):
    method: str = "test"
    dropout: float = 0.0
    schedule: Schedule = Schedule(steps=12, batch_size=4, learning_rate=0.05, warmup_steps=2)

    def plan(self, data, decode):
        model = Regression(nn.Sequential(nn.Linear(3, 8), nn.Dropout(self.dropout)), nn.Linear(8, 1))
        stages = [
            Stage(name, model, part, lambda random: torch.tensor(random.normal(size=3)).float(), self.schedule)
            for name, part in zip(["first", "second"], model, strict=True)
        ]
        return Plan(model, stages, lambda folder: save_weights(folder / "model", "test", model.state_dict(), {}))


def run(recipe, folder, report=lambda progress: None):
    train(recipe, folder, folder, None, report)
    return load_weights(folder / "model", "test")[0]


@pytest.mark.parametrize(("stop", "resumed"), [(("first", 7), ("first", 6)), (("second", 1), ("second", 1))])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, stop, resumed):
    def interrupt(progress):
        if (progress.stage, progress.done) == stop:
            raise KeyboardInterrupt

    recipe, seen = TwoStages(checkpoint_every=5, dropout=0.2), []
    with pytest.raises(KeyboardInterrupt):
        run(recipe, tmp_path / "cut", interrupt)
    torch.testing.assert_close(run(recipe, tmp_path / "cut", seen.append), run(recipe, tmp_path), rtol=0, atol=0)
    assert (seen[0].stage, seen[0].done) == resumed


def test_micro_batches_change_nothing(tmp_path):
    split = TwoStages(schedule=TwoStages().schedule.model_copy(update={"micro_batch": 3}))
    torch.testing.assert_close(run(split, tmp_path / "split"), run(TwoStages(), tmp_path))


def test_loader_workers_change_nothing(tmp_path):
    torch.testing.assert_close(run(TwoStages(loader_workers=1), tmp_path / "loaded"), run(TwoStages(), tmp_path))


def test_two_processes_learn_what_one_does(tmp_path):
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *launch, "-m", __name__, tmp_path / "two"], check=True, env=environment)
    torch.testing.assert_close(load_weights(tmp_path / "two" / "model", "test")[0], run(TwoStages(), tmp_path))


def test_mixed_precision_is_used_and_learns(tmp_path):
    seen = []
    AcceleratorState._reset_state()  # Accelerate fixes the precision once for the process.
    try:
        mixed = run(TwoStages(precision="bf16"), tmp_path / "mixed", seen.append)
    finally:
        AcceleratorState._reset_state()
    full = run(TwoStages(), tmp_path)
    assert seen[-1].losses["error"] < seen[0].losses["error"] / 5
    assert not torch.equal(mixed["1.weight"], full["1.weight"])


def test_another_recipe_never_overwrites_a_run(tmp_path):
    weights = run(TwoStages(), tmp_path)
    with pytest.raises(DataError, match="another `seed`"):
        run(TwoStages(seed=1), tmp_path)
    torch.testing.assert_close(load_weights(tmp_path / "model", "test")[0], weights)


def test_divergence_stops_the_run_and_saves_nothing(tmp_path):
    with pytest.raises(DataError, match="diverged"):
        run(TwoStages(schedule=Schedule(steps=9, batch_size=2, learning_rate=1e30)), tmp_path)
    assert not list(tmp_path.iterdir())


def test_weights_from_a_later_release_or_of_another_kind_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("maskstream_core.weights.FORMAT_VERSION", 99)
        save_weights(tmp_path / "model", "test", {"a": torch.ones(1)}, {})
    with pytest.raises(ModelUnavailableError, match="later release"):
        load_weights(tmp_path / "model", "test")
    with pytest.raises(ModelUnavailableError, match="does not hold head weights"):
        load_weights(tmp_path / "model", "head")


if __name__ == "__main__":
    train(TwoStages(), Path(), Path(sys.argv[1]), None, print)
