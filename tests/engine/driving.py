"""Running the engine on a list of pictures, and reading what comes out."""

import threading
from collections import Counter

import cv2
import numpy as np
from pycocotools import mask as coco

from maskstream_core.types import Frame
from tests.support.toy import COLOURS, UNSEEN


def scene(background=(60, 60, 60), **corners):
    """Squares of 24 pixels by colour, each at its left and top."""
    image = np.full((120, 160, 3), background, np.uint8)
    for colour, (x, y) in corners.items():
        cv2.rectangle(image, (x, y), (x + 23, y + 23), COLOURS.get(colour, UNSEEN), -1)
    return image


def frames_of(images, fps=25):
    return [Frame(index, index / fps, image, image.shape[:2]) for index, image in enumerate(images)]


def file_steps(engine, images, request, state=None, log=None, fps=25):
    frames, log = frames_of(images, fps), [] if log is None else log
    for step in engine.run(
        state or engine.start(), lambda start: iter(frames[start:]), lambda n: iter(log[n:]), request
    ):
        log.extend(step.entries)
        yield step


def as_file(engine, images, request, fps=25):
    return [frame for step in file_steps(engine, images, request, fps=fps) for frame in step.output.frames]


def as_stream(engine, images, request, fps=25):
    state, results = engine.start(), []
    for frame in frames_of(images, fps):
        state, output = engine.step(engine.restore(engine.save(state)), frame, request)
        results += output.frames
    return results


def mask_of(item, size):
    return coco.decode({"size": list(size), "counts": item.counts}).astype(bool)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def ids(results):
    return [[item.id for item in result.objects] for result in results]


def counting(models):
    """Counts each picture, prompt, crop and sentence that the models are given from now on."""
    calls, lock = Counter(), threading.Lock()

    def counted(name, method, size=lambda *arguments: 1):
        def call(*arguments):
            with lock:
                calls[name] += size(*arguments)
            return method(*arguments)

        return call

    encode = counted("encode", models.mask_model.encode)
    models.mask_model.encode = lambda *arguments: counted("decode", encode(*arguments), len)
    models.mask_model.memorize = counted("memorize", models.mask_model.memorize, lambda _, masks: len(masks))
    models.segmenter.queries = counted("detect", models.segmenter.queries)
    models.appearance.embed_crops = counted("embed", models.appearance.embed_crops, len)
    models.grounder.propose = counted("search", models.grounder.propose)
    models.selector.choose = counted("choose", models.selector.choose)
    return calls
