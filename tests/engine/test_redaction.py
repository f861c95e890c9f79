"""The work for a blur, with toy models: red shapes are people, and the white ones on them are their faces."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_fill_holes

from maskstream_core.engine import Engine
from maskstream_core.engine.redaction.tiles import tiles
from maskstream_core.geometry import areas, shares_in
from maskstream_core.language.subject import Subject
from maskstream_core.types import Frame, Prompt, Request
from tests.engine.driving import as_file, as_stream, file_steps, frames_of, mask_of
from tests.support.toy import toy_models

both_ways = pytest.mark.parametrize("run", [as_file, as_stream])
SIZE = (240, 320)
FACES = Subject("faces", "face", several=True, owners=frozenset({"person"}))
PEOPLE = Subject("people", "red shape", several=True, classes=frozenset({"person"}))
LEFTMOST = replace(PEOPLE, text="the left person", several=False, cues=frozenset({"left"}))
GROUND = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, SIZE, np.uint8), None, 1.5)[..., None] // 2 + 40


def face(left):
    return np.s_[48:68, left + 10 : left + 30]


def body(left):
    return np.s_[40:160, left : left + 40]


def street(*lefts):
    image = np.repeat(GROUND, 3, 2)
    image[-12:] = (150, 60, 60)  # Or the picture would count as dark.
    for left in lefts:
        image[body(left)] = (255, 0, 0)
        image[face(left)] = (255, 255, 255)
    return image


def asking(*subjects, **fields):
    models = toy_models()
    models.grounder.read = {own.text: (own,) for own in subjects}.get
    return Engine(models), Request(expressions=dict(enumerate(own.text for own in subjects)), redact=True, **fields)


def covered(result):
    return np.any([np.zeros(result.size, bool), *(mask_of(own, result.size) for own in result.objects)], 0)


def notices(engine, images, request):
    *_, last = file_steps(engine, images, request)
    return [own.code for own in engine.finish(last.state, request)[1]]


def doubting(engine, logit, when=lambda image: True):
    """Lowers the detector's logits to this, on some pictures."""
    queries = engine.models.segmenter.queries

    def doubtful(image, size):
        own = queries(image, size)
        return replace(own, logits=np.where(np.arange(5) == 4, 10 - logit, own.logits)) if when(image) else own

    engine.models.segmenter.queries = doubtful


def blind(engine):
    engine.models.grounder.locate = lambda image, kinds: (np.zeros((0, 4)), np.zeros((0, len(kinds))))


@both_ways
@pytest.mark.parametrize("by_label", [False, True])
def test_each_face_is_covered_on_every_frame_and_little_else(run, by_label):
    engine, request = asking(labels=frozenset({"face"})) if by_label else asking(FACES)
    results = run(engine, [street(20 + 2 * step, 250 - step) for step in range(30)], request)
    for step, result in enumerate(results):
        mask = covered(result)
        assert min(mask[face(20 + 2 * step)].mean(), mask[face(250 - step)].mean()) > 0.85
        assert mask.sum() < 4 * 20 * 20
    assert {(own.label, *own.expressions) for own in results[-1].objects} == {("face",) if by_label else ("face", 0)}
    assert len({own.id for result in results for own in result.objects}) == 2
    assert len({own.part_of for own in results[-1].objects} - {None}) == 2


@both_ways
def test_an_exception_spares_one_face_and_a_whole_singles_one_out(run):
    images = [street(20 + step, 200) for step in range(30)]
    for subject, hidden, shown in (
        (replace(FACES, excepted=(LEFTMOST,)), 200, 49),
        (replace(FACES, several=False, whole=(LEFTMOST,)), 49, 200),
    ):
        engine, request = asking(subject)
        mask = covered(run(engine, images, request)[-1])
        assert mask[face(hidden)].all()
        assert not mask[face(shown)].any()


