"""`max_objects` bounds what SAM is asked, and a long step gives signs of life."""

import numpy as np
import pytest

from maskstream_core.engine import Engine
from maskstream_core.types import Prompt, Request
from tests.engine.driving import as_file, as_stream, counting, frames_of, ids, scene
from tests.support.toy import UNSEEN, toy_models

CORNERS = [(10 + 30 * column, 10 + 30 * row) for row in range(5) for column in range(8)]
BOXES = tuple(Prompt(0, (x, y, x + 16, y + 16)) for x, y in CORNERS)


def crowd(colour, frames=8):
    images = [np.full((170, 270, 3), 60, np.uint8) for _ in range(frames)]
    for step, image in enumerate(images):
        for x, y in CORNERS:
            image[y : y + 16, x + step : x + step + 16] = colour
    return images


@pytest.mark.parametrize("run", [as_file, as_stream])
@pytest.mark.parametrize(
    ("colour", "asked"),
    [((255, 0, 0), {}), ((255, 0, 0), {"expressions": {0: "red"}}), (UNSEEN, {"prompts": BOXES})],
    ids=["detected", "chosen", "pointed"],
)
def test_objects_past_the_limit_are_not_paid_for(run, colour, asked):
    def cost(limit):
        models = toy_models()
        calls = counting(models)
        assert (
            list(map(len, ids(run(Engine(models), crowd(colour), Request(max_objects=limit, **asked))))) == [limit] * 8
        )
        return calls

    few, everything = cost(4), cost(40)
    assert 0 < 10 * few["decode"] <= everything["decode"]
    assert 0 < 10 * few["memorize"] <= everything["memorize"]


@pytest.mark.parametrize(
    ("colour", "request_", "codes"),
    [
        (UNSEEN, Request(prompts=BOXES, max_objects=39), ["object_limit"]),
        (UNSEEN, Request(prompts=BOXES, max_objects=40), []),
        ((255, 0, 0), Request(max_objects=39), ["object_limit"]),
        ((255, 0, 0), Request(max_objects=40, prompts=BOXES[:1]), []),
        ((255, 0, 0), Request(max_objects=1, min_score=1), []),
    ],
)
def test_the_limit_is_reported_when_something_was_left_out_for_it(colour, request_, codes):
    engine = Engine(toy_models())
    state, _ = engine.step(engine.start(), frames_of(crowd(colour))[0], request_)
    assert [notice.code for notice in engine.finish(state, request_)[1]] == codes


def test_what_is_pointed_at_displaces_a_detection():
    images = [scene(red=(10 + step, 5), white=(50 + step, 50)) for step in range(12)]
    results = as_stream(Engine(toy_models()), images, Request(prompts=(Prompt(4, (54, 50, 78, 74)),), max_objects=1))
    assert [[item.label for item in result.objects] for result in results] == [["person"]] * 4 + [["object"]] * 8


@pytest.mark.parametrize(
    ("colour", "request_"),
    [
        (UNSEEN, Request(prompts=BOXES)),
        ((255, 0, 0), Request(expressions=dict.fromkeys(range(20), "red") | {20: "blue"})),
    ],
)
def test_only_a_few_model_calls_pass_between_two_signs_of_life(colour, request_):
    models, totals = toy_models(), [0]
    engine, calls = Engine(models), counting(models)
    state = engine.start()
    for frame in frames_of(crowd(colour)):
        state, _ = engine.step(state, frame, request_, lambda: totals.append(calls.total()))
    assert totals[-1] > 100
    # The few that are worked on ahead count here too.
    assert np.diff([*totals, calls.total()]).max() <= (models.parallelism + 1) * models.parallelism + 1
