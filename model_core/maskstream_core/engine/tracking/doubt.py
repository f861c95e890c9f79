"""When a file's keyframes are too far apart for the tracker."""

import numpy as np

from maskstream_core.engine.tracking import settings
from maskstream_core.geometry import areas
from maskstream_core.minqvis.course import velocities
from maskstream_core.minqvis.pieces import SURE
from maskstream_core.minqvis.tracker import Roster


def is_outrun(before: Roster, after: Roster) -> bool:
    """Whether a fast object has been lost, or matched in doubt. In a slow crowd, another keyframe settles nothing."""
    known = {own.key for own in before.tracks if own.id and not own.misses and own.belief > 0}
    return any(
        np.linalg.norm(velocities(own.course)[0]) * (after.time - before.time) > settings.FAST_STEP
        for own in after.tracks
        if own.key in known
        and (own.misses or own.affinity < SURE)
        and own.box is not None
        and areas(own.box) > settings.WORTH_A_KEYFRAME
    )
