from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream_core.mtcm.model import MTCM, Shape
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.mtcm.tokens import STEPS
from maskstream_core.table import TrackTable
from maskstream_core.weights import SHIPPED
from tests.mtcm.stage import Actor, Plain, in_turn, selector_for, staged

STREET = staged(
    Actor("person", [(0, 0.75, 0.45), (4, 0.25, 0.45)]),
    Actor("person", [(0, 0.9, 0.7), (4, 0.45, 0.7)]),
    Actor("person", [(0, 0.7, 0.6), (2.25, 1.0, 0.6)]),
    Actor("person", [(0, 0.12, 0.5), (4, 0.12, 0.5)]),
    Actor("dog", [(0, 0.6, 0.85), (4, 0.2, 0.85)], size=(0.1, 0.14)),
)
CAR = (0.14, 0.14)
SENTENCES = "the man", "the people walking left", "the dog beside a man", "the first thing to stop"


@pytest.fixture(scope="module")
def selector(language, parser):
    selector = selector_for(Plain(), language, SHIPPED)
    selector.parser = parser
    return selector


def question(selector, tracks, sentence):
    """With every track of the subject's class passed."""
    (subject,) = selector.parser.parse(sentence)
    return tracks, subject, np.where(np.isin(tracks.labels, list(subject.classes)), 0, -np.inf)


def chosen(selector, tracks, sentence):
    return set(tracks.ids[selector.choose(*question(selector, tracks, sentence)) > 0.5].tolist())


def followed(selector, tracks, sentence):
    """The memory and the chosen ids at each keyframe, given the last eight seconds each time."""
    memory = {}
    for end in range(1, len(tracks.times) + 1):
        memory, confidences = selector.follow(
            memory, *question(selector, tracks.during(max(0, end - 32), end), sentence)
        )
        yield memory, set(tracks.ids[confidences > 0.5].tolist())


@pytest.mark.parametrize(
    ("sentence", "ids"),
    [
        ("the people walking left", {1, 2}),
        ("the person heading to the right", {3}),
        ("everyone who is standing still", {4}),
        ("people who are not moving", {4}),
        ("people who leave the scene", {3}),
        ("the person furthest to the left", {4}),
        ("the dog", {5}),
        ("a dog wagging its tail and sniffing for crumbs", {5}),
        ("a giraffe", set()),
        ("the car driving left", set()),
        ("the dog running to the right", set()),
    ],
)
def test_a_sentence_selects_one_several_or_none(selector, sentence, ids):
    assert chosen(selector, STREET, sentence) == ids


def test_the_subject_is_chosen_and_not_the_object(selector):
    tracks = staged(
        Actor("person", [(0, 0.2, 0.45), (4, 0.8, 0.45)], size=(0.1, 0.35)),
        Actor("bicycle", [(0, 0.2, 0.6), (4, 0.8, 0.6)], size=(0.2, 0.28)),
        Actor("person", [(0, 0.08, 0.3), (4, 0.08, 0.3)], size=(0.1, 0.35)),
    )
    assert chosen(selector, tracks, "the boy riding the bicycle") == {1}
    assert chosen(selector, tracks, "the bicycle ridden by the boy") == {2}


def test_grounding_outweighs_prominence_and_what_it_failed_is_never_chosen(selector):
    large = Actor("person", [(0, 0.5, 0.5), (4, 0.55, 0.5)], (0.25, 0.7))
    tracks = staged(large, Actor("person", [(0, 0.2, 0.5), (4, 0.25, 0.5)], (0.15, 0.45)))
    (subject,) = selector.parser.parse("the man in a red coat")
    assert (selector.choose(tracks, subject, np.array([0, 0.0])) > 0.5).tolist() == [True, False]
    assert (selector.choose(tracks, subject, np.array([-1.9, 0])) > 0.5).tolist() == [False, True]
    assert selector.choose(tracks, subject, np.array([-np.inf, 0])).tolist() == pytest.approx([0, 1])


