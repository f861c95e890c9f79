"""Video AP and AR as YouTube-VIS defines them: COCO's, with overlap summed over a whole video."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskstream_core.datasets.instances import ScoredTube, Tube, VisFile
from maskstream_core.datasets.masks import compressed


class VideoEvaluation(COCOeval):
    """Each video stands where COCO has an image."""

    def computeIoU(self, video: int, category: int) -> np.ndarray:
        truth = self._gts[video, category]
        found = sorted(self._dts[video, category], key=lambda tube: -tube["score"])[: self.params.maxDets[-1]]
        return np.array([[tube_iou(a, b) for b in truth] for a in found]).reshape(len(found), len(truth))


def instance_scores(file: VisFile, found: Sequence[ScoredTube]) -> dict[str, float]:
    """Percentages, as means over the categories that have a true object."""
    with redirect_stdout(io.StringIO()):
        # With "segm", pycocotools would look for one mask in each annotation.
        evaluation = VideoEvaluation(as_coco(file, file.annotations or []), as_coco(file, found), "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    precision, recall = evaluation.eval["precision"][..., -1], evaluation.eval["recall"]
    cells = {"AP": precision, "AP50": precision[0], "AP75": precision[5], "AR1": recall[..., 0], "AR10": recall[..., 1]}
    return {name: 100 * float(values[values >= 0].mean()) for name, values in cells.items()}


def as_coco(file: VisFile, tubes: Sequence[Tube]) -> COCO:
    sizes = {video.id: video.size for video in file.videos}
    annotations = []
    for number, tube in enumerate(tubes, 1):
        masks = {at: compressed(mask, sizes[tube.video_id]) for at, mask in enumerate(tube.segmentations) if mask}
        volume = sum(int(coco_mask.area(mask)) for mask in masks.values())
        fields = tube.model_dump(exclude={"segmentations"})
        annotations.append(fields | {"id": number, "image_id": tube.video_id, "masks": masks, "area": volume})
    coco = COCO()
    coco.dataset = {
        "images": [{"id": video} for video in sizes],
        "categories": [category.model_dump() for category in file.categories],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def tube_iou(a: dict[str, Any], b: dict[str, Any]) -> float:
    both = (coco_mask.merge([a["masks"][at], b["masks"][at]], intersect=True) for at in a["masks"].keys() & b["masks"])
    shared = sum(int(coco_mask.area(mask)) for mask in both)
    return shared / max(a["area"] + b["area"] - shared, 1)
