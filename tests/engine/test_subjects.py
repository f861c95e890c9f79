"""Grounding and selection in the engine, with toy models and subjects that are written out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from maskstream_core.engine import Engine
from maskstream_core.engine.grounding.weighing import weigh
from maskstream_core.language.subject import Detail, Subject
from maskstream_core.types import Request
from tests.engine.driving import as_file, as_stream, counting, file_steps, frames_of, ids, mask_of, scene
from tests.support.toy import COLOURS, LABELS, UNSEEN, toy_models

both_ways = pytest.mark.parametrize("run", [as_file, as_stream])
PEOPLE = Subject("people", "red shape", several=True, classes=frozenset({"person"}))
LEFTMOST = replace(PEOPLE, text="the left person", several=False, cues=frozenset({"left"}))
WHITES = Subject("whites", "white shape", several=True)
BADGES = replace(WHITES, text="badges", owners=frozenset({"person"}))


def asking(*subjects):
    """An engine whose grounder reads each subject's text as that subject, and the request for all of them."""
    models = toy_models()
    models.grounder.read = {own.text: (own,) for own in subjects}.get
    # A colour is plainly there or plainly not.
    models.grounder.check = lambda subject, looks: np.reshape(
        [[8 * look.embedding[list(COLOURS).index(own.words)] - 4 for own in subject.details] for look in looks],
        (len(looks), len(subject.details)),
    )
    return Engine(models), Request(expressions=dict(enumerate(own.text for own in subjects)))


def answered(run, images, *subjects):
    engine, request = asking(*subjects)
    return run(engine, images, request)


def painted(image, colour, *boxes):
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = COLOURS.get(colour, UNSEEN)
    return image


def two_with_badges(step):
    image = painted(scene(), "red", (10 + step, 20, 50 + step, 100), (90 + step, 20, 130 + step, 100))
    return painted(image, "white", (24 + step, 40, 36 + step, 52), (104 + step, 40, 116 + step, 52))


