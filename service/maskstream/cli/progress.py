"""Showing how the work goes while its records pass by."""

import sys
import time
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    TextColumn,
    TimeRemainingColumn,
)

from maskstream.cli.console import console, warn
from maskstream.cli.targets import Target
from maskstream.records import DroppedRecord, EndRecord, FrameRecord, ProgressRecord, Record

if TYPE_CHECKING:
    from maskstream.client.blocking import Stream

STAGES = {"track": "tracking", "select": "choosing", "render": "drawing masks"}
REPORT_SECONDS = 10
"""How often a stream's lag is printed where it cannot be kept on one line."""


def with_progress(records: Iterable[Record], name: str, target: Target) -> Generator[Record]:
    ids: set[int] = set()
    with _display(target, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()) as display:
        task, stage = display.add_task(f"{name}: starting", total=None), None
        for record in records:
            if isinstance(record, ProgressRecord):
                if record.stage != stage:
                    stage = record.stage
                    display.reset(task, description=f"{name}: {STAGES[stage]}")
                display.update(task, completed=record.done, total=record.total)
            elif isinstance(record, FrameRecord):
                ids.update(item.id for item in record.objects)
            elif isinstance(record, EndRecord):
                _close(record, f"{name}: {record.frames} frames, {len(ids)} object{'s' * (len(ids) != 1)}")
            yield record


def with_lag(stream: Stream, target: Target) -> Generator[Record]:
    frames = dropped = 0

    def summary() -> str:
        unsent = f", {stream.skipped} not sent" if stream.skipped else ""
        return f"{frames} frames, {dropped} dropped{unsent}, lag {stream.lag:.2f} s"

    with _display(target) as display:
        task, last_shown = display.add_task("connecting", total=None), time.monotonic()
        for record in stream.records():
            if isinstance(record, FrameRecord | DroppedRecord) and record.index and not frames + dropped:
                console.print(f"Resumed at frame {record.index}.")
            frames += isinstance(record, FrameRecord)
            dropped += isinstance(record, DroppedRecord)
            display.update(task, description=summary())
            if display.disable and time.monotonic() > last_shown + REPORT_SECONDS:
                console.print(summary())
                last_shown = time.monotonic()
            if isinstance(record, EndRecord):
                _close(record, summary())
            yield record


def _display(target: Target, *columns: ProgressColumn) -> Progress:
    """Hidden when the records themselves go to the terminal, where the two would garble each other."""
    return Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or (target.path is None and sys.stdout.isatty()),
    )


def _close(end: EndRecord, summary: str) -> None:
    for warning in end.warnings:
        warn(f"{warning.message} ({warning.code})")
    console.print(summary)
