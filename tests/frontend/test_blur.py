"""Blurs over HTTP: at once, and later from a session that was not made for one."""

import io

import av
import numpy as np
import pytest

from tests.frontend.calls import frames, open_session, records, segment
from tests.video.kinds import encode

RED, BLUE, DOUBTFUL = np.s_[20:60, 20:50], np.s_[20:60, 110:140], np.s_[90:114, 70:84]


def source():
    """Each shape has a fine pattern inside its rim. The toy detector is unsure of a dull red."""
    image = np.full((120, 160, 3), 140, np.uint8)
    for place, colour in (RED, (255, 0, 0)), (BLUE, (0, 0, 255)), (DOUBTFUL, (190, 0, 0)):
        image[place] = colour
        image[place][3:-3:4, 3:-3] = 0
    return encode([image] * 6)


def sharp(response):
    assert response.status_code == 200, response.text
    with av.open(io.BytesIO(response.content)) as movie:
        pictures = np.array([own.to_ndarray(format="rgb24") for own in movie.decode(video=0)], float)
    detail = np.abs(np.diff(pictures, axis=1)).max((0, 3))
    return [bool(detail[place].mean() > 10) for place in (RED, BLUE, DOUBTFUL)]


def finished(http, **options):
    session = open_session(http, **options)
    http.put(f"{session}/video", content=source())
    return session, frames(records(http.get(f"{session}/results")))[-1]["objects"]


def test_a_later_blur_hides_as_much_as_one_asked_for_at_once_and_lists_its_weak_stretches(http):
    session, objects = finished(http, labels=["person"], profile="fast")
    assert len(objects) == 1
    for response in http.get(f"{session}/results?format=blur"), segment(http, source(), format="blur", labels="person"):
        assert sharp(response) == [False, True, False]
        assert response.headers["maskstream-weak-evidence"] == "0.0-0.2"


def test_a_sure_blur_lists_no_weak_stretch(http):
    assert "maskstream-weak-evidence" not in segment(http, source(), format="blur", labels="dog").headers


@pytest.mark.parametrize("options", [{}, {"labels": ["person", "dog"]}])
def test_an_id_that_is_left_out_stays_clear_and_what_the_caller_never_saw_does_not(http, options):
    session, objects = finished(http, **options)
    ids = {own["label"]: own["id"] for own in objects}
    assert sharp(http.get(f"{session}/results?format=blur&ids={ids['person']}")) == [False, True, False]
    assert sharp(http.get(f"{session}/results?format=blur&ids={ids['dog']}")) == [True, False, True]


def test_in_a_session_for_a_blur_the_ids_are_taken_as_they_are(http):
    session, objects = finished(http, labels=["person"], redact=True)
    (sure,) = (own["id"] for own in objects if own["score"] > 0.5)
    assert sharp(http.get(f"{session}/results?format=blur&ids={sure}")) == [False, True, True]


@pytest.mark.parametrize("label", ["face", "Faces", "number_plates", "licence plate"])
def test_a_clip_with_nothing_to_hide_is_refused(http, label):
    response = segment(http, encode([np.full((120, 160, 3), 140, np.uint8)] * 2), format="blur", labels=label)
    assert (response.status_code, response.json()["code"]) == (422, "export_failed")
    assert f"No {'face' if 'ace' in label else 'license plate'} was found" in response.json()["detail"]
