import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream_core.engine import Engine
from maskstream_core.engine.selection import settings as selection
from maskstream_core.engine.state.formats import VERSION
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.types import Prompt, Request, StateTooNewError
from tests.engine.driving import as_file, as_stream, file_steps, frames_of, ids, iou, mask_of, scene
from tests.support.toy import toy_clip, toy_engine, toy_models

both_ways = pytest.mark.parametrize("run", [as_file, as_stream])
RED = Request(expressions={0: "the red one"})
POINTED = Request(prompts=(Prompt(2, points=((20, 15, True),)), Prompt(9, points=((80, 60, True),))))


@both_ways
@pytest.mark.parametrize("profile", ["fast", "balanced", "accurate"])
def test_every_frame_has_the_right_masks(run, profile):
    images, truths = toy_clip(30)
    results = run(toy_engine(), images, Request(profile))
    assert ids(results) == [[1, 2]] * 30
    for result, truth in zip(results, truths, strict=True):
        for item in result.objects:
            assert iou(mask_of(item, result.size), truth["red" if item.label == "person" else "blue"]) > 0.85


@both_ways
def test_objects_enter_hide_and_come_back(run):
    both, one = scene(red=(20, 20), blue=(100, 70)), scene(blue=(100, 70))
    seen = ids(run(toy_engine(), [scene()] * 10 + [one] * 15 + [both] * 15 + [one] * 75 + [both] * 15, Request()))
    assert [seen[index] for index in (5, 20, 35, 80, 125)] == [[], [1], [1, 2], [1], [1, 2]]


@both_ways
def test_no_mask_crosses_a_cut(run):
    images = [scene(red=(20 + step, 20)) for step in range(9)] + [scene((150, 150, 170), blue=(28, 20))] * 5
    assert ids(run(toy_engine(), images, Request())) == [[1]] * 9 + [[2]] * 5


def test_a_still_picture_needs_few_keyframes():
    engine, events = toy_engine(), []
    engine.observer = lambda name, value: events.append(name)
    assert ids(as_stream(engine, [scene(red=(20, 20))] * 100, Request())) == [[1]] * 100
    assert events.count("keyframe") == 2


def test_something_that_sways_needs_fewer_keyframes_than_something_that_walks():
    def keyframes(reach):
        engine, events = toy_engine(), []
        engine.observer = lambda name, value: events.append(name)
        images = [scene(red=(60 + round(reach * np.sin(step / 8)), 20)) for step in range(100)]
        assert ids(as_file(engine, images, Request())) == [[1]] * 100
        return events.count("keyframe")

    assert keyframes(1) < 0.6 * keyframes(30)


@both_ways
def test_labels_narrow_the_classes(run):
    results = run(toy_engine(), toy_clip(3)[0], Request(labels=frozenset({"dog"})))
    assert [[(item.id, item.label) for item in result.objects] for result in results] == [[(1, "dog")]] * 3


@both_ways
def test_a_sentence_answers_the_same_alone_and_beside_others(run):
    images = toy_clip(20)[0]
    alone = run(toy_engine(), images, RED)
    beside = run(toy_engine(), images, Request(expressions={0: "the red one", 1: "the blue one", 2: "the green one"}))
    assert ids(alone) == [[1]] * 20
    assert [[item for item in result.objects if 0 in item.expressions] for result in beside] == [
        r.objects for r in alone
    ]


@both_ways
def test_a_thing_outside_the_classes_is_found_by_a_sentence_and_followed_until_it_goes(run):
    images = [scene(red=(10, 5), white=(50 + step, 50)) for step in range(30)] + [scene(red=(10, 5))] * 14
    results = run(toy_engine(), images, Request(expressions={0: "the white one", 1: "the green one"}))
    assert len({tuple(frame) for frame in ids(results[:28])}) == 1
    assert [(item.label, list(item.expressions)) for item in results[0].objects] == [("white shape", [0])]
    assert results[18].objects[0].box == pytest.approx((68, 50, 92, 74), abs=1)
    assert ids(results[-5:]) == [[]] * 5


