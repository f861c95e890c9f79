"""The formats that have a line for each record or object."""

from typing import BinaryIO

from maskstream.exports.results import Results
from maskstream.ndjson import line


def write_ndjson(results: Results, output: BinaryIO) -> None:
    for record in results.records():
        output.write(line(record))


def write_mot(results: Results, output: BinaryIO) -> None:
    """MOTChallenge results: frame (from 1), id, left, top, width, height, score, and three unused columns."""
    for frame in results.frames():
        for tracked in frame.objects:
            x0, y0, x1, y1 = tracked.box
            row = f"{frame.index + 1},{tracked.id},{x0},{y0},{x1 - x0},{y1 - y0},{tracked.score:g},-1,-1,-1\n"
            output.write(row.encode())
