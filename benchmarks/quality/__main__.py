"""Scores the labelled sets, and prints one table.

    python -m benchmarks.quality DATA [--sets NAME ...] [--variants] [--live] [--profile fast] [--cases]
                                      [--calibration]

The networks' outputs are kept in `--cache`, so a second run pays only for what a change has altered. The
`MASKSTREAM_*` settings choose the models.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, get_args

import numpy as np

from benchmarks.quality import measures, sets
from benchmarks.quality.asking import serving
from benchmarks.quality.cache import CachingRuntime
from benchmarks.quality.variants import VARIANTS
from maskstream.settings import Settings
from maskstream_core.engine import Engine
from maskstream_core.loading import load_models
from maskstream_core.types import ProfileName

ORIGINAL = "as given"


class Benchmark(NamedTuple):
    read: Callable
    judge: Callable
    total: Callable


SETS = {
    "referring": Benchmark(sets.mask_clips, measures.judge_masks, measures.sum_masks),
    "lookalikes": Benchmark(sets.mask_clips, measures.judge_masks, measures.sum_masks),
    "identity": Benchmark(sets.identity_clips, measures.judge_ids, measures.sum_plain("IDF1")),
    "motion": Benchmark(sets.motion_clips, measures.judge_choice, measures.sum_plain("F1")),
    "named": Benchmark(sets.listed_clips, measures.judge_boxes, measures.sum_boxes),
    "phrases": Benchmark(sets.listed_clips, measures.judge_boxes, measures.sum_boxes),
    "pointed": Benchmark(sets.listed_clips, measures.judge_boxes, measures.sum_boxes),
    "privacy": Benchmark(sets.listed_clips, measures.judge_blur, measures.sum_blur),
}


def score(caller, name, options):
    """A set's verdicts, by column. A variant that applies to none of its clips has no column."""
    benchmark, columns = SETS[name], {}
    clips = list(benchmark.read(options.data / name))

    def judge(clip):
        if benchmark.judge is not measures.judge_blur:
            return list(benchmark.judge(clip, (caller.as_stream if options.live else caller.as_file)(clip)))
        with TemporaryDirectory() as folder:
            return list(benchmark.judge(clip, caller.blurred(clip, Path(folder, "blurred.mp4"))))

    for column in [ORIGINAL, *(VARIANTS if options.variants else ())]:
        own = clips if column == ORIGINAL else [VARIANTS[column].of(clip, options.cache / "variants") for clip in clips]
        with ThreadPoolExecutor(2) as pool:
            verdicts = [verdict for judged in pool.map(judge, filter(None, own)) for verdict in judged]
        for verdict in verdicts if options.cases else ():
            print(f"{verdict.score:5.1f}  {name}, {column}, {verdict.name} ({verdict.kind})", file=sys.stderr)
        if verdicts:
            columns[column] = verdicts
    return columns


def rows(name, columns, with_variants):
    for measure, original in columns[ORIGINAL].items():
        figures = [original]
        if with_variants:
            varied = [columns.get(variant, {}).get(measure, np.nan) for variant in VARIANTS]
            worst = np.nanmax if measure in measures.LOWER_IS_BETTER else np.nanmin
            figures += [*varied, np.nanmean(varied), worst(varied)]
        yield [f"`{name}`", measure, *("" if np.isnan(figure) else f"{figure:.1f}" for figure in figures)]


def report(engine, settings, options):
    def line(cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    header = ["set", "measure", ORIGINAL, *([*VARIANTS, "mean", "worst"] if options.variants else [])]
    line(header)
    line(["---"] * len(header))
    verdicts = []
    with serving(engine, settings, options.profile) as caller:
        for name in options.sets:
            columns = score(caller, name, options)
            verdicts += [verdict for own in columns.values() for verdict in own]
            for cells in rows(name, {key: SETS[name].total(own) for key, own in columns.items()}, options.variants):
                line(cells)
    if options.calibration:
        print()
        line(header := ["confidence", "objects", "their mean", "share right"])
        line(["---"] * len(header))
        for band, count, mean, right in measures.reliability(verdicts):
            line([band, str(count), f"{mean:.2f}", f"{right:.2f}"])


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS)
    parser.add_argument("--profile", choices=get_args(ProfileName), default="balanced")
    parser.add_argument("--variants", action="store_true", help=f"also score each clip {', '.join(VARIANTS)}")
    parser.add_argument("--live", action="store_true", help="send frames one at a time; a blur needs a file")
    parser.add_argument("--cases", action="store_true", help="list each case's score on standard error")
    parser.add_argument("--calibration", action="store_true", help="also tabulate how often each confidence is right")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args(arguments)
    if options.live and "privacy" in (options.sets or ()):
        parser.error("privacy is scored on files only")
    options.sets = options.sets or [name for name in SETS if not (options.live and name == "privacy")]
    if missing := [name for name in options.sets if not (options.data / name).is_dir()]:
        parser.error(f"{options.data} has no folder named {', '.join(missing)}; --sets chooses among the rest")
    return options


def main():
    options, settings, began = parse(), Settings(hang_timeout=float("inf")), time.perf_counter()
    config = settings.models()
    runtime = CachingRuntime(options.cache / "networks", config.device, config.runtime == "auto")
    report(Engine(load_models(config, runtime)), settings, options)
    calls = f"{runtime.hits:,} of {runtime.hits + runtime.misses:,} network calls came from the cache"
    print(f"That took {time.perf_counter() - began:.0f} s, and {calls}.", file=sys.stderr)


if __name__ == "__main__":
    main()
