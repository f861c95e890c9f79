"""The real engine over models that find flat red, green, blue and yellow shapes. It needs no torch."""

import os
import time

import cv2
import numpy as np

from maskstream_core.engine import Engine
from maskstream_core.geometry import WHOLE, cut, grown, snapped
from maskstream_core.interfaces import Memory, Models, Prediction, Proposals, Queries
from maskstream_core.language.subject import Subject

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}
LABELS = ("person", "car", "dog", "bicycle")
CRASHING, KILLING = (255, 0, 255), (0, 255, 255)
UNSEEN = (255, 255, 255)
"""The colour of a thing that the segmenter has no class for."""
DULL = 215
"""The segmenter gives 0.41 to a shape that is nowhere as bright as this."""
SURE = np.log(19)
"""The odds of a confidence of 0.95."""


def where(image, colour):
    return cv2.inRange(image, np.maximum(np.array(colour) - 90, 0), np.minimum(np.array(colour) + 90, 255))


def boxes_of(image, colour):
    shapes = cv2.connectedComponentsWithStats(where(image, colour))[2][1:]
    boxes = [[x, y, x + width, y + height] for x, y, width, height, _ in shapes if min(width, height) >= 3]
    return np.array(boxes, np.float32).reshape(-1, 4) / np.tile(image.shape[1::-1], 2).astype(np.float32)


class ToySegmenter:
    labels = LABELS

    def __init__(self, delay=0.0):
        self.delay = delay

    def queries(self, image, size):
        time.sleep(self.delay)
        if where(image, KILLING).mean() > 128:
            os._exit(70)
        if where(image, CRASHING).mean() > 128:
            raise RuntimeError("the toy model fails on magenta")
        each = [boxes_of(image, colour) for colour in COLOURS.values()]
        classes, boxes = [number for number, own in enumerate(each) for _ in own], np.vstack(each)
        # Embeddings are as wide as the real ones, so that states are as large.
        logits = 10 * np.eye(5, dtype=np.float32)[classes]
        logits[:, -1] = [10.35 * (cut(image, box)[0].max() < DULL) for box in boxes]
        return Queries(logits, boxes, np.eye(4, 512, dtype=np.float32)[classes])


class ToyMaskModel:
    def encode(self, image, box, size):
        return lambda prompts: [self.predict(image, prompt) for prompt in prompts]

    def predict(self, image, prompt):
        """The connected shape that best fills the prompt's box or holds its first point. A memory is a colour."""
        limits = np.tile(image.shape[1::-1], 2)
        x0, y0, x1, y1 = window = snapped(
            WHOLE if prompt.region is None else grown(prompt.region, 0.3, 0.02), image.shape
        )
        if prompt.region is None:
            left, top, right, bottom = snapped(np.tile(prompt.points[0][:2], 2), image.shape)
        else:
            left, top, right, bottom = snapped(prompt.region, image.shape) - [x0, y0, x0, y0]
        best, most, found = np.zeros((y1 - y0, x1 - x0), bool), 0, UNSEEN
        for colour in (
            [prompt.memories[0].tokens[0, :3].astype(int)] if prompt.memories else (*COLOURS.values(), UNSEEN)
        ):
            shapes = cv2.connectedComponents(where(image[y0:y1, x0:x1], colour))[1]
            counts = np.bincount(shapes[top:bottom, left:right].ravel(), minlength=2)[1:]
            if counts.max() > most:
                best, most, found = shapes == counts.argmax() + 1, counts.max(), colour
        logits = np.where(best, 8, -8).astype(np.float32)[None]
        return Prediction(window / limits, logits, np.ones(1, np.float32), 8 if most else -8, found)

    def memorize(self, predictions, masks):
        # As large as the real ones, so that states are as large.
        sizes = [min(round((7 + 42 * (x1 - x0)) * (7 + 28 * (y1 - y0))), 192) for x0, y0, x1, y1 in masks.regions]
        return [
            Memory(np.resize(np.float16(prediction.features), (size, 64)), np.zeros((size, 4), np.float16))
            for prediction, size in zip(predictions, sizes, strict=True)
        ]


