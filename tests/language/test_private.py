"""What each usual wording asks a blur to hide."""

import pytest

from maskstream_core.language.private import as_owners, reworded

FACES = """faces|the face|Faces.|every face|human faces|all visible faces|people's faces|peoples faces|everyone's face|
the faces of all pedestrians|Blur faces|please anonymise all the faces|faces in the crowd|their faces"""
PLATES = """license plates|licence plate|the number-plates|numberplates|the plates|car plates|license plate numbers|
registration numbers|reg plates|vehicle registrations|the cars' plates|plates on cars|hide all vehicle number plates"""
BOTH = "faces and license plates|faces, license plates|faces & number plates|face and plate|plates/faces"


@pytest.fixture
def read(parser):
    return lambda sentence: [own for subject in parser.parse(sentence) for own in as_owners(subject)]


@pytest.mark.parametrize(
    ("wordings", "parts"),
    [
        (FACES, {"face"}),
        (PLATES, {"license plate"}),
        (BOTH, {"face", "license plate"}),
        ("the people|everyone|the crowd|passers-by", {""}),
    ],
)
def test_wordings_that_mean_all(read, wordings, parts):
    for sentence in wordings.split("|"):
        assert {(own.part, own.is_bare) for own in read(sentence)} == {(part, True) for part in parts}, sentence


@pytest.mark.parametrize("sentence", ["the person faces the camera", "hide of the cow", "a plate of food"])
def test_other_uses_of_those_words_stay(sentence):
    assert reworded(sentence) == sentence


@pytest.mark.parametrize("sentence", ["every face except the woman's", "all faces but the woman's face"])
def test_an_excepted_face_is_its_person(read, sentence):
    (subject,) = read(sentence)
    assert (subject.part, subject.is_bare, [own.noun for own in subject.excepted]) == ("face", True, ["woman"])


@pytest.mark.parametrize(
    ("sentence", "noun", "part"),
    [
        ("the man's face", "man", "face"),
        ("the left face", "person", "face"),
        ("the plate of the white car", "car", "license plate"),
        ("the dog's face", "face", ""),
    ],
)
def test_one_part_is_chosen_by_its_owner(read, sentence, noun, part):
    assert [(own.noun, own.part, own.several) for own in read(sentence)] == [(noun, part, False)]
