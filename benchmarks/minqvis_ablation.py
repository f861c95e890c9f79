"""MiNQVIS's ablation with heads trained on the frozen DETR, replayed on the detections of `tracking.py`.

python benchmarks/minqvis_ablation.py DATA/stills DATA/identity
"""

import argparse
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import torch
from tracking import load_clips, measure, ours

from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.settings import PAPER, TrackerSettings
from maskstream_core.training.head import Example, HeadRecipe
from maskstream_core.training.loop import train
from maskstream_core.training.recipe_files import read_recipe

TRACKERS = {"paper's association": replace(PAPER, scale=TrackerSettings.scale), "ours": TrackerSettings()}

# The gate in training, the gate at inference, VPCL, and the memory.
ARMS = {
    "none": (False, False, False, "momentum"),
    "gate": (True, True, False, "momentum"),
    "VPCL": (False, False, True, "momentum"),
    "dual memory": (False, False, False, "both"),
    "gate, VPCL, momentum": (True, True, True, "momentum"),
    "gate, VPCL, history": (True, True, True, "history"),
    "all": (True, True, True, "both"),
    "all, gate in training only": (True, False, True, "both"),
    "all, gate at inference only": (False, True, True, "both"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stills", type=Path, help="instances.json and images/")
    parser.add_argument("identity", type=Path, help="videos/NAME.mp4 and gt/NAME.txt")
    parser.add_argument("--cache", type=Path, default=Path("runs/detections"))
    options = parser.parse_args()
    clips, path = load_clips(options.identity, options.cache), options.cache / "pseudo-clips.pt"
    if not path.exists():
        torch.save([tuple(example) for example in read_recipe("detr-head").examples(options.stills)], path)

    class Cached(HeadRecipe):
        def examples(self, data):
            return [Example(*parts) for parts in torch.load(path)]

    @cache
    def trained(gate, vpcl):
        changes = ["losses.gamma=0", "losses.gate=0"] * (not gate) + ["losses.vpcl=0"] * (not vpcl)
        recipe = Cached(**dict(read_recipe("detr-head", changes)))
        with tempfile.TemporaryDirectory() as folder:
            return train(recipe, options.stills, Path(folder), None, lambda progress: None).model

    def cell(settings, head):
        scores = measure(clips, partial(ours, settings=settings, head=head))
        return f"{scores['IDF1']:.1f} / {scores['HOTA']:.1f} / {scores['switches']}"

    print("IDF1 / HOTA / id switches", *TRACKERS, sep=" | ")
    print("untrained features", *(cell(settings, None) for settings in TRACKERS.values()), sep=" | ", flush=True)
    uncalibrated = TrackingHead(**trained(True, True).config)
    uncalibrated.embedding = trained(True, True).embedding
    print("embedding head alone", *(cell(each, uncalibrated) for each in TRACKERS.values()), sep=" | ", flush=True)
    for name, (in_training, at_inference, vpcl, memory) in ARMS.items():
        cells = [
            cell(replace(each, gamma=each.gamma * at_inference, memory=memory), trained(in_training, vpcl))
            for each in TRACKERS.values()
        ]
        print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