class ToyAppearance:
    width = 5
    names = (*COLOURS, "white")

    def embed_crops(self, crops):
        shares = [[where(crop, colour).mean() for colour in (*COLOURS.values(), UNSEEN)] for crop in crops]
        return np.eye(5, dtype=np.float32)[np.argmax(shares, 1)] * (np.max(shares, 1, keepdims=True) > 0)

    def embed_texts(self, texts):
        return np.array([[name in text.lower() for name in self.names] for text in texts], np.float32)


class ToyGrounder:
    """A sentence means all of the colours that it names, or the leftmost. White things have no class."""

    def read(self, sentence):
        named = [name for name in ToyAppearance.names if name in sentence.lower()]
        classes = frozenset(label for label, name in zip(LABELS, COLOURS, strict=True) if name in named)
        noun = " ".join([*named, "shape"])
        return (Subject(sentence, noun, several="leftmost" not in sentence, classes=classes),)

    def propose(self, image, subjects):
        def of(subject):
            colours = [COLOURS.get(name, UNSEEN) for name in subject.noun.split() if name in ToyAppearance.names]
            boxes = np.reshape([box for colour in colours for box in boxes_of(image, colour)], (-1, 4))
            return Proposals(boxes, np.zeros(len(boxes)), np.zeros((len(boxes), 0)))

        return [of(subject) for subject in subjects]

    def locate(self, image, kinds):
        """Faces and plates are white."""
        boxes = boxes_of(image, UNSEEN)
        return boxes, np.zeros((len(boxes), len(kinds)))

    def recognise(self, subject, proposals, best, is_owned, looks):
        return np.array([SURE if look else 1.0 for look in looks])

    def confirm(self, labels, scores, looks):
        return np.full(len(labels), SURE)

    def check(self, subject, looks):
        return np.zeros((len(looks), 0))


class ToySelector:
    """Chooses the leftmost."""

    def choose(self, tracks, subject, odds):
        lefts = np.full(len(odds), np.inf)
        np.minimum.at(lefts, tracks.track, tracks.boxes[:, 0])
        lefts[~np.isfinite(odds)] = np.inf
        return 1.0 * (lefts == lefts.min()) * np.isfinite(lefts)

    def follow(self, memory, tracks, subject, odds):
        return memory, self.choose(tracks.during(len(tracks.times) - 1, len(tracks.times)), subject, odds)


def toy_models(delay=0.0, name="v1"):
    checkpoints = dict.fromkeys(("segmenter", "masks", "appearance", "selector"), f"toy-{name}")
    return Models(ToySegmenter(delay), ToyMaskModel(), ToyAppearance(), ToyGrounder(), ToySelector(), checkpoints, name)


def toy_engine(delay=0.0, name="v1"):
    """Each keyframe takes `delay`. A magenta one raises, a cyan one ends the process. Another `name` is an upgrade."""
    return Engine(toy_models(delay, name))


def toy_clip(count, size=(120, 160)):
    """A red and a blue shape, neither symmetric, going to and fro. Returns the images and their masks by colour."""
    height, width = size
    shape = np.array([[0, 0], [0.16, 0], [0.22, 0.3], [0, 0.24]])
    images, truths = [], []
    for index in range(count):
        travel = 0.6 * abs((index / 60 + 1) % 2 - 1)
        image, masks = np.full((height, width, 3), 60, np.uint8), {}
        for colour, corner in ("red", (0.06 + travel, 0.1)), ("blue", (0.72 - travel, 0.58)):
            corners = np.round(shape * [width, height]) + np.round(np.array(corner) * [width, height])
            masks[colour] = cv2.fillPoly(np.zeros(size, np.uint8), [corners.astype(np.int32)], 1) > 0
            image[masks[colour]] = COLOURS[colour]
        images.append(image)
        truths.append(masks)
    return images, truths
