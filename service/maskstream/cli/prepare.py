"""`maskstream prepare`."""

from maskstream.cli.console import console
from maskstream.cli.flags import read_settings


def prepare() -> None:
    """Download and compile the models now, so that later starts are quick and need no internet."""
    models = read_settings().models()
    with console.status("Loading and compiling the models"):
        from maskstream_core.loading import load_engine

        engine = load_engine(models)
    for part, checkpoint in engine.checkpoints.items():
        console.print(f"{part}: {checkpoint}")
    console.print(f"Ready on {engine.device}.")
