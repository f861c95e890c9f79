"""Records made from known masks."""

import io

import cv2
import numpy as np
from pycocotools import mask as coco

from maskstream.exports import export
from maskstream.records import EndRecord, FrameRecord, Rle, StartRecord, TrackedObject
from maskstream.video import VideoFile


def rle(mask):
    return Rle(size=mask.shape, counts=coco.encode(np.asfortranarray(mask, np.uint8))["counts"])


def tracked(id, mask, label="person", score=0.9, **fields):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return TrackedObject(id=id, label=label, score=score, box=(x, y, x + width, y + height), mask=rle(mask), **fields)


def records_of(objects, size=(120, 160), *, times=None, expressions=(), warnings=(), redact=True):
    """`objects` has a list for each frame, or None for a frame with no record."""
    frames = [
        FrameRecord(index=index, time=times[index] if times else index / 25, objects=found)
        for index, found in enumerate(objects)
        if found is not None
    ]
    start = StartRecord(session="s", height=size[0], width=size[1], expressions=list(expressions), redact=redact)
    return [start, *frames, EndRecord(frames=len(frames), warnings=list(warnings))]


def red_records(masks, **options):
    return records_of([[tracked(1, mask)] for mask in masks], masks[0].shape, **options)


def exported(format, records, source=None, **options):
    output = io.BytesIO()
    export(format, iter(records), output, source and VideoFile(lambda: io.BytesIO(source)), **options)
    return output.getvalue()
