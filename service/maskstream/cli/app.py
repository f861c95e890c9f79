"""The list of commands."""

from importlib.metadata import version
from typing import Annotated

import typer

from maskstream.cli.eval import app as evaluate
from maskstream.cli.export import export
from maskstream.cli.prepare import prepare
from maskstream.cli.segment import segment
from maskstream.cli.servers import frontend, serve, worker
from maskstream.cli.stream import stream
from maskstream.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("maskstream"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """A video and a sentence go in; a mask and a lasting id for each object come out."""


for command in (segment, stream, export, serve, frontend, worker, prepare, train):
    app.command()(command)
app.add_typer(evaluate, name="eval")
