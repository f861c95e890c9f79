"""Where a run has got to, in one file that is replaced atomically."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import nn

from maskstream_core.datasets.files import DataError
from maskstream_core.training.plan import Recipe


class Checkpoint:
    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.path = folder / "checkpoint.pt"
        self.recipe = recipe.model_dump(mode="json", exclude={"loader_workers", "checkpoint_every"})

    def save(
        self, stage: int, done: int, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: torch.GradScaler | None
    ) -> None:
        state = {
            "recipe": self.recipe,
            "stage": stage,
            "done": done,
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "scaler": scaler.state_dict() if scaler else None,
        }
        partial = self.path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.path)

    def restore(self, model: nn.Module, scaler: torch.GradScaler | None) -> tuple[int, int, dict[str, Any] | None]:
        """Load the weights, if any were saved. Returns the stage, its steps done, and its optimizer's state."""
        if not self.path.exists():
            return 0, 0, None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise DataError(f"{self.path} is damaged. Delete it to start again.") from error
        if changed := [key for key, value in self.recipe.items() if state["recipe"].get(key) != value]:
            raise DataError(
                f"{self.path} is from a run with another `{changed[0]}`. "
                "Use the same recipe to resume it, or another output folder."
            )
        model.load_state_dict(state["model"])
        if scaler and state["scaler"]:
            scaler.load_state_dict(state["scaler"])
        return state["stage"], state["done"], state["optimizer"]
