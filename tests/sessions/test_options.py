"""Options, settings, errors and the forms of a mask."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco
from pydantic import ValidationError

from maskstream import records
from maskstream.errors import InputError, MaskstreamError, UnknownLabelError, error_from, error_types
from maskstream.options import SessionOptions, match_labels, parse
from maskstream.settings import Settings
from maskstream.worker.polygons import to_polygons

LABELS = ["person", "traffic light", "hot dog", "dog"]


def test_labels_match_whatever_their_case_or_spacing():
    options = SessionOptions(labels=["Traffic_Light, DOG ,", "hotdog", "traffic\u00a0 light", ""])
    assert match_labels(options.labels, LABELS) == {"traffic light", "dog", "hot dog"}


@pytest.mark.parametrize(
    ("typed", "meant"), [("persons", "person"), ("trafic light", "traffic light"), ("dogs", "dog")]
)
def test_a_near_miss_suggests_the_label(typed, meant):
    with pytest.raises(UnknownLabelError, match=f"Did you mean '{meant}'"):
        match_labels([typed], LABELS)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"expressions": [" \n"]}, "expressions.0: a sentence must not be empty"),
        ({"expressions": [""]}, "expressions.0: a sentence must not be empty"),
        ({"expressions": ["\ud800"]}, "expressions.0"),
        ({"labels": ["\ud800"]}, "labels.0"),
        ({"name": "\ud800"}, "name"),
        ({"start": 2, "end": 1}, "end must come after start"),
        ({"fps": float("inf")}, "fps"),
        ({"expression": "a typo"}, "expression"),
        ({"prompts": [{"box": [5, 5, 1, 9]}]}, "x0 < x1"),
        ({"prompts": [{"points": [{"x": 1, "y": 1, "inside": False}]}]}, "a box or a point on the object"),
    ],
)
def test_a_wrong_option_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        parse(SessionOptions, **fields)


def test_keys_are_split_and_secrets_do_not_print(monkeypatch):
    monkeypatch.setenv("MASKSTREAM_API_KEYS", " one, two ,\n")
    settings = Settings(redis_url="redis://:three@host")
    assert [key.get_secret_value() for key in settings.api_keys] == ["one", "two"]
    assert not any(secret in repr(settings) for secret in ("'one", "'two", "three"))
    monkeypatch.setenv("MASKSTREAM_API_KEYS", " , ")
    with pytest.raises(ValidationError, match="holds no key"):
        Settings()


def test_every_setting_is_described():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_every_error_is_rebuilt_from_its_code():
    for kind in error_types():
        error = error_from(kind.code, "why", next_index=3)
        assert (type(error), str(error), error.details) == (kind, "why", {"next_index": 3})
    unknown = error_from("from_a_later_release", "why")
    assert (type(unknown), unknown.code) == (MaskstreamError, "from_a_later_release")


def test_every_record_has_an_example_that_is_valid():
    for schema in records.RECORD.json_schema()["$defs"].values():
        if "type" in schema["properties"]:
            assert type(records.RECORD.validate_python(schema["examples"][0])).__name__ == schema["title"]


@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 17)), fill=st.nothing()).filter(np.any))
def test_rle_and_polygons_give_back_the_mask_holes_and_all(mask):
    rle = records.Rle(size=mask.shape, counts=coco.encode(np.asfortranarray(mask, np.uint8))["counts"])
    polygons = to_polygons(rle)
    assert np.array_equal(rle.decode(), mask)
    assert np.array_equal(polygons.decode(), mask)
