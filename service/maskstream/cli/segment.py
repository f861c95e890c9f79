"""`maskstream segment`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from maskstream.cli import flags
from maskstream.cli.console import console, report, show_logged_warnings
from maskstream.cli.targets import choose_targets, protect
from maskstream.errors import InputError, ModelFailedError, UnknownLabelError

FRAMES = "Which frames"


def segment(
    videos: Annotated[list[Path], Argument(metavar="VIDEO", help="Video files, or folders of frames.")],
    expressions: flags.Expressions = None,
    labels: flags.Labels = None,
    boxes: flags.Boxes = None,
    points: flags.Points = None,
    profile: flags.Profile = "balanced",
    min_score: flags.MinScore = None,
    redact: flags.Redact = False,
    start: Annotated[float | None, Option(help="Begin at this many seconds.", rich_help_panel=FRAMES)] = None,
    end: Annotated[float | None, Option(help="Stop before this many seconds.", rich_help_panel=FRAMES)] = None,
    max_fps: Annotated[float | None, Option(help="At most this many a second.", rich_help_panel=FRAMES)] = None,
    output: flags.Output = None,
    format: flags.Format = None,
    polygons: flags.Polygons = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Redo the outputs that a folder already holds.", rich_help_panel=flags.OUTPUT)
    ] = False,
    url: flags.Url = None,
    api_key: flags.ApiKey = None,
) -> None:
    """Segment videos. With no sentence, every object is tracked."""
    from maskstream.cli.progress import with_progress
    from maskstream.cli.work import open_segmenter
    from maskstream.cli.writing import write
    from maskstream.options import SessionOptions, parse

    show_logged_warnings()
    wanted = flags.read_options(
        expressions, labels, boxes, points, profile, min_score, polygons, redact or format == "blur"
    )
    options = parse(SessionOptions, **wanted, start=start, end=end, max_fps=max_fps)
    targets = choose_targets(videos, output, format)
    protect(videos, targets)
    exit_code = 0
    with open_segmenter(url, api_key) as segmenter:
        for video, target in zip(videos, targets, strict=True):
            try:
                if not (video.is_file() or video.is_dir()):
                    raise InputError("There is no such file or folder. For a camera or URL, use `maskstream stream`.")
                if target.is_done(video) and not overwrite:
                    console.print(f"{video}: skipped, since {target.path} is there. --overwrite redoes it.")
                    continue
                with (
                    closing(segmenter(video, options)) as records,
                    closing(with_progress(records, str(video), target)) as shown,
                ):
                    write(shown, target, video, overwrite=overwrite)
                if target.path:
                    console.print(f"Wrote {target.path}")
            except UnknownLabelError, BrokenPipeError:
                raise
            # One bad video does not stop the others.
            except (InputError, ModelFailedError, OSError) as error:
                exit_code = report(error, video)
    raise Exit(exit_code)
