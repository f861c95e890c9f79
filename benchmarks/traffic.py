"""Counts the cars that cross the middle row of a motorway clip downwards. Each should do so under an id of its own.

python -m benchmarks.traffic DATA/traffic/highway.mp4 [--profile fast]
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import get_args

from benchmarks.quality.asking import serving
from benchmarks.quality.sets import Case, Clip
from maskstream.settings import Settings
from maskstream_core.loading import load_engine
from maskstream_core.types import ProfileName


def crossings(frames):
    """How often each id crosses."""
    was_above, counts = {}, Counter()
    for own in (own for objects in frames for own in objects):
        is_above = own.box[1] + own.box[3] < own.mask.size[0]
        counts[own.id] += was_above.get(own.id, False) and not is_above
        was_above[own.id] = is_above
    return +counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--profile", choices=get_args(ProfileName), default="balanced")
    options, settings = parser.parse_args(), Settings(hang_timeout=float("inf"))
    requests = {
        "labels": Clip(options.video, (), ("car", "truck")),
        "the cars": Clip(options.video, (Case("class", {}, "the cars"),)),
    }
    with serving(load_engine(settings.models()), settings, options.profile) as caller:
        for way in caller.as_file, caller.as_stream:
            for name, clip in requests.items():
                counts = crossings(way(clip))
                print(f"{name}, {way.__name__}: {counts.total()} crossings by {len(counts)} ids", flush=True)


if __name__ == "__main__":
    main()
