"""The published weights on the demo's clip: five shots of a street. Its boxes here are model-labelled."""

import numpy as np
import pytest

from maskstream.video import VideoFile
from maskstream_core.geometry import paired_overlaps
from maskstream_core.types import Prompt, Request
from scripts.demo import SENTENCE, fetch_clip
from tests.engine.driving import as_file, as_stream, mask_of

CYCLIST = {112: (340, 0, 490, 270), 120: (343, 0, 492, 270), 130: (345, 0, 495, 265)}
MAN_IN_A_SUIT = {30: (165, 0, 382, 272), 40: (349, 0, 584, 272)}
BOLLARD = {200: (231, 98, 300, 272), 215: (200, 98, 272, 272), 230: (178, 98, 247, 272), 240: (165, 98, 237, 272)}
HIS_FACE = {30: (268, 32, 308, 82), 33: (308, 28, 352, 80), 36: (368, 28, 414, 82)}
KOREAN = ("길을 건너는 사람들을 " * 30)[:299]


@pytest.fixture(scope="module")
def images():
    return [frame.image for frame in VideoFile.from_path(fetch_clip()).frames()]


@pytest.fixture(scope="module")
def answers(engine, images):
    """For each sentence, its objects on each frame."""
    sentences = [SENTENCE, "the man in a suit", "a giraffe"]
    results = as_file(engine, images, Request(expressions=dict(enumerate(sentences))))
    return {
        sentence: [[item for item in result.objects if number in item.expressions] for result in results]
        for number, sentence in enumerate(sentences)
    }


def assert_follows(frames, truth, first=0):
    """One object, under one id, where the labels put it."""
    found = [frames[index - first] for index in truth]
    assert [len(objects) for objects in found] == [1] * len(truth)
    assert len({objects[0].id for objects in found}) == 1
    boxes = np.array([objects[0].box for objects in found])
    assert paired_overlaps(boxes, np.array(list(truth.values()))).min() > 0.65


def test_the_demo_s_sentence_finds_the_cyclist_and_nobody_in_the_other_shots(answers):
    assert_follows(answers[SENTENCE], CYCLIST)
    assert not any(answers[SENTENCE][:75] + answers[SENTENCE][138:])


def test_another_sentence_finds_another_person(answers):
    assert_follows(answers["the man in a suit"], MAN_IN_A_SUIT)
    assert not any(answers["the man in a suit"][:30] + answers["the man in a suit"][77:137])


def test_what_is_not_there_is_not_found(answers):
    assert not any(answers["a giraffe"])


def test_a_stream_finds_the_cyclist_too(engine, images):
    results = as_stream(engine, images[110:132], Request(expressions={0: SENTENCE}))
    assert_follows([result.objects for result in results], CYCLIST, first=110)


def test_a_clicked_bollard_is_followed_while_someone_walks_behind_it(engine, images):
    request = Request(labels=frozenset({"giraffe"}), prompts=(Prompt(0, points=((262, 220, True),)),))
    assert_follows([result.objects for result in as_file(engine, images[200:241], request)], BOLLARD, first=200)


def test_a_sentence_of_more_tokens_than_the_text_model_reads_gets_an_answer(engine, images):
    request = Request(expressions={0: KOREAN}, labels=frozenset({"person"}))
    assert len(engine.models.selector.language.encoder.tokenizer(KOREAN)["input_ids"]) > 512
    assert [result.index for result in as_file(engine, images[120:123], request)] == [0, 1, 2]


def test_a_blur_covers_a_dark_and_moving_face_from_the_first_frame_of_its_shot(engine, images):
    results = as_file(engine, images[29:39], Request(expressions={0: "faces"}, redact=True))
    for index, (x0, y0, x1, y1) in HIS_FACE.items():
        result = results[index - 29]
        covered = np.any([mask_of(own, result.size) for own in result.objects], 0)
        assert covered[y0:y1, x0:x1].mean() > 0.9
        assert covered.mean() < 0.25
