"""Altered copies of a clip, with its labels and sentences altered to match. A sound method scores them alike."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np

from maskstream.video import VideoFile

SIDES = {"left": "right", "right": "left"}
SIDE = re.compile("left|right")
HEADING = re.compile(r"(?<=walking to the )(left|right)")
UNMIRRORABLE = re.compile(r"o clock|\d|letter")
"""Places on a clock's face, and writing."""
OF_THE_START = {"enters"}
"""The kinds of case whose answer depends on where the clip starts."""
OF_ORDER = {"enters", "leaves"}
SEQUENCE = re.compile(r"\b(behind|follow\w*)\b")
LATER_SHARE = 0.15


@dataclass(frozen=True)
class Variant:
    frames: Callable[[int, int], range] = lambda count, needed: range(count)
    """The source's frames, in their new order. It is given their count, and one that has labels."""
    mirrored: bool = False
    scale: float = 1.0
    lossy: bool = False
    gain: float = 1.0

    def of(self, clip, folder):
        """The altered clip, written to `folder` once. None if it changes nothing, or if no case's labels hold."""
        video = VideoFile.from_path(clip.path)
        info = video.probe()
        count, first = info.total or 1, clip.cases[0]
        frames = self.frames(count, first.prompt_frame or min(first.labels))
        if count == 1 and not (self.mirrored or self.lossy or self.scale != 1 or self.gain != 1):
            return None
        size = np.array([info.width, info.height])
        # H.264 needs even sides.
        scaled = size if self.scale == 1 else 2 * np.round(size * self.scale / 2).astype(int)
        cases = tuple(filter(None, (self._case(case, frames, size, scaled) for case in clip.cases)))
        if not cases:
            return None
        recipe = repr((frames, self.mirrored, self.scale, self.lossy, self.gain)).encode()
        home = folder / hashlib.sha256(recipe + clip.path.read_bytes()).hexdigest()[:16]
        path = home / (clip.path.stem + (".mp4" if count > 1 else ".jpg" if self.lossy else ".png"))
        if not path.exists():
            home.mkdir(parents=True, exist_ok=True)
            pictures = [self._picture(frame.image, scaled) for frame in video.frames(full_size=True)]
            pictures = [cv2.convertScaleAbs(picture, alpha=self.gain) for picture in pictures]
            unfinished = path.with_stem("unfinished")
            self._write(unfinished, [pictures[frame] for frame in frames], info.fps / abs(frames.step))
            unfinished.replace(path)
        return replace(clip, path=path, cases=cases)

    def _case(self, case, frames, size, scaled):
        sentence, backwards = case.sentence or "", frames.step < 0
        if (
            (self.mirrored and UNMIRRORABLE.search(sentence))
            or (backwards and (case.kind in OF_ORDER or SEQUENCE.search(sentence)))
            or (frames[0] > 1 and case.kind in OF_THE_START)
        ):
            return None
        if self.mirrored or backwards:
            sentence = (SIDE if self.mirrored else HEADING).sub(lambda side: SIDES[side[0]], sentence)
        labels = {
            new: self._labels(case.labels[old], size, scaled) for new, old in enumerate(frames) if old in case.labels
        }
        # A prompt on the first frame stays on the first, whichever that now is.
        prompt_frame = case.prompt_frame and frames.index(case.prompt_frame)
        return replace(case, labels=labels, sentence=sentence or None, prompt_frame=prompt_frame) if labels else None

    def _labels(self, labels, size, scaled):
        def moved(boxes):
            boxes = boxes * np.tile(scaled / size, 2)
            return boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [scaled[0], 0, scaled[0], 0] if self.mirrored else boxes

        def mask(original):
            return self._picture(255 * original().view(np.uint8), scaled) > 127

        redrawn = labels.mask and partial(mask, labels.mask)
        return replace(labels, boxes=moved(labels.boxes), optional=moved(labels.optional), mask=redrawn)

    def _picture(self, image, size):
        image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
        return cv2.flip(image, 1) if self.mirrored else image

    def _write(self, path, pictures, fps):
        if path.suffix != ".mp4":
            cv2.imwrite(path, pictures[0][..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 40] if self.lossy else [])
            return
        height, width = pictures[0].shape[:2]
        # One thread, since x264's output depends on how many it has.
        options = {"crf": "32" if self.lossy else "16", "preset": "veryfast", "threads": "1"}
        with av.open(path, "w") as file:
            rate = Fraction(fps).limit_denominator(1001)
            stream = file.add_stream("libx264", rate, width=width, height=height, options=options)
            for picture in pictures:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            file.mux(stream.encode())


VARIANTS = {
    "mirrored": Variant(mirrored=True),
    "half rate": Variant(lambda count, needed: range(needed % 2, count, 2)),
    "smaller": Variant(scale=0.6),
    "recompressed": Variant(lossy=True),
    "later": Variant(lambda count, needed: range(int(LATER_SHARE * count), count)),
    "reversed": Variant(lambda count, needed: range(count - 1, -1, -1)),
}
