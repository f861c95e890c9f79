"""Frames for the `supervision` package."""

from typing import TYPE_CHECKING

import numpy as np

from maskstream.records import FrameRecord
from maskstream_core.labels import COCO_LABELS

if TYPE_CHECKING:
    import supervision


def to_detections(frame: FrameRecord) -> supervision.Detections:
    """`class_id` is the label's place among COCO's 80 classes, or 80 for any other; `class_name` has the label."""
    import supervision

    objects = frame.objects
    class_ids = {label: place for place, label in enumerate(COCO_LABELS)}
    return supervision.Detections(
        xyxy=np.array([item.box for item in objects], np.float32).reshape(-1, 4),
        mask=np.stack([item.mask.decode() for item in objects]) if objects else None,
        confidence=np.array([item.score for item in objects], np.float32),
        class_id=np.array([class_ids.get(item.label, len(class_ids)) for item in objects], int),
        tracker_id=np.array([item.id for item in objects], int),
        data={"class_name": np.array([item.label for item in objects], str)},
    )