def test_a_doubtful_exception_spares_nobody():
    engine, request = asking(replace(FACES, excepted=(LEFTMOST,)))
    engine.models.grounder.confirm = lambda labels, scores, looks: np.full(len(labels), 0.5)
    engine.models.grounder.recognise = lambda subject, proposals, *_: np.full(len(proposals.boxes), -5.0)
    assert covered(as_file(engine, [street(20, 200)] * 3, request)[-1])[face(20)].all()


@both_ways
def test_covers_go_on_when_the_frames_change_their_size(run):
    engine, request = asking(FACES)
    results = run(engine, [street(20)] * 4 + [cv2.resize(street(20), None, fx=2, fy=2)] * 4, request)
    assert all(covered(own)[::2, ::2][face(20)].all() for own in results[4:])


def test_a_face_that_cannot_be_placed_is_hidden_where_it_must_be_and_scores_as_weak():
    engine, request = asking(FACES)
    blind(engine)
    for result in as_file(engine, [street(100)] * 5, request):
        assert covered(result)[face(100)].all()
        assert [own.score < 0.5 for own in result.objects] == [True]


def test_the_check_finds_a_face_with_no_person():
    image = street(20)
    image[face(200)] = 255
    engine, request = asking(FACES)
    assert covered(as_file(engine, [image], request)[0])[face(200)].all()


@pytest.mark.parametrize("profile", ["fast", "balanced"])
def test_a_detection_that_is_too_doubtful_to_track_counts(profile):
    engine, request = asking(labels=frozenset({"person"}), profile=profile)
    doubting(engine, 0)
    blind(engine)
    images = [street(100)] * 3
    assert not any(own.objects for own in as_file(engine, images, replace(request, redact=False)))
    assert all(covered(own)[body(100)].all() for own in as_file(engine, images, request))


def test_what_is_seen_once_is_followed_both_ways():
    engine, request = asking(PEOPLE)
    blind(engine)
    doubting(engine, -10, lambda image: not 95 <= (image[100, :, 1] == 0).argmax() <= 125)
    results = as_file(engine, [street(20 + 3 * step) for step in range(60)], request)
    assert min(covered(own)[body(20 + 3 * step)].mean() for step, own in enumerate(results)) > 0.9


def test_a_short_shot_is_covered_from_its_first_frame_and_no_cover_crosses_a_cut():
    images = [street(20)] * 9 + [street(250)[::-1].copy()] * 2 + [street(20)] * 9
    engine, request = asking(FACES)
    for step, result in enumerate(as_file(engine, images, request)):
        mask, is_second = covered(result), step in (9, 10)
        assert mask[face(20)].all() != is_second
        assert mask[::-1][face(250)].all() == is_second


def test_someone_who_appears_just_before_a_cut_is_covered():
    images = [street(20)] * 2 + [street(20, 200)] + [street()[::-1].copy()] * 3
    engine, request = asking(FACES)
    assert covered(as_file(engine, images, request)[2])[face(200)].all()


def test_a_large_frame_is_searched_at_its_own_resolution():
    engine, request = asking(PEOPLE)
    full = np.full((2160, 3840, 3), 140, np.uint8)
    full[1500:1506, 3000:3004] = (255, 0, 0)
    frame = Frame(0, 0, np.full((720, 1280, 3), 140, np.uint8), full.shape[:2], lambda: full)
    (result,) = engine.step(engine.start(), frame, request)[1].frames
    assert covered(result)[1500:1506, 3000:3004].all()


@settings(max_examples=50, derandomize=True)
@given(st.integers(16, 5000), st.integers(16, 8000), st.floats(0, 0.99), st.floats(0, 0.99))
def test_anything_small_lies_whole_in_some_tile(height, width, x, y):
    views = tiles((height, width))
    size = 0.1 * (views[0, 2:] - views[0, :2])
    box = np.r_[x, y, x + size[0], y + size[1]].clip(max=1)
    assert shares_in(box[None], views).max() > 0.999
    assert areas(views).max() * height * width < 1_200_000