@both_ways
@pytest.mark.parametrize("prompt", [Prompt(5, box=(53, 48, 81, 76)), Prompt(5, points=((66, 60, True),))])
def test_a_prompt_starts_a_track_on_its_frame(run, prompt):
    images = [scene(red=(10, 5), white=(50 + step, 50)) for step in range(30)]
    results = run(toy_engine(), images, Request(prompts=(prompt,)))
    assert ids(results) == [[1]] * 5 + [[1, 2]] * 25
    assert results[-1].objects[1].prompts == (0,)
    assert results[-1].objects[1].box == pytest.approx((79, 50, 103, 74), abs=1)


@both_ways
def test_pointing_at_a_tracked_object_keeps_its_id(run):
    results = run(toy_engine(), [scene(red=(10, 5))] * 6, Request(prompts=(Prompt(3, points=((20, 15, True),)),)))
    assert ids(results) == [[1]] * 6
    assert results[-1].objects[0].prompts == (0,)


@both_ways
def test_a_prompted_object_is_found_again_after_hiding_but_not_for_ever(run):
    there, gone = [scene(white=(50, 50))] * 10, [scene()]
    images = there + gone * 30 + there + gone * 200 + there
    seen = ids(run(toy_engine(), images, Request(prompts=(Prompt(0, box=(50, 50, 74, 74)),))))
    assert [seen[index] for index in (5, 25, 48, 150, 259)] == [[1], [], [1], [], []]


@pytest.mark.parametrize("profile", ["fast", "balanced"])
def test_a_file_keeps_up_with_something_small_and_fast(profile):
    images = [np.full((480, 854, 3), 60, np.uint8) for _ in range(25)]
    corners = [(20 + 30 * step, 200 + round(6 * np.sin(step / 2))) for step in range(25)]
    for image, (x, y) in zip(images, corners, strict=True):
        image[y : y + 30, x : x + 30] = 0, 255, 0
    results = as_file(toy_engine(), images, Request(profile))
    for result, (x, y) in zip(results, corners, strict=True):
        assert [item.box for item in result.objects] == [pytest.approx((x, y, x + 30, y + 30), abs=3)]


def test_a_file_follows_its_target_before_the_first_detection_and_through_misses():
    models = toy_models()
    detect = models.segmenter.queries
    images = toy_clip(50)[0]
    # The detector sees anything only in the middle of the clip.
    models.segmenter.queries = lambda image, size: detect(
        image if any(image is i for i in images[20:32]) else scene(), size
    )
    assert ids(as_file(Engine(models), images, RED)) == [[1]] * 50


@settings(max_examples=20)
@given(st.integers(0, 40), st.sampled_from([Request(), RED, POINTED, Request(expressions={0: "white", 1: "blue"})]))
def test_any_step_of_a_file_is_a_checkpoint(stop, request_):
    engine, log = toy_engine(), []
    images = [scene(red=(10 + step, 5), blue=(120 - step, 90), white=(60 + step, 50)) for step in range(20)]
    steps = list(file_steps(engine, images, request_, log=log))
    done = steps[: stop % len(steps) + 1]
    kept = [entry for step in done for entry in step.entries]
    rest = list(file_steps(engine, images, request_, engine.restore(engine.save(done[-1].state)), kept))
    assert [f for step in done + rest for f in step.output.frames] == [f for step in steps for f in step.output.frames]
    assert kept == log


def test_a_prompt_s_id_is_not_given_to_a_track_that_starts_soon_after():
    images = [scene(white=(50, 50))] * 3 + [scene(white=(50, 50), red=(10 + step, 5)) for step in range(20)]
    results = as_file(toy_engine(), images, Request(prompts=(Prompt(0, box=(50, 50, 74, 74)),)))
    assert [(item.id, item.label) for item in results[-1].objects] == [(1, "object"), (2, "person")]


def test_a_file_of_several_chapters_keeps_its_ids(monkeypatch):
    monkeypatch.setattr(selection, "CHAPTER", 3)
    assert ids(as_file(toy_engine(), toy_clip(50)[0], RED)) == [[1]] * 50