def test_weights_from_before_grounding_still_choose(selector):
    """They take the first 142 numbers of a token."""
    earlier = MtcmSelector(MTCM(142, selector.model.word_width, Shape()).eval(), selector.language, selector.matcher)
    asked = question(selector, STREET, "the dog")
    assert earlier.choose(*asked).argmax() == earlier.follow({}, *asked)[1].argmax() == 4


def test_stopping(selector):
    tracks = staged(
        Actor("car", [(0, 0.1, 0.3), (3, 0.7, 0.3), (5, 0.7, 0.3)], CAR),
        Actor("car", [(0, 0.1, 0.55), (1.5, 0.4, 0.55), (5, 0.4, 0.55)], CAR),
        Actor("car", [(0, 0.1, 0.8), (5, 0.9, 0.8)], CAR),
        seconds=5,
    )
    assert chosen(selector, tracks, "the cars that stop") == {1, 2}
    assert chosen(selector, tracks, "the first car to stop") == {2}
    assert chosen(selector, tracks, "the last car to stop") == {1}
    assert chosen(selector, tracks, "the car that stops first") == {2}


def test_the_order_of_entering_and_leaving(selector):
    tracks = staged(
        Actor("car", [(0, 0.5, 0.3), (2, 1, 0.3)], CAR),
        Actor("car", [(0, 0.5, 0.6), (3.2, 0, 0.6)], CAR),
        Actor("car", [(1, 0, 0.8), (4, 0.5, 0.8)], CAR),
        Actor("car", [(2.5, 1, 0.5), (4, 0.7, 0.5)], CAR),
    )
    sentences = "the first car to leave", "the last car to leave", "the first car to enter", "the last car to appear"
    assert [chosen(selector, tracks, sentence) for sentence in sentences] == [{1}, {2}, {3}, {4}]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("event", ["stop", "start moving", "enter", "leave"])
def test_the_first_and_the_last_are_selected_alone(selector, event, seed):
    tracks = in_turn(event, seed)
    assert chosen(selector, tracks, f"the first {tracks.labels[0]} to {event}") == {1}
    assert chosen(selector, tracks, f"the last {tracks.labels[0]} to {event}") == {len(tracks.ids) - 1}


def test_place_decides_among_look_alikes(selector):
    herd = staged(*(Actor("cow", [(0, x, 0.5), (4, x, 0.55)], (0.2, 0.3)) for x in (0.15, 0.5, 0.85)))
    assert chosen(selector, herd, "a brown cow on the left") == {1}
    assert chosen(selector, herd, "a brown cow in the center next to the largest cow") == {2}


def test_doubt_among_look_alikes_does_not_select_nothing(selector):
    herd = staged(*(Actor("cow", [(0, x, 0.5), (4, x, 0.55)], (0.13, 0.3)) for x in np.linspace(0.15, 0.85, 5)))
    assert chosen(selector, herd, "a brown and white colored cow")


def test_the_cameras_movement_is_not_the_objects(selector):
    parked, driving = (
        Actor("car", [(0, 0.8, 0.3), (4, 0.8, 0.3)], CAR),
        Actor("car", [(0, 0.5, 0.7), (4, 1.1, 0.7)], CAR),
    )
    tracks = staged(parked, driving, pan=-0.15)
    assert chosen(selector, tracks, "the parked car") == {1}
    assert chosen(selector, tracks, "the car moving to the right") == {2}


def test_both_pieces_of_a_broken_track_are_chosen(selector):
    pieces = [(0, 0.2, 0.5), (2, 0.5, 0.5)], [(2.25, 0.54, 0.5), (4, 0.8, 0.5)]
    assert chosen(selector, staged(*(Actor("dog", path, (0.2, 0.3)) for path in pieces)), "the dog") == {1, 2}


@pytest.mark.parametrize(
    "variant",
    ["The People, Walking LEFT!", "please find the people walking left", "Can you show me the people walking left?"],
)
def test_capitals_punctuation_and_courtesy_change_nothing(selector, variant):
    assert selector.parser.parse(variant) == selector.parser.parse("the people walking left")