@both_ways
def test_a_click_on_a_part_hides_its_whole(run):
    engine, request = asking(prompts=(Prompt(12, points=((52, 72, True),)),))
    results = run(engine, [street(20 + step, 200) for step in range(30)], request)
    for step in range(0 if run is as_file else 12, 30):
        assert binary_fill_holes(covered(results[step]))[body(20 + step)].mean() > 0.95
        assert not covered(results[step])[body(200)].any()
    assert {own.prompts for own in results[-1].objects} == {(0,)}


def test_someone_who_was_clicked_is_hidden_on_a_guess_in_a_shot_with_no_click():
    images = [street(20)] * 3 + [street()] * 12 + [street(250)[::-1].copy()] * 3
    engine, request = asking(prompts=(Prompt(0, points=((40, 120, True),)),))
    last = as_file(engine, images, request, fps=1)[-1]
    assert covered(last)[::-1][body(250)].all()
    assert [(own.prompts, own.score < 0.5) for own in last.objects] == [((0,), True)]


@pytest.mark.parametrize(("frame", "codes"), [(0, []), (3, ["not_followed"])])
def test_a_stream_reports_a_click_in_mid_shot(frame, codes):
    engine, request = asking(prompts=(Prompt(frame, points=((40, 120, True),)),))
    state = engine.start()
    for own in frames_of([street(20)] * 5):
        state = engine.step(state, own, request)[0]
    assert [own.code for own in engine.finish(state, request)[1]] == codes


def sign(step):
    image = street()
    image[face(20 + step // 4)] = 255
    return image


def test_a_clicked_thing_of_no_class_is_followed_back():
    engine, request = asking(prompts=(Prompt(40, points=((50, 58, True),)),))
    results = as_file(engine, [sign(step) for step in range(45)], request)
    assert min(covered(own)[face(20 + step // 4)].mean() for step, own in enumerate(results)) > 0.8


def test_what_cannot_be_followed_all_the_way_back_is_reported(monkeypatch):
    engine, request = asking(prompts=(Prompt(40, points=((50, 58, True),)),))
    images = [sign(step) for step in range(45)]
    assert notices(engine, images, request) == []
    monkeypatch.setattr("maskstream_core.engine.masks.settings.BACKWARD_FRAMES", 20)
    assert notices(engine, images, request) == ["not_followed"]


def test_nothing_to_hide_is_reported_for_sentences_and_for_labels():
    for engine, request in asking(FACES), asking(labels=frozenset({"face", "license plate"})):
        assert notices(engine, [street()] * 3, request) == ["no_match"]
        assert notices(engine, [street(20)] * 3, request) == []


def test_any_step_is_a_checkpoint_and_each_id_ends_once_after_its_last_frame():
    images = [street(*[20 + 2 * step] * (step < 12), *[200] * (step > 70)) for step in range(80)]
    engine, request = asking(FACES, PEOPLE)
    log = []
    steps = list(file_steps(engine, images, request, log=log))
    for place in range(0, len(steps) - 1, 5):
        state = engine.restore(engine.save(steps[place].state))
        rest = file_steps(engine, images, request, state, log[: state.log_length])
        assert [own.output for own in rest if own.output.frames] == [
            own.output for own in steps[place + 1 :] if own.output.frames
        ]
    ended = [end for own in steps for end in own.output.ended] + engine.finish(steps[-1].state, request)[0].ended
    last = {own.id: frame.index for step in steps for frame in step.output.frames for own in frame.objects}
    assert sorted((own.id, own.last) for own in ended) == sorted(last.items())


@both_ways
def test_faces_are_a_label_in_ordinary_records_too(run):
    engine, _ = asking()
    (own,) = run(engine, [street(100)] * 12, Request(labels=frozenset({"face"})))[-1].objects
    assert (own.label, own.box, own.expressions, own.part_of) == ("face", (110, 48, 130, 68), {}, 1)
