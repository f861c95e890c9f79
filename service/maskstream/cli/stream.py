"""`maskstream stream`."""

import signal
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maskstream.cli import flags
from maskstream.cli.console import console, show_logged_warnings
from maskstream.cli.targets import choose_targets, protect
from maskstream.errors import InputError
from maskstream.exports import FORMATS


def stream(
    source: Annotated[str, Argument(metavar="SOURCE", help="A camera's number or device, a URL, a file or a folder.")],
    expressions: flags.Expressions = None,
    labels: flags.Labels = None,
    boxes: flags.Boxes = None,
    points: flags.Points = None,
    profile: flags.Profile = "balanced",
    min_score: flags.MinScore = None,
    redact: flags.Redact = False,
    output: flags.Output = None,
    format: flags.Format = None,
    polygons: flags.Polygons = False,
    grpc: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help="The service. Commas list several frontends, and grpcs:// asks for TLS.",
            show_default="127.0.0.1:50051",
            rich_help_panel=flags.SERVICE,
        ),
    ] = None,
    api_key: flags.ApiKey = None,
    name: Annotated[
        str | None, Option(help="Resume the session of this name, or start it.", rich_help_panel=flags.SERVICE)
    ] = None,
    latest_only: Annotated[
        bool | None,
        Option(
            "--latest-only/--every-frame",
            help="Drop frames to keep up. The default for a camera or URL.",
            rich_help_panel=flags.SERVICE,
        ),
    ] = None,
    patience: Annotated[
        float, Option(min=0, help="Seconds to keep trying a lost source or service.", rich_help_panel=flags.SERVICE)
    ] = 120,
) -> None:
    """Send a camera, RTSP feed or file live to a service. Ctrl-C finishes the results."""
    from maskstream.cli.progress import with_lag
    from maskstream.cli.writing import write
    from maskstream.client import Client
    from maskstream.video import is_live

    show_logged_warnings()
    file = None if is_live(source) else Path(source)
    if file and not file.exists():
        raise InputError(f"{file}: There is no such file or folder.")
    [target] = choose_targets([file or Path("stream")], output, format)
    if file:
        protect([file], [target])
    elif FORMATS[target.format].needs_video:
        raise InputError(f"A feed's pictures are not kept, and the {target.format} format needs them.")
    wanted = flags.read_options(
        expressions, labels, boxes, points, profile, min_score, polygons, redact or format == "blur"
    )
    results = Client(grpc=grpc, api_key=api_key, patience=patience).stream(
        source, **wanted, name=name, latest_only=file is None if latest_only is None else latest_only
    )

    def finish(*_: object) -> None:
        """A second signal stops at once."""
        for number, handler in handlers.items():
            signal.signal(number, handler)
        results.stop()

    handlers = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    with closing(with_lag(results, target)) as records:
        write(records, target, file)
    if target.path:
        console.print(f"Wrote {target.path}")
