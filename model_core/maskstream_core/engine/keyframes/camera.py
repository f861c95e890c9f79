"""What flow tells of the camera: its movement, and scene cuts."""

import cv2
import numpy as np

from maskstream_core.engine.keyframes import settings
from maskstream_core.engine.keyframes.flow import Flow, grey, grid
from maskstream_core.geometry import grown
from maskstream_core.minqvis.tracker import Movement


def movement(flow: Flow) -> Movement:
    size, here = np.array(flow.source.shape[1::-1]), grid(*flow.source.shape[:2])
    # RANSAC draws from a fixed seed, and outvotes the objects unless they fill the frame.
    pairs = (np.ascontiguousarray(field[4::8, 4::8]).reshape(-1, 2) + 0.5 for field in (flow.pixels, here))
    matrix = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=settings.CAMERA_TOLERANCE)[0]  # type: ignore[call-overload]
    camera = np.eye(2, 3) if matrix is None else matrix * np.r_[size, 1] / size[:, None]
    places, shifts = flow.places(), (here - flow.pixels).reshape(-1, 2)

    def flowed(box: np.ndarray) -> np.ndarray:
        core = grown(box, -settings.BOX_RIM, -np.inf)
        inside = np.flatnonzero(cv2.inRange(places, core[:2], core[2:]) > 0)
        if not len(inside):
            return box
        return box + np.tile(np.median(shifts.take(inside, 0), 0) / size, 2)

    return Movement(camera, flowed)


def is_cut(step: Flow) -> bool:
    """A cut is a large change from one frame to the next that neither movement nor a change of light explains."""
    if cv2.norm(step.source, step.target, cv2.NORM_L1) < settings.CUT_DIFFERENCE * step.source.size:
        return False
    # Flow can match broad shapes between any two pictures, but not their detail.
    a, b = (cv2.Laplacian(cv2.pyrDown(grey(picture)), cv2.CV_32F) for picture in (step.warped(), step.target))
    return float(np.vdot(a, b)) <= settings.CUT_CORRELATION * np.sqrt(np.vdot(a, a) * np.vdot(b, b))