@pytest.mark.parametrize("sentence", ["the red one", "the white one"])
def test_a_still_picture_is_judged_by_the_same_pixels_as_a_file_and_as_a_frame(sentence):
    def crops(run):
        models, seen = toy_models(), set()
        embed = models.appearance.embed_crops
        models.appearance.embed_crops = lambda crops: (seen.update(crop.tobytes() for crop in crops), embed(crops))[1]
        run(Engine(models), [scene(red=(10, 5), white=(68, 50))], Request(expressions={0: sentence}))
        return seen

    assert crops(as_file) == crops(as_stream) != set()


def test_track_ends_and_notices():
    engine, request = toy_engine(), Request(expressions={0: "red", 1: "green"}, prompts=(Prompt(99, (1, 1, 9, 9)),))
    steps = list(file_steps(engine, [scene(red=(20, 20))] * 8 + [scene((150, 150, 170))] * 8, request))
    rest, notices = engine.finish(steps[-1].state, request)
    ended = [end for output in (*(step.output for step in steps), rest) for end in output.ended]
    assert [(end.id, end.first, end.last) for end in ended] == [(1, 0, 7)]
    assert [notice.code for notice in notices] == ["no_match", "prompt_missed"]


def test_the_limit_on_objects_is_reported():
    engine, request = toy_engine(), Request(max_objects=1)
    state, output = engine.step(engine.start(), frames_of(toy_clip(1)[0])[0], request)
    assert ids(output.frames) == [[1]]
    assert [notice.code for notice in engine.finish(state, request)[1]] == ["object_limit"]


def test_ids_carry_on_after_a_change_of_models():
    old, new, frames = toy_engine(), toy_engine(name="v2"), frames_of(toy_clip(20)[0])
    state = new.restore(old.save(old.step(old.start(), frames[0], RED)[0]))
    assert all(track.memory is None for track in state.tracking.roster.tracks)
    for frame in frames[1:]:
        state, output = new.step(state, frame, RED)
        assert ids(output.frames) == [[1]]
    assert [notice.code for notice in new.finish(state, RED)[1]] == ["model_changed"]


def test_a_later_release_s_state_is_refused():
    engine = toy_engine()
    with pytest.raises(StateTooNewError):
        engine.restore(bytes([VERSION + 1]) + engine.save(engine.start())[1:])


@settings(max_examples=25)
@given(st.integers(1, 70), st.integers(1, 300), st.integers(0, 99))
def test_any_picture_gives_a_state_that_survives_saving(height, width, seed):
    engine = toy_engine()
    blocks = np.random.default_rng(seed).integers(0, 2, (3, 3, 3, 3), np.uint8) * np.uint8([255, 255, 0])
    images = blocks[:, np.arange(height) * 3 // height][:, :, np.arange(width) * 3 // width].copy()
    state = engine.start()
    for frame in frames_of(images):
        state, output = engine.step(state, frame, RED)
        assert engine.step(engine.restore(engine.save(state)), frame, RED)[1] == engine.step(state, frame, RED)[1]
        assert all(mask_of(item, (height, width)).any() for item in output.frames[0].objects)
    for result in as_file(engine, [np.roll(images[0], step, 1) for step in range(4)] + list(images), Request()):
        assert all(mask_of(item, (height, width)).any() for item in result.objects)


@pytest.mark.parametrize(("second", "expected"), [("red", 1), ("blue", 2)])
def test_a_file_joins_the_pieces_of_one_object_only(second, expected):
    forgetful = Engine(toy_models(), TrackerSettings(patience=0.1))
    colours = ["red"] * 25 + ["green"] * 25 + [second] * 25
    images = [scene(**{own: (10 + step, 90 if own == "green" else 40)}) for step, own in enumerate(colours)]
    results = as_file(forgetful, images, Request(expressions={0: "red or blue"}, labels=frozenset({"person", "dog"})))
    assert (ids(results)[0], ids(results)[-1]) == ([1], [expected])


@both_ways
def test_a_slight_change_of_size_keeps_ids(run):
    images = toy_clip(20, (240, 400))[0][:9] + toy_clip(20, (240, 401))[0][9:]
    results = run(toy_engine(), images, RED)
    assert ids(results) == [[1]] * 20
    assert [result.size for result in results] == [image.shape[:2] for image in images]
