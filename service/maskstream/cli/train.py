"""`maskstream train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maskstream.errors import InputError

if TYPE_CHECKING:
    from maskstream_core.types import Frame

LOG_LINES = 100
"""How many lines a stage prints where there is no terminal for a bar."""


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a shipped recipe such as minqvis-ytvis21.")],
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="The folder for the model.")],
    data: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="The folder that the recipe's paths start from.")
    ] = Path(),
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in schedule.steps=100.")
    ] = None,
) -> None:
    """Train a model. Run the same command again to resume it."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID, TextColumn

    from maskstream_core.training import loop
    from maskstream_core.training.recipe_files import read_recipe

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[losses]}")
    bars = Progress(*columns, console=console, disable=not console.is_terminal)
    tasks: dict[str, TaskID] = {}

    def report(step: loop.Progress) -> None:
        losses = " ".join(f"{name} {value:.3f}" for name, value in step.losses.items())
        if step.stage not in tasks:
            if step.done > 1:
                console.print(f"Resumed {step.stage} after step {step.done - 1}.")
            bars.start()
            tasks[step.stage] = bars.add_task(step.stage, total=step.total, completed=step.done, losses=losses)
        bars.update(tasks[step.stage], completed=step.done, losses=losses)
        if bars.disable and (step.done % max(step.total // LOG_LINES, 1) == 0 or step.done == step.total):
            console.print(f"{step.stage} {step.done}/{step.total} {losses}")

    with data_errors():
        try:
            loop.train(read_recipe(recipe, overrides or ()), data, output, lambda path: partial(frames, path), report)
        finally:
            bars.stop()
    console.print(f"Saved the model in {output}.")


def frames(path: Path, start: int) -> Iterator[Frame]:
    from maskstream.video import VideoFile, as_file

    with as_file(path) as file:
        video = VideoFile.from_path(file)
        yield from video.frames(start)
        video.check_whole()


@contextmanager
def data_errors() -> Iterator[None]:
    from maskstream_core.datasets.files import DataError

    try:
        yield
    except DataError as error:
        raise InputError(str(error)) from error
