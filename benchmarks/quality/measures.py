"""Each set's figures, as percentages. `judge` functions take one clip's answer, and `sum` functions a whole set's."""

from collections import Counter, defaultdict
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from maskstream_core.evaluation.referring import compare
from maskstream_core.geometry import areas, intersections, overlaps

TRACK_IOU = 0.3
"""Labelled tracks include a person's hidden parts, and our boxes bound what is visible."""
CASE_IOU = 0.4
DETAIL_KEPT = 0.5
"""A place is hidden when less than this share of its detail is left."""
BANDS = 0, 0.5, 0.7, 0.85, 0.95, 1
LOWER_IS_BETTER = {"answers wholly wrong", "files that leak", "refused", "picture altered"}


class Verdict(NamedTuple):
    kind: str
    name: str
    score: float
    answered: bool = True
    """Whether anything was returned on a labelled frame."""
    objects: tuple[tuple[float, float], ...] = ()
    """For each object that a sentence chose: its mean confidence, and the share of its frames that are right."""


def judge_masks(clip, frames):
    for case, answers in _by_case(clip, frames):
        compared, marks = [], []
        for frame, labels in case.labels.items():
            truth = labels.mask()
            found = np.any([np.zeros_like(truth), *(item.mask.decode() for item in answers[frame])], 0)
            compared.append(compare(found, truth))
            marks += [(item, truth[item.mask.decode()].mean() > 0.5) for item in answers[frame]]
        yield _verdict(clip, case, np.mean([(each.iou + each.boundary) / 2 for each in compared]), marks)


def judge_ids(clip, frames):
    """IDF1."""
    (case,), shared, boxes = clip.cases, Counter(), 0
    for frame, labels in case.labels.items():
        rows, columns = _matched(labels.boxes, _boxes(frames[frame]), TRACK_IOU)
        excused = columns[~labels.counted[rows]]
        judged = [item for column, item in enumerate(frames[frame]) if column not in excused]
        close = (overlaps(labels.boxes, _boxes(judged)) >= TRACK_IOU) & labels.counted[:, None]
        shared.update((labels.ids[row], judged[column].id) for row, column in np.argwhere(close))
        boxes += len(judged) + labels.counted.sum()
    people, tracks = (np.unique(side, return_inverse=True)[1] for side in np.reshape(list(shared), (-1, 2)).T)
    table = np.zeros((people.max(initial=0) + 1, tracks.max(initial=0) + 1))
    table[people, tracks] = list(shared.values())
    yield _verdict(clip, case, 2 * table[linear_sum_assignment(table, maximize=True)].sum() / boxes)


def judge_choice(clip, frames):
    """The F1 of the chosen boxes, where every person is labelled."""
    for case, answers in _by_case(clip, frames):
        hits, boxes, marks = 0, 0, []
        for frame, labels in case.labels.items():
            rows, columns = _matched(labels.boxes, _boxes(answers[frame]), TRACK_IOU)
            meant = labels.counted & np.isin(labels.ids, case.targets)
            hits += meant[rows].sum()
            boxes += len(answers[frame]) - (~labels.counted[rows]).sum() + meant.sum()
            right, excused = columns[meant[rows]], columns[~labels.counted[rows]]
            marks += [(item, n in right) for n, item in enumerate(answers[frame]) if n not in excused]
        yield _verdict(clip, case, _f1(hits, boxes), marks)


def judge_boxes(clip, frames):
    """The F1 of the returned boxes, where only the right ones are labelled."""
    for case, answers in _by_case(clip, frames):
        hits, boxes, marks = 0, 0, []
        for frame, labels in case.labels.items():
            found = _boxes(answers[frame])
            judged = ~(intersections(found, labels.optional) > areas(found)[:, None] / 2).any(1)
            _, columns = _matched(labels.boxes, found, CASE_IOU)
            judged[columns] = True
            hits, boxes = hits + len(columns), boxes + judged.sum() + len(labels.boxes)
            marks += [(item, n in columns) for n, item in enumerate(answers[frame]) if judged[n]]
        yield _verdict(clip, case, _f1(hits, boxes), marks, any(answers[frame] for frame in case.labels))


def judge_blur(clip, blurred):
    """A verdict on each secret, then one on the file. `blurred` is its path, or None if the blur was refused."""
    secrets = [(case, frame, box) for case in clip.cases for frame, own in case.labels.items() for box in own.boxes]
    if blurred is None:
        yield from (_verdict(clip, case, 0) for case, _, _ in secrets)
        yield Verdict("refused", clip.path.stem, 100)
        return
    pairs = before_and_after(clip.path, blurred, {frame for _, frame, _ in secrets})
    hidden = [is_hidden(*pairs[frame], box) for _, frame, box in secrets]
    yield from (_verdict(clip, case, gone) for (case, _, _), gone in zip(secrets, hidden, strict=True))
    yield Verdict("refused", clip.path.stem, 0)
    yield Verdict("files that leak", clip.path.stem, 100 * (not all(hidden)))
    yield Verdict("picture altered", clip.path.stem, 100 * np.mean([altered(*pair) for pair in pairs.values()]))


