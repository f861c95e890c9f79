import math
from dataclasses import replace

import numpy as np
import pytest

from maskstream_core.interfaces import Queries
from maskstream_core.minqvis.colours import WIDTH, with_colours
from maskstream_core.minqvis.gate import gate
from maskstream_core.minqvis.memory import DualMemory, affinity, similarities
from maskstream_core.minqvis.scorers import shipped_scorers
from maskstream_core.minqvis.settings import PAPER, TrackerSettings
from maskstream_core.minqvis.tracker import Movement, Roster, Tracker

STILL = Movement(np.eye(2, 3), lambda box: box)
SETTINGS = TrackerSettings()


def queries(*items):
    """Each item is a probability, a box or a left edge, and a number that stands for how it looks."""
    logits = np.log([[p, 1e-9, 1 - p] for p, _, _ in items]).reshape(-1, 3)
    boxes = np.array([(box, 0.4, box + 0.1, 0.7) if np.isscalar(box) else box for _, box, _ in items]).reshape(-1, 4)
    return Queries(logits, boxes, 3 * (np.eye(8)[[look for _, _, look in items]] + 0.7 * np.eye(8)[7]))


def follow(frames, settings=SETTINGS, movement=STILL):
    """For each frame, a quarter of a second apart: the id of each query, or 0. Also the last roster."""
    tracker, roster, result = Tracker(("person", "car"), settings, shipped_scorers()), Roster(), []
    for number, items in enumerate(frames):
        found = gate(queries(*items), settings, tracker.scorers.gate)
        found = with_colours(found, np.pad(found.embeddings, ((0, 0), (0, WIDTH - 8))))
        roster, seen = tracker.update(roster, found, number / 4, movement)
        given = {int(found.queries[query]): track.id for track, query in seen}
        result.append([given.get(place, 0) for place in range(len(items))])
    return result, roster


def test_the_gate_keeps_queries_above_gamma_as_unit_vectors():
    found = gate(queries((0.09, 0.0, 0), (0.11, 0.3, 1), (0.9, 0.6, 2)), PAPER, None)
    assert found.queries.tolist() == [2, 1]
    assert found.scores == pytest.approx([0.9, 0.11])
    assert np.linalg.norm(found.embeddings, axis=1) == pytest.approx(1)


def test_affinity_is_the_mean_of_both_softmaxes_of_both_memories():
    def mean_softmax(matrix):
        e = [[math.exp(value) for value in row] for row in matrix]
        return (e[0][0] / (e[0][0] + e[0][1]) + e[0][0] / (e[0][0] + e[1][0])) / 2

    momentum, history = [[0.9, 0.1], [0.3, 0.5]], [[0.2, 0.4], [0.8, 0.6]]
    expected = (mean_softmax(momentum) + mean_softmax(history)) / 2
    assert affinity(np.array([momentum, history]), PAPER)[0, 0] == pytest.approx(expected)


def test_history_keeps_a_look_that_the_moving_average_has_forgotten():
    old, new = np.eye(2, 2 + WIDTH, dtype=np.float32)
    memory = DualMemory.of(old)
    for _ in range(50):
        memory = memory.after(new, SETTINGS, 0.13, True)
    momentum, best = similarities(old[None], [memory], SETTINGS)[:, 0, 0]
    assert len(memory.history) == SETTINGS.cache_size
    assert (momentum, best) == pytest.approx((0, 1), abs=0.01)


def test_an_object_hidden_for_three_seconds_returns_with_its_id():
    assert follow([[(0.999, 0.2, 0)]] * 3 + [[]] * 12 + [[(0.999, 0.3, 0)]])[0][-1] == [1]


def test_a_stranger_near_its_place_gets_a_new_id_although_the_paper_gives_it_the_old():
    frames = [[(0.999, 0.2, 0)]] * 3 + [[]] * 12 + [[(0.999, 0.3, 1)]]
    assert follow(frames)[0][-1] == [2]
    assert follow(frames, PAPER)[0][-1] == [1]


def test_twins_that_cross_keep_their_ids():
    frames = [[(0.999, 0.1 + 0.06 * step, 0), (0.999, 0.85 - 0.06 * step, 0)] for step in range(12)]
    assert follow(frames)[0][-1] == [1, 2]


def test_twins_keep_their_ids_when_the_camera_swings_one_into_the_other_s_place():
    swing = Movement(np.array([[1, 0, 0.3], [0, 1, 0]]), lambda box: box + np.array([0.3, 0, 0.3, 0]))
    frames = [[(0.999, 0.1, 0), (0.999, 0.4, 0)], [(0.999, 0.4, 0), (0.999, 0.7, 0)]]
    assert follow(frames, movement=swing)[0] == [[1, 2], [1, 2]]


def test_a_doubtful_query_keeps_a_track_alive_but_earns_no_id():
    assert follow([[(0.999, 0.2, 0)]] * 3 + [[(0.45, 0.2, 0), (0.45, 0.7, 1)]])[0][-1] == [1, 0]


def test_duplicates_and_parts_get_no_id():
    frames = [[(0.999, (0.2, 0.1, 0.6, 0.9), 0), (0.99, (0.21, 0.1, 0.6, 0.9), 0), (0.93, (0.25, 0.1, 0.55, 0.45), 1)]]
    assert follow(frames * 6)[0][-1] == [1, 0, 0]


def test_across_a_cut_only_the_same_looks_keep_an_id():
    assert follow([[(0.999, 0.2, 0)], [(0.999, 0.2, 1), (0.999, 0.7, 0)]], movement=None)[0][-1] == [2, 1]


def test_hidden_tracks_are_bounded():
    settings = TrackerSettings(hidden_limit=2)
    assert len(follow([[(0.999, 0.2, look)] for look in range(7)], settings, None)[1].tracks) == 3


def test_a_look_alike_across_the_frame_does_not_inherit_the_id_of_one_who_walked_out():
    leaving = [[(0.999, left, 0)] for left in (0.3, 0.2, 0.1, 0.0)]
    assert follow([*leaving, [], [], [(0.9999, 0.7, 0)]])[0][-1] == [2]
    assert follow([*leaving, [], [], [(0.9999, 0.0, 0)]])[0][-1] == [1]


def test_one_who_walked_out_and_stayed_away_gets_a_new_id():
    leaving = [[(0.999, left, 0)] for left in (0.3, 0.2, 0.1, 0.0)]
    assert follow([*leaving, *[[]] * 16, [(0.9999, 0.0, 0)]])[0][-1] == [2]


def test_a_car_that_nears_ever_faster_keeps_its_id_and_the_next_in_its_lane_gets_another():
    def car(depth):
        return [(0.9999, np.array([-0.05, 0.6, 0.25, 0.95]) / depth + [0.5, 0, 0.5, 0], 0)] if 1.2 < depth < 7 else []

    given = follow([[*car(6.5 - 0.7 * step), *car(11.4 - 0.7 * step)] for step in range(15)])[0]
    assert [own[0] for own in given] == [1] * 8 + [2] * 7


def test_a_track_s_label_does_not_follow_a_passing_mistake():
    tracker, roster = Tracker(("person", "car"), SETTINGS, shipped_scorers()), Roster()
    for step in range(12):
        seen = queries((0.999, 0.2, 0))
        seen = replace(seen, logits=seen.logits[:, [1, 0, 2]]) if step in (8, 9) else seen
        found = with_colours(gate(seen, SETTINGS, tracker.scorers.gate), np.ones((1, WIDTH)) / WIDTH**0.5)
        roster, ((track, _),) = tracker.update(roster, found, step / 4, STILL)
        assert (track.id, track.label) == (1, "person")
