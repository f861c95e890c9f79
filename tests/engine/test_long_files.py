"""A file: what it decodes, what a checkpoint saves it, and what holds from chapter to chapter."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream_core.engine import Engine
from maskstream_core.engine.selection import settings as selection
from maskstream_core.engine.state.formats import load_entry
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.types import Request
from tests.engine.driving import as_file, as_stream, counting, file_steps, frames_of, ids, scene
from tests.support.toy import toy_models

EVERY_WAY = Request(expressions={0: "the red one", 1: "the white one", 2: "the yellow one"})
"""A track that is followed back, a thing that is searched for, and one that is not there."""


def late_detections():
    """The detector sees nothing before the middle."""
    images, models = [scene(red=(10 + step, 5), white=(40 + step, 50)) for step in range(40)], toy_models()
    detect = models.segmenter.queries
    models.segmenter.queries = lambda image, size: detect(image if image[10, 55, 0] > 200 else scene(), size)
    return images, models


@pytest.mark.parametrize("chapter", [4096, 3])
@pytest.mark.parametrize(("request_", "objects"), [(EVERY_WAY, 2), (Request(), 1)])
def test_a_file_is_decoded_twice(monkeypatch, chapter, request_, objects):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    (images, models), decoded, log, results = late_detections(), Counter(), [], []

    def video(start):
        for frame in frames_of(images)[start:]:
            decoded[frame.index] += 1
            yield frame

    engine = Engine(models)
    for step in engine.run(engine.start(), video, lambda position: iter(log[position:]), request_):
        log.extend(step.entries)
        results += step.output.frames
    assert decoded == dict.fromkeys(range(40), 2)
    assert len(results[-1].objects) == objects


@pytest.mark.parametrize("chapter", [4096, 3])
def test_a_hand_over_after_every_step_changes_nothing_and_repeats_no_model_call(monkeypatch, chapter):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    images, models = late_detections()
    engine, calls = Engine(models), counting(models)
    # What is worked on ahead of a step would count twice, so nothing is.
    monkeypatch.setattr("maskstream_core.engine.support.prefetch._MOST_THREADS", 0)
    expected, undisturbed = as_file(engine, images, EVERY_WAY), dict(calls)
    assert len(expected[0].objects) == 2
    calls.clear()

    saved, log, results = engine.save(engine.start()), [], []
    while step := next(file_steps(engine, images, EVERY_WAY, engine.restore(saved), log), None):
        assert engine.save(step.state) != saved
        saved, results = engine.save(step.state), results + step.output.frames
    assert results == expected
    # An encoded view is not saved, and the way back shares some with the way forward.
    assert {**calls, "encode": 0} == {**undisturbed, "encode": 0}


def reappearing():
    """Red hides for a second, which is too long for a forgetful tracker. Green keeps the keyframes coming."""
    hidden = range(20, 45)
    return [scene(green=(step, 90), **({} if step in hidden else {"red": (50, 40)})) for step in range(100)]


@pytest.mark.parametrize("chapter", [3, 5, 7, 9, 11])
def test_linked_tracks_keep_one_id_wherever_the_chapters_end(monkeypatch, chapter):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    forgetful = Engine(toy_models(), TrackerSettings(patience=0.1))
    unlinked = as_stream(forgetful, reappearing(), Request(labels=frozenset({"person"})))
    assert (ids(unlinked)[0], ids(unlinked)[-1]) == ([1], [2])
    seen = ids(as_file(forgetful, reappearing(), Request(expressions={0: "red"})))
    assert seen[:15] + seen[50:] == [[1]] * 65


@pytest.mark.parametrize("chapter", [2, 3, 5])
def test_a_found_object_keeps_its_id_in_every_chapter(monkeypatch, chapter):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    images = [scene(red=(10, 5), white=(30 + step, 50)) for step in range(80)]
    seen = ids(as_file(Engine(toy_models()), images, Request(expressions={0: "the white one"})))
    assert seen == [seen[0]] * 80
    assert len(seen[0]) == 1


@pytest.mark.parametrize("chapter", [2, 3, 4])
@pytest.mark.parametrize("order", [1, -1], ids=["found and then tracked", "tracked and then found"])
def test_an_object_keeps_its_id_when_only_some_chapters_detect_it(monkeypatch, chapter, order):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    images, models = late_detections()
    seen = ids(as_file(Engine(models), images[::order], Request(expressions={0: "the red one"})))
    assert seen == [seen[0]] * 40
    assert len(seen[0]) == 1


@settings(max_examples=10)
@given(st.integers(1, 150), st.sampled_from([("fast", 1), ("balanced", 2), ("accurate", 4)]))
def test_a_track_holds_few_crops_and_leaves_those_of_each_part_of_its_life(frames, profile):
    (name, wanted), log = profile, []
    images = [scene(red=(10 + 2 * step % 100, 40)) for step in range(frames)]
    for step in file_steps(Engine(toy_models()), images, Request(name, {0: "red"}), log=log):
        assert all(len(own.crops) <= 2 * wanted for own in step.state.crops.values())
        if step.stage != "track":
            break
    kept = [entry for entry in map(load_entry, log) if isinstance(entry, TrackCrops)]
    assert kept
    for own in kept:
        parts = [crop.position * wanted // own.detections for crop in own.crops]
        assert len(set(parts)) == len(parts) >= min(wanted, own.detections) / 2
