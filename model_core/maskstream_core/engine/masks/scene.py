"""All that the earlier stages hand over for one keyframe."""

from dataclasses import dataclass

from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.prompting.views import Views
from maskstream_core.engine.selection.selection import Seeds, Selection
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.types import ObjectId


@dataclass(frozen=True)
class Scene:
    segment: Segment
    keyframe: Keyframe
    selection: Selection
    views: Views
    seeds: Seeds

    @classmethod
    def of(cls, context: Context, segment: Segment, keyframe: Keyframe, selection: Selection) -> "Scene":
        views = Views(context, segment.frame.image, keyframe.detections)
        return cls(segment, keyframe, selection, views, selection.seeds.get(keyframe.index, Seeds()))

    @property
    def detections(self) -> dict[ObjectId, Detection]:
        """Those that have an id, and a search's sightings."""
        return self.selection.detections(self.keyframe)

    def encode(self) -> None:
        """The costly half of the targets' masks, which needs nothing from earlier frames."""
        if self.keyframe.masks is None:
            targets = self.selection.targets
            self.views.encode(
                own.box for id, own in self.detections.items() if id in targets and not targets[id].is_found
            )
