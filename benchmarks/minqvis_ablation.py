"""MiNQVIS's ablation, on the keyframes of `balanced`. Each part is taken from the shipped tracker in turn.

    python -m benchmarks.minqvis_ablation DATA

The scorers are not trained again, so a row shows what the tracker leans on, not what it could learn to do without.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.tracking import HEADER, load_clips, measure, ours, report
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.labels import COCO_LABELS
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.scorers import shipped_scorers
from maskstream_core.minqvis.settings import PAPER, TrackerSettings
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.weights import SHIPPED


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    clips = load_clips(options.data / "identity", options.cache, PROFILES["balanced"].interval, "balanced")
    head, scorers, usual = TrackingHead.load(SHIPPED / "detr-head"), shipped_scorers(), TrackerSettings()

    def row(name, settings=usual, scorers=scorers, head=head, hindsight=True):
        tracker = Tracker(COCO_LABELS, settings, scorers)
        report(name, measure(clips, partial(ours, tracker=tracker, head=head, hindsight=hindsight)))

    print(HEADER)
    row("all")
    row("no hindsight", hindsight=False)
    row("DETR's own odds as the gate", scorers=scorers._replace(gate=lambda rows: rows[:, 0]))
    row("no VPCL head", head=None)
    row("momentum alone", replace(usual, memory="momentum"))
    row("history alone", replace(usual, memory="history"))
    row("as printed, with the head", PAPER, hindsight=False)
    row("the same, with a gate of 0.98 and cosines times 10", replace(PAPER, gamma=0.98, scale=10), hindsight=False)


if __name__ == "__main__":
    main()
