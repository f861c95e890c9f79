"""What a file gains over a stream: linking, dropping junk, and added keyframes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream_core.engine import Engine
from maskstream_core.engine.selection import settings as selection
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.engine.tracking.linking import Links, link
from maskstream_core.minqvis.colours import WIDTH
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.minqvis.settings import PAPER
from maskstream_core.types import NO_ID, Request
from tests.engine.driving import as_file, counting, file_steps, ids, scene
from tests.support.toy import toy_engine, toy_models

TRACKER = toy_engine().tracker


def piece(key, track, look, places, belief=0.99, affinity=0.5):
    """`places` has its left edge by keyframe."""
    looks = np.r_[np.eye(8)[look] + 0.5, np.eye(WIDTH)[look] + 0.05].astype(np.float16)
    return Piece(key, track, affinity, looks, 0.9 * len(places), len(places), belief), places


def keyframes_of(pieces, span):
    def detections(step):
        seen = [(own, places[step]) for own, places in pieces if step in places]
        return tuple(
            Detection(own.key, own.track, "person", 0.99, np.array([x, 0.3, x + 0.08, 0.7])) for own, x in seen
        )

    return [Keyframe(step, step / 4, 1.5, np.eye(2, 3) if step else None, detections(step)) for step in span]


def linked(*pieces, tracker=TRACKER):
    return link(tracker, Links(), keyframes_of(pieces, range(20)), [own for own, _ in pieces], 100).ids


def walking(start, speed, steps):
    return {step: start + speed * step for step in steps}


def crossing():
    """The tracker has swapped two who passed each other."""
    before, after = range(9), range(11, 20)
    return (
        piece(1, 1, 0, walking(0.1, 0.035, before)),
        piece(2, 2, 1, walking(0.8, -0.035, before)),
        piece(3, 2, 0, walking(0.1, 0.035, after)),
        piece(4, 1, 1, walking(0.8, -0.035, after)),
    )


def test_a_swap_is_undone():
    assert linked(*crossing()) == {1: 1, 2: 2, 3: 1, 4: 2}


def test_the_paper_s_settings_keep_the_tracker_s_own_matches():
    assert linked(*crossing(), tracker=replace(TRACKER, settings=PAPER)) == {1: 1, 2: 2, 3: 2, 4: 1}


def test_a_glimpse_goes_to_the_object_whose_gap_it_fills():
    steps = range(9), range(9, 10), range(10, 20)
    pieces = [
        piece(key, track, 0, walking(0.1, 0.03, own))
        for key, track, own in zip((1, 2, 3), (1, 2, 1), steps, strict=True)
    ]
    assert linked(*pieces) == {1: 1, 2: 1, 3: 1}


def test_a_track_that_was_sure_only_for_a_moment_gets_no_id():
    assert linked(piece(1, 1, 0, walking(0.1, 0, range(20)), 0.6), piece(2, 2, 1, walking(0.6, 0, range(20)))) == {
        1: NO_ID,
        2: 1,
    }


def test_one_that_was_a_speck_for_long_before_it_came_close_gets_an_id():
    far, near = piece(1, 1, 0, walking(0.1, 0.01, range(16)), 0.6), piece(2, 1, 0, walking(0.1, 0.01, range(16, 20)))
    assert linked(far, near) == {1: 1, 2: 1}


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 19))
def test_no_id_is_given_twice_on_a_keyframe_and_none_changes_in_a_later_chapter(seed, split):
    random, pieces = np.random.default_rng(seed), []
    for track in range(1, 5):
        for steps in np.split(np.arange(20), np.sort(random.choice(np.arange(1, 20), 5, replace=False))):
            if random.random() < 0.8:
                places = walking(random.uniform(0.3, 0.5), random.uniform(-0.01, 0.01), steps.tolist())
                pieces.append(piece(len(pieces) + 1, track, random.integers(2), places, random.uniform(0.7, 1)))
    links, next_id, earlier = Links(), 100, {}
    for span in range(split), range(split, 20):
        keyframes = keyframes_of(pieces, span)
        summaries = [own for own, places in pieces if places.keys() & set(span)]
        given, links, next_id = link(TRACKER, links, keyframes, summaries, next_id)
        for keyframe in keyframes:
            shown = [given[own.key] for own in keyframe.detections if given[own.key]]
            assert len(shown) == len(set(shown))
        assert all(given.get(key, id) == id for key, id in earlier.items() if id)
        earlier = given


def darting(speed):
    """A square that gathers speed and runs out of the frame."""
    return [scene(red=(round(5 + speed * step**2), 40)) if speed * step**2 < 160 else scene() for step in range(40)]


@pytest.mark.parametrize("chapter", [4096, 2])
def test_something_fast_gets_an_added_keyframe_and_a_hand_over_changes_nothing(monkeypatch, chapter):
    monkeypatch.setattr(selection, "CHAPTER", chapter)
    engine, images = Engine(toy_models()), darting(0.35)
    calls, steps = counting(engine.models), list(file_steps(engine, images, Request()))
    assert calls["detect"] == sum(own.tracked for own in steps) > sum(bool(own.tracked) for own in steps)
    expected = [frame for own in steps for frame in own.output.frames]
    assert ids(expected)[:19] == [[1]] * 19

    saved, log, results = engine.save(engine.start()), [], []
    while step := next(file_steps(engine, images, Request(), engine.restore(saved), log), None):
        saved, results = engine.save(step.state), results + step.output.frames
    assert results == expected


def test_something_slow_gets_none():
    engine = Engine(toy_models())
    calls, steps = counting(engine.models), list(file_steps(engine, darting(0.02), Request()))
    assert calls["detect"] == sum(bool(own.tracked) for own in steps)


def test_the_paper_s_settings_follow_a_file():
    assert ids(as_file(Engine(toy_models(), PAPER), darting(0.02), Request())) == [[1]] * 40
