"""`maskstream eval`. Each command reports on each video as it goes, then prints one JSON object of percentages."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from maskstream.cli.export import read_saved
from maskstream.cli.flags import Profile, Url, read_settings
from maskstream.cli.train import data_errors
from maskstream.errors import InputError

app = typer.Typer(help="Score a model, a service or saved results on a benchmark.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The data set's folder.")]


@app.command()
def vis(
    annotations: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A YouTube-VIS or OVIS file.")],
    frames: Annotated[Path | None, typer.Option(exists=True, help="The folder that its file names start from.")] = None,
    results: Annotated[Path | None, typer.Option(exists=True, help="Score this results file instead.")] = None,
    save: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a results file to submit.")] = None,
    profile: Profile = "balanced",
    url: Url = None,
) -> None:
    """Video AP and AR, as YouTube-VIS defines them."""
    from maskstream.cli import predictions
    from maskstream.cli.work import open_segmenter
    from maskstream.options import SessionOptions
    from maskstream_core.datasets.files import read_json
    from maskstream_core.datasets.instances import ScoredTube, read_vis
    from maskstream_core.evaluation.instances import instance_scores

    with data_errors():
        file = read_vis(annotations)
        labelled = any(not tube.iscrowd for tube in file.annotations or [])
        if not labelled and not save:
            raise InputError(f"{annotations} has no labels. Use --save to write results for the benchmark's server.")
        if save and (save.exists() or not save.parent.is_dir()):
            raise InputError(f"--save needs a new file in a folder that exists, which {save} is not.")
        if results and not frames:
            found = read_json(results, list[ScoredTube])
        elif frames and not results:
            found, sources = [], [predictions.frame_source(video, frames) for video in file.videos]
            with open_segmenter(url) as segment:
                for video, (source, positions) in zip(file.videos, sources, strict=True):
                    records = segment(source, SessionOptions(profile=profile))
                    tubes, others = predictions.tubes(records, file, video, positions)
                    found += tubes
                    note = f"; left out, as the data set has no such class: {', '.join(sorted(others))}"
                    typer.echo(f"{source.name}: {len(tubes)} tracks{note if others else ''}", err=True)
        else:
            raise InputError("Give either --frames, to run a model, or --results, to score a file.")
        file.by_video(found, results or "The model's results")
    if save:
        save.write_text(json.dumps([tube.model_dump(exclude={"iscrowd"}) for tube in found]))
    if labelled:
        show(instance_scores(file, found))


@app.command()
def mot(
    folder: Folder,
    results: Annotated[Path | None, typer.Option(exists=True, help="Score the NAME.txt files here instead.")] = None,
    min_iou: Annotated[float, typer.Option(min=0.01, max=1, help="The overlap that IDF1 asks of a match.")] = 0.5,
    profile: Profile = "balanced",
    url: Url = None,
) -> None:
    """IDF1 and HOTA for people, on MOTChallenge files."""
    from maskstream.cli import predictions
    from maskstream.cli.work import open_segmenter
    from maskstream.options import SessionOptions
    from maskstream_core.datasets.mot import read_boxes, read_sequences
    from maskstream_core.evaluation.tracking import count, tracking_scores

    counts = []
    with data_errors(), ExitStack() as stack:
        sequences = read_sequences(folder)
        segment = None if results else stack.enter_context(open_segmenter(url))
        for sequence in sequences:
            if results:
                found = read_boxes(results / f"{sequence.name}.txt")
            elif segment and sequence.source:
                records = segment(sequence.source, SessionOptions(labels=["person"], profile=profile))
                found = predictions.boxes(records, sequence.name)
            else:
                raise InputError(f"{folder} has neither {sequence.name}/img1/ nor videos/{sequence.name}.*")
            counts.append(count(sequence.truth, found, sequence.name, min_iou))
            show(tracking_scores(counts[-1:]), sequence.name)
    show(tracking_scores(counts))


@app.command()
def referring(
    folder: Folder,
    split: Annotated[str | None, typer.Option(help="A part of the data set, such as valid_u or val.")] = None,
    results: Annotated[Path | None, typer.Option(exists=True, help="Score the NAME.ndjson files here instead.")] = None,
    profile: Profile = "balanced",
    url: Url = None,
) -> None:
    """J, F, J&F, oIoU and mIoU, on the MeViS, Ref-YouTube-VOS and Ref-DAVIS layouts."""
    from maskstream.cli import predictions
    from maskstream.cli.work import open_segmenter
    from maskstream.options import SessionOptions, parse
    from maskstream.records import Record
    from maskstream_core.datasets.referring import read_referring
    from maskstream_core.evaluation.referring import Comparison, referring_scores

    present: list[list[Comparison]] = []
    absent: list[list[Comparison]] = []
    records: Iterable[Record]
    most = read_settings().max_expressions
    with data_errors(), ExitStack() as stack:
        videos = read_referring(folder, split)
        segment = None if results else stack.enter_context(open_segmenter(url))
        for video in videos:
            for start in range(0, len(video.expressions), most):
                group = video.expressions[start : start + most]
                if segment:
                    texts = list(dict.fromkeys(expression.text for expression in group))
                    records = segment(video.source, parse(SessionOptions, expressions=texts, profile=profile))
                elif results:
                    records = read_saved(results / f"{video.name}.ndjson")
                for expression, row in zip(group, predictions.comparisons(records, video, group), strict=True):
                    (present if expression.objects else absent).append(row)
                    scores = referring_scores([row]) if expression.objects else referring_scores([], [row])
                    show(scores, f"{video.name}: {expression.text}")
    show(referring_scores(present, absent))


def show(scores: Mapping[str, float], part: str | None = None) -> None:
    if part is None:
        typer.echo(json.dumps({name: round(value, 2) for name, value in scores.items()}))
    else:
        typer.echo("  ".join([*(f"{name} {value:5.1f}" for name, value in scores.items()), part]), err=True)
