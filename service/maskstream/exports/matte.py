"""The objects in white on black."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from maskstream.exports.movie import Shot, write_results
from maskstream.exports.patches import patches
from maskstream.exports.results import Results


def write_matte(results: Results, output: BinaryIO) -> None:
    write_results(results, _shots(results), output, crf=12)


def _shots(results: Results) -> Iterator[Shot]:
    for record in results.frames():
        image = np.zeros(results.size, np.uint8)
        for _, patch in patches(record, results.size):
            patch.fill(image, 255)
        yield record.time, image