def one_enters_late(step):
    late = [(100 + step // 4, 70, 120 + step // 4, 90)] * (step >= 45)
    return painted(scene(green=(step, 95)), "white", (10 + step // 2, 10, 30 + step // 2, 30), *late)


def test_a_plural_takes_in_a_latecomer_from_the_frame_on_which_it_enters():
    seen = ids(answered(as_file, [one_enters_late(step) for step in range(100)], WHITES))
    first, second = seen[-1]
    assert seen[:40] + seen[48:] == [[first]] * 40 + [[first, second]] * 52


def test_a_stream_takes_in_a_latecomer_at_its_next_search():
    seen = ids(answered(as_stream, [one_enters_late(step) for step in range(100)], WHITES))
    first, second = seen[-1]
    assert seen[:45] + seen[68:] == [[first]] * 45 + [[first, second]] * 32


@both_ways
@pytest.mark.parametrize(("logit", "is_a_car"), [(9.6, True), (8.0, False)])
def test_a_track_answers_to_both_classes_between_which_the_detector_is_torn(run, logit, is_a_car):
    engine, request = asking(Subject("cars", "car", several=True, classes=frozenset({"car"})))
    queries = engine.models.segmenter.queries

    def torn(image, size):
        found = queries(image, size)
        found.logits[:, LABELS.index("car")] = logit
        return found

    engine.models.segmenter.queries = torn
    results = run(engine, [scene(red=(step, 40)) for step in range(20)], request)
    assert [own.label for own in results[-1].objects] == ["car"] * is_a_car


@both_ways
def test_a_part_has_its_own_id_and_shares_pixels_with_its_whole(run):
    engine, request = asking(PEOPLE, BADGES)
    # The toy masks follow colour, and a real one would take in the badge.
    predict = engine.models.mask_model.predict
    engine.models.mask_model.predict = lambda image, prompt: filled(predict(image, prompt))
    for result in run(engine, [two_with_badges(step // 2) for step in range(40)], request):
        people, badges = ([item for item in result.objects if n in item.expressions] for n in (0, 1))
        assert [(item.label, item.part_of) for item in people] == [("person", None)] * 2
        assert [(item.label, item.part_of) for item in badges] == [("white shape", own.id) for own in people]
        for badge, person in zip(badges, people, strict=True):
            assert mask_of(person, result.size)[mask_of(badge, result.size)].all()


def filled(prediction):
    mask = prediction.logits[0] > 0
    return replace(prediction, logits=np.where(mask.any(1)[:, None] & mask.any(0), 8, -8).astype(np.float32)[None])


@both_ways
def test_a_part_is_sought_on_its_named_whole_and_an_exception_takes_its_parts_along(run):
    own = replace(BADGES, text="the left one's badge", several=False, whole=(LEFTMOST,))
    others = replace(BADGES, text="the other badges", excepted=(LEFTMOST,))
    for result in answered(run, [two_with_badges(step // 2) for step in range(40)], own, others):
        assert [(list(item.expressions), item.box[0] < 80) for item in result.objects] == [([0], True), ([1], False)]


@both_ways
def test_except_is_the_difference_of_two_answers(run):
    others = replace(PEOPLE, text="the others", excepted=(LEFTMOST,))
    for result in answered(run, [two_with_badges(step) for step in range(12)], PEOPLE, LEFTMOST, others):
        assert sorted(list(item.expressions) for item in result.objects) == [[0, 1], [0, 2]]


@both_ways
def test_two_sentences_that_find_one_thing_give_it_one_id(run):
    again = replace(WHITES, text="the white one", several=False)
    results = answered(run, [scene(white=(20 + step, 50)) for step in range(45)], WHITES, again)
    assert {(item.id, *item.expressions) for result in results for item in result.objects} == {(1, 0, 1)}


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        (replace(LEFTMOST, details=(Detail("colour", "blue", ("blue",)),)), "blue"),
        (replace(LEFTMOST, noun="cat", classes=frozenset()), "cat"),
        (replace(BADGES, whole=(Subject("the dog", "dog", classes=frozenset({"dog"})),)), "dog"),
    ],
)
def test_the_warning_names_the_words_that_failed(subject, words):
    engine, request = asking(subject)
    *_, last = file_steps(engine, [two_with_badges(step) for step in range(8)], request)
    (notice,) = engine.finish(last.state, request)[1]
    assert (notice.code, notice.message) == (
        "no_match",
        f'Nothing matched sentence 0: {subject.text} (nothing fits "{words}")',
    )


@both_ways
def test_a_single_subject_is_chosen_in_each_shot(run):
    first = [scene(red=(20 + step, 20)) for step in range(10)]
    second = [painted(scene((200, 200, 120)), "red", (100, 60 + step, 140, 100 + step)) for step in range(10)]
    assert [len(own) for own in ids(answered(run, first + second, LEFTMOST))] == [1] * 20


def test_a_sentence_about_a_class_that_is_there_pays_for_its_own_crops_and_no_search():
    engine, request = asking(PEOPLE)
    calls = counting(engine.models)
    as_file(engine, [scene(red=(step, 5), green=(step, 45), blue=(step, 85)) for step in range(30)], request)
    assert (calls["embed"], calls["search"], calls["choose"]) == (2, 0, 0)


@both_ways
def test_with_labels_a_search_returns_only_what_has_a_track(run):
    engine, request = asking(Subject("things", "red white shape", several=True))
    images = [scene(red=(10 + step, 5), white=(50, 60)) for step in range(20)]
    results = run(engine, images, replace(request, labels=frozenset({"person"})))
    assert {(item.id, item.label) for result in results for item in result.objects} == {(1, "red white shape")}


def test_sentences_share_each_search():
    images, searches = [scene(white=(20 + step, 50)) for step in range(70)], []
    for subjects in [WHITES], [WHITES, BADGES, replace(WHITES, text="cats", noun="cat")]:
        engine, request = asking(*subjects)
        calls = counting(engine.models)
        as_file(engine, images, request)
        searches.append(calls["search"])
    assert searches == [3, 3]


def test_a_stream_keeps_a_find_s_id_and_a_state_that_does_not_grow():
    engine, request = asking(WHITES, replace(LEFTMOST, classes=frozenset(LABELS)))
    state, sizes, seen = engine.start(), [], set()
    for frame in frames_of([scene(white=(20 + 3 * abs(step % 60 - 30), 50)) for step in range(240)], fps=8):
        state, output = engine.step(state, frame, request)
        sizes.append(len(engine.save(state)))
        seen.add(tuple(item.id for item in output.frames[0].objects))
    assert seen == {(1,)}
    assert max(sizes[170:]) < 1.05 * max(sizes[90:170])


@settings(derandomize=True, deadline=None)
@given(arrays(float, (4, 3), elements=st.floats(-6, 6)), arrays(bool, 3), st.booleans(), st.booleans())
def test_only_a_contradicted_firm_detail_leaves_a_single_subject_with_nothing(evidence, is_firm, several, has_cues):
    weighed = weigh(np.full(4, 2.0), np.zeros(4, bool), evidence, is_firm, several=several, has_cues=has_cues)
    passed, contradicted = np.isfinite(weighed.odds), (evidence[:, is_firm] < -1.75).any(1)
    assert not passed[contradicted].any()
    assert several or passed.any() == (not contradicted.all())
    assert weighed.odds.max() in (0, -np.inf)
    assert ((weighed.beliefs > 0) == passed).all()