def test_a_sentence_longer_than_the_text_model_reads_is_read_to_its_end(selector):
    encoder = selector.language.encoder
    filler, short = ["사람들을"] * 70, ["the", "dog"]
    dog, horse, alone = encoder.words([[*filler, *short], [*filler, "the", "horse"], short])
    assert len(encoder.tokenizer(" ".join(filler))["input_ids"]) > encoder.model.config.max_position_embeddings
    assert len(dog) == len(horse) == 72
    assert dog[-1] @ alone[-1] > horse[-1] @ alone[-1]
    np.testing.assert_allclose(alone, encoder.words([short])[0], atol=1e-4)
    assert selector.choose(*question(selector, STREET, " ".join(filler))).shape == (5,)


def test_ten_minutes_with_hundreds_of_tracks_and_a_late_target(selector):
    def passer(number):
        start, height = 1.5 * number, 0.3 + 0.1 * (number % 5)
        return Actor("person", [(start, 0.02, height), (start + 8, 0.98, height)])

    late = [
        Actor("person", [(580, 0.98, 0.5), (588, 0.02, 0.5)]),
        Actor("dog", [(590, 0.1, 0.8), (594, 0.5, 0.8)], CAR),
    ]
    tracks = staged(*map(passer, range(394)), *late, seconds=600)
    widths = []
    with selector.model.register_forward_pre_hook(lambda model, inputs: widths.append(inputs[0].shape[2])):
        assert chosen(selector, tracks, "the person walking left") == {395}
    # The cost follows the length: a window for each six seconds, holding its own tracks alone.
    assert len(widths) == 100
    assert max(widths) < 15
    assert chosen(selector, tracks, "a dog") == {396}
    assert chosen(selector, tracks, "a horse") == set()


def test_live_streams_are_judged_from_the_past(selector):
    answers = [ids for _, ids in followed(selector, STREET, "the people walking left")]
    assert all(ids == {1, 2} for ids in answers[4:])


def test_a_live_streams_memory_stays_small(selector):
    passers = (Actor("person", [(start, 0.02, 0.5), (start + 3, 0.98, 0.5)]) for start in range(28))
    memories = [memory for memory, _ in followed(selector, staged(*passers, seconds=30), "the people walking right")]
    assert max(len(memory["ids"]) for memory in memories) <= 7
    assert {len(memory["aligned"]) for memory in memories} == {STEPS - 1}
    assert max(sum(array.nbytes for array in memory.values()) for memory in memories) < 5000


def test_threads_get_the_answers_that_one_would(selector):
    sentences = [f"the {noun} going {way}" for noun in ("man", "dog", "woman", "car") for way in ("left", "right")]

    def choose(sentence):
        return selector.choose(*question(selector, STREET, sentence))

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(choose, sentences))
    selector.language.read.cache_clear()
    np.testing.assert_array_equal(together, list(map(choose, sentences)))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(0, 5), st.sampled_from(SENTENCES))
def test_any_tracks_give_confidences(selector, seed, keyframes, count, sentence):
    """Among them: one frame, times that repeat, empty boxes, tracks never seen and tracks never looked at."""
    random = np.random.default_rng(seed)
    scores = random.random((keyframes, count)) * (random.random((keyframes, count)) < 0.6)
    corners = np.sort(random.choice([0, 0.3, 0.5, 1], (keyframes, count, 2, 2)), axis=2).reshape(keyframes, count, 4)
    times = 1000 + np.cumsum(random.choice([0, 0.1, 40], keyframes))
    tracks = replace(
        TrackTable.from_dense(times, STREET.camera[:keyframes], STREET.aspect, scores, corners),
        labels=STREET.labels[:count],
        embeddings=STREET.embeddings[:count] * (random.random((count, 1)) < 0.5),
    )
    asked = question(selector, tracks, sentence)
    for confidences in selector.choose(*asked), selector.follow({}, *asked)[1]:
        assert confidences.shape == (count,)
        assert ((confidences >= 0) & (confidences <= 1)).all()
        assert not confidences[~scores.any(0)].any()
