"""The training loop: stages, several devices, mixed precision, checkpoints."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import send_to_device
from torch import nn
from torch.utils.data import DataLoader, Dataset

from maskstream_core.datasets.files import DataError, reading
from maskstream_core.training.checkpoint import Checkpoint
from maskstream_core.training.plan import Decoder, Plan, Recipe, Schedule, Stage


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
    losses: dict[str, float]


def train(recipe: Recipe, data: Path, output: Path, decode: Decoder, report: Callable[[Progress], None]) -> Plan:
    """Run a recipe and save its model in `output`, going on from the checkpoint there if there is one."""
    # A clip with no object leaves some parameters without a gradient.
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(mixed_precision=recipe.precision, kwargs_handlers=[unused])
    with reading(output):
        output.mkdir(parents=True, exist_ok=True)
    checkpoint = Checkpoint(output, recipe)
    torch.manual_seed(recipe.seed)
    plan = recipe.plan(data, decode)
    first_stage, done, optimizer_state = checkpoint.restore(plan.model, accelerator.scaler)

    for number, stage in list(enumerate(plan.stages))[first_stage:]:
        stage.objective.requires_grad_(False).eval()
        stage.trained.requires_grad_(True).train()
        objective, optimizer = accelerator.prepare(stage.objective, optimizer_for(stage))
        if optimizer_state:
            optimizer.load_state_dict(optimizer_state)
        batches = Batches(stage, (recipe.seed, number), accelerator.process_index, accelerator.num_processes)
        for step, examples in batches.starting_at(done, recipe.loader_workers):
            torch.manual_seed(hash((recipe.seed, number, step, accelerator.process_index)))
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * rate_at(step, stage.schedule)
            losses = take_step(accelerator, objective, optimizer, examples, stage.schedule)
            if accelerator.is_main_process:
                if (step + 1) % recipe.checkpoint_every == 0 or step + 1 == stage.schedule.steps:
                    checkpoint.save(number, step + 1, plan.model, optimizer, accelerator.scaler)
                report(Progress(stage.name, step + 1, stage.schedule.steps, losses))
        done, optimizer_state = 0, None
        accelerator.unwrap_model(objective, keep_fp32_wrapper=False)
        accelerator.free_memory()

    plan.model.eval()
    if accelerator.is_main_process:
        plan.save(output)
    accelerator.end_training()
    return plan


class Batches(Dataset):
    """One process's share of each step. An example depends on its step and place alone, whatever the devices."""

    def __init__(self, stage: Stage, seed: tuple[int, ...], process: int, processes: int) -> None:
        size = stage.schedule.batch_size
        if size % processes:
            raise DataError(f"A batch_size of {size} cannot be shared equally among {processes} devices.")
        self.draw, self.steps, self.seed = stage.draw, stage.schedule.steps, seed
        self.places = range(process, size, processes)

    def __getitem__(self, step: int) -> list[Any] | DataError:
        try:
            return [self.draw(np.random.default_rng([*self.seed, step, place])) for place in self.places]
        except DataError as error:
            return error  # Raised in a loader's worker, its message would be buried in a traceback.

    def starting_at(self, first: int, workers: int) -> Iterator[tuple[int, list[Any]]]:
        steps = range(first, self.steps)
        # Forked workers share the data set, and `draw` may be a closure, which cannot be sent to any other kind.
        start = "fork" if workers else None
        loader = DataLoader(
            self, None, sampler=steps, num_workers=workers, collate_fn=unchanged, multiprocessing_context=start
        )
        for step, examples in zip(steps, loader, strict=True):
            if isinstance(examples, DataError):
                raise examples
            yield step, examples


def unchanged(examples: Any) -> Any:
    return examples


def optimizer_for(stage: Stage) -> torch.optim.Optimizer:
    schedule, groups = stage.schedule, defaultdict(list)
    parameters = dict(stage.trained.named_parameters())
    if unmatched := [key for key in schedule.rate_factors if not any(key in name for name in parameters)]:
        raise DataError(f"rate_factors: no parameter's name contains {unmatched[0]!r}.")
    for name, parameter in parameters.items():
        factor = math.prod(factor for key, factor in schedule.rate_factors.items() if key in name)
        groups[factor, schedule.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return torch.optim.AdamW(
        {"params": members, "peak": factor * schedule.learning_rate, "weight_decay": decay}
        for (factor, decay), members in groups.items()
    )


def rate_at(step: int, schedule: Schedule) -> float:
    warmup = min(1.0, (step + 1) / (schedule.warmup_steps + 1))
    return warmup * (1 + math.cos(math.pi * step / schedule.steps)) / 2


def take_step(
    accelerator: Accelerator,
    objective: nn.Module,
    optimizer: torch.optim.Optimizer,
    examples: list[Any],
    schedule: Schedule,
) -> dict[str, float]:
    size = schedule.micro_batch or len(examples)
    totals: dict[str, Any] = defaultdict(float)
    for start in range(0, len(examples), size):
        part = examples[start : start + size]
        share = len(part) / len(examples)
        with accelerator.no_sync(objective) if start + size < len(examples) else nullcontext():
            terms = objective(send_to_device(part, accelerator.device))
            accelerator.backward(share * sum(terms.values()))
        for name, term in terms.items():
            totals[name] += share * term.detach()
    norm = accelerator.clip_grad_norm_(objective.parameters(), schedule.gradient_clip)
    # With fp16, overflows are expected now and then, and the scaler skips those steps.
    if accelerator.scaler is None and not torch.isfinite(norm):
        raise DataError("Training diverged: the gradient is not finite. Lower the learning_rate.")
    optimizer.step()
    optimizer.zero_grad()
    return {name: float(total) for name, total in totals.items()}
