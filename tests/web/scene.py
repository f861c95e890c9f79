import numpy as np

from tests.support.toy import COLOURS, toy_clip


def scene(count):
    """The toy clip and its red masks, with yellow for blue, whose bleed in 4:2:0 video would count as more objects."""
    images, masks = toy_clip(count, size=(240, 320))
    yellow = np.array(COLOURS["yellow"], np.uint8)
    images = [np.where(each["blue"][..., None], yellow, image) for image, each in zip(images, masks, strict=True)]
    return images, [each["red"] for each in masks]