def before_and_after(source, blurred, frames):
    before, after = _grey(source, frames), _grey(blurred, frames)
    # The export pads a picture of odd size.
    return {frame: (a, after[frame][: a.shape[0], : a.shape[1]]) for frame, a in before.items()}


def sum_masks(verdicts):
    names = {"present": "J&F", "absent": "absent left empty"}
    return {names[kind]: score for kind, score in _by_kind(verdicts).items()}


def sum_plain(name):
    return lambda verdicts: {name: np.mean([verdict.score for verdict in verdicts])}


def sum_boxes(verdicts):
    figures = {"F1": np.mean([verdict.score for verdict in verdicts if verdict.kind != "absent"])}
    if len(kinds := _by_kind(verdicts)) > 1:
        figures |= {"absent left empty" if kind == "absent" else f"F1, {kind}": kinds[kind] for kind in kinds}
    wrong = [verdict.score == 0 for verdict in verdicts if verdict.answered]
    return figures | {"answers wholly wrong": 100 * np.mean(wrong or [0])}


def sum_blur(verdicts):
    kinds = _by_kind(verdicts)
    of_files = {name: kinds.pop(name, 0.0) for name in ("files that leak", "refused", "picture altered")}
    return {"hidden": np.mean([verdict.score for verdict in verdicts if verdict.kind in kinds])} | of_files


def reliability(verdicts):
    """For each band of confidence that holds any objects: its name, their count, their mean and the share right."""
    confidences, shares = np.reshape([own for verdict in verdicts for own in verdict.objects], (-1, 2)).T
    bands = np.digitize(confidences, BANDS[1:-1])
    for band in np.unique(bands):
        own = bands == band
        yield f"{BANDS[band]} to {BANDS[band + 1]}", own.sum(), confidences[own].mean(), np.mean(shares[own] >= 0.5)


def _by_case(clip, frames):
    """Each case, with its objects on each frame. A pointed object counts on the frames before its prompt too."""
    pointed = {item.id for objects in frames for item in objects if item.prompts}
    for number, case in enumerate(clip.cases):
        yield case, [[o for o in objects if number in o.expressions or o.id in pointed] for objects in frames]


def _by_kind(verdicts):
    scores = defaultdict(list)
    for verdict in verdicts:
        scores[verdict.kind].append(verdict.score)
    return {kind: np.mean(own) for kind, own in scores.items()}


def _verdict(clip, case, share, marks=(), answered=True):
    """`marks` are returned objects, each with whether it is right on its frame."""
    number, by_id = next(n for n, own in enumerate(clip.cases) if own is case), defaultdict(list)
    for item, is_right in marks:
        if number in item.expressions:
            by_id[item.id].append((item.expression_scores[item.expressions.index(number)], is_right))
    objects = tuple(tuple(np.mean(own, 0)) for own in by_id.values())
    return Verdict(case.kind, f"{clip.path.stem}: {case.sentence or case.kind}", 100 * float(share), answered, objects)


def _f1(hits, boxes):
    """`boxes` counts the true and the returned ones together. Returning nothing for nothing is right."""
    return 2 * hits / boxes if boxes else 1.0


def _boxes(objects):
    return np.reshape([item.box for item in objects], (-1, 4)).astype(float)


def _matched(truth, found, least):
    iou = overlaps(truth, found)
    rows, columns = linear_sum_assignment(iou, maximize=True)
    close = iou[rows, columns] >= least
    return rows[close], columns[close]


def _grey(path, frames):
    """Through OpenCV, so that the export is judged by another reader than the product's own."""
    capture = cv2.VideoCapture(str(path))
    pictures = (capture.read()[1] for _ in range(max(frames) + 1))
    return {n: cv2.cvtColor(p, cv2.COLOR_BGR2GRAY).astype(np.float32) for n, p in enumerate(pictures) if n in frames}


def _detail(picture, fine, coarse):
    return cv2.GaussianBlur(picture, None, fine) - cv2.GaussianBlur(picture, None, coarse)


def is_hidden(before, after, box):
    left, top, right, bottom = np.round(box).astype(int)
    fine = max(min(right - left, bottom - top) / 24, 0.6)
    had, has = (_detail(picture[top:bottom, left:right], fine, 2 * fine) for picture in (before, after))
    return np.vdot(had, has) < DETAIL_KEPT * np.vdot(had, had)


def altered(before, after):
    """Of the places that had detail, the share that has lost it."""
    had, has = _detail(before, 1, 3), _detail(after, 1, 3)
    energy, kept = (cv2.blur(had * other, (15, 15)) for other in (had, has))
    return np.mean(kept[energy > 4] < DETAIL_KEPT * energy[energy > 4])
