from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream_core.language import nouns
from maskstream_core.language.parsing import Parser
from maskstream_core.language.reading import Language
from maskstream_core.mtcm.simulation.lexicon import AFTER, HELD_OUT
from maskstream_core.mtcm.simulation.sentences import Writer
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import SHIPPED


@pytest.fixture
def read(parser):
    return lambda sentence: parser.parse(sentence)[0]


def test_the_parts_of_a_sentence(read):
    subject = read("Please find the man in a red shirt riding a horse.")
    assert (subject.noun, subject.phrase, subject.landmark) == ("man", "man in a red shirt", "horse")
    assert (subject.classes, subject.landmark_classes, subject.several) == ({"person"}, {"horse"}, False)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("the girl and the dog", [("girl", False), ("dog", False)]),
        ("faces and license plates", [("face", True), ("license plate", True)]),
        ("face", [("face", True)]),
        ("the left hand", [("hand", False)]),
        ("at the top", [("thing", False)]),
        ("the wine glasses", [("wine glass", True)]),
        ("a black and white cat", [("cat", False)]),
        ("?!", []),
    ],
)
def test_subjects_and_their_number(parser, sentence, expected):
    assert [(own.noun, own.several) for own in parser.parse(sentence)] == expected


@pytest.mark.parametrize(
    ("sentence", "noun", "whole", "cues"),
    [
        ("her shoes", "shoe", "female", set()),
        ("the boy's t-shirt", "t shirt", "boy", set()),
        ("people's faces", "face", "person", set()),
        ("the man s hand", "hand", "man", set()),
        ("the lid of the left jar", "lid", "jar", {"left"}),
        ("the wheels of the truck on the right", "wheel", "truck", {"right"}),
        ("a black helmet worn by a man", "helmet", "man", set()),
    ],
)
def test_a_part_knows_its_whole_and_leaves_it_its_cues(read, sentence, noun, whole, cues):
    part = read(sentence)
    assert (part.noun, part.is_part, part.cues) == (noun, True, set())
    assert [(own.noun, own.cues) for own in part.whole] == [(whole, cues)]


@pytest.mark.parametrize("sentence", ["a cup of coffee", "a group of people", "the woman's umbrella"])
def test_what_has_a_class_is_no_part(read, sentence):
    assert read(sentence).classes
    assert not read(sentence).whole


@pytest.mark.parametrize(
    ("sentence", "noun", "excepted"),
    [
        ("everyone except the woman in red", "everyone", "the woman in red"),
        ("all cars but the red one", "car", "the red car"),
        ("every face except the woman's", "face", "the woman"),
    ],
)
def test_an_exception_is_a_sentence_of_its_own(read, sentence, noun, excepted):
    subject = read(sentence)
    assert (subject.noun, subject.several, subject.details) == (noun, True, ())
    assert [own.text for own in subject.excepted] == [excepted]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("the red car", [("colour", ("red",), "whole", False)]),
        ("the car that is not red", [("colour", ("red",), "whole", True)]),
        ("the bottle with a green cap", [("colour", ("green",), "anywhere", False)]),
        ("the person without glasses", [("item", ("person wearing glasses",), "head", True)]),
        (
            "a person in a black and white shirt and blue pants",
            [
                ("colour", ("black", "white"), "torso", False),
                ("colour", ("blue",), "legs", False),
                ("item", ("person wearing pants",), "legs", False),
            ],
        ),
        ("the lady", [("sex", ("female",), "whole", False)]),
        ("the penguin", [("name", ("penguin",), "whole", False)]),
        ("the black person", []),
        ("the wooden chair", []),
    ],
)
def test_the_details_that_can_rule_something_out(read, sentence, expected):
    assert [(own.kind, own.values, own.zone, own.lacked) for own in read(sentence).details if own.is_firm] == expected


def test_a_segmenter_s_own_classes_are_known_by_their_names(language):
    parser = Parser(language, ["giant_panda", "person"])
    assert parser.parse("the giant pandas")[0].classes == {"giant_panda"}
    assert not parser.parse("the dog")[0].classes


def test_every_listed_name_survives_its_plural():
    changed = {name for name in nouns.ALL if nouns.singular(nouns.plural(name)) != name}
    assert changed == {"glass", "pant"}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "the",
                "of",
                "and",
                "except",
                "man's",
                "her",
                "face",
                "not",
                "red",
                "with",
                "one",
                "s",
                "hat",
                "light",
                "'s",
                "in",
                "猫",
            ]
        ),
        max_size=14,
    )
)
def test_any_words_give_subjects_that_the_selector_can_read(parser, language, words):
    subjects = [own for subject in parser.parse(" ".join(words)) for own in subject.with_relatives()]
    assert bool(subjects) == bool(words)
    assert all(own.noun and language.read(own.sentence) for own in subjects)


@pytest.mark.parametrize(
    ("sentence", "phrase"),
    [
        ("a man driving a car in a white helmet", "man in a white helmet"),
        ("a tall man on the right in a black jacket", "man in a black jacket"),
        ("the woman with glasses walking behind the man", "woman with glasses"),
        ("the dog beside the man in a red shirt", "dog"),
        ("a statue of a horse", "statue of a horse"),
    ],
)
def test_details_go_to_their_owner(read, sentence, phrase):
    assert read(sentence).phrase == phrase


@pytest.mark.parametrize(
    ("sentence", "affirmed", "lacked"),
    [
        ("a man in a green shirt on a bench without a hat", "a man in a green shirt on a bench", "hat"),
        ("the hiker with no backpack", "the hiker", "backpack"),
        ("a woman not wearing glasses on the left", "a woman on the left", "glasses"),
        ("the player who isn't in red", "the player", "red"),
        ("the boy who is not riding a bicycle", "the boy", "bicycle"),
    ],
)
def test_what_the_subject_lacks_is_kept_from_siglip(read, sentence, affirmed, lacked):
    reading = read(sentence)
    assert reading.affirmed == affirmed
    assert reading.lacked.endswith(lacked)
    assert lacked not in reading.phrase


def test_what_is_said_of_the_other_thing_is_no_cue(read):
    cues = read("a duck in the center next to the largest swan").cues
    assert "centre" in cues
    assert "large" not in cues


def test_the_subject_of_natural_sentences(read, language):
    lines = Path(__file__).with_name("natural_sentences.txt").read_text().splitlines()[1:]
    rows = [[field.strip() for field in line.split("|")] for line in lines]
    subjects = [read(row[0]).noun.split()[-1] == nouns.singular(row[1]).split()[-1] for row in rows]
    cues = [language.read(row[0]).cues[cue] > 0.5 for row in rows for cue in row[2].split()]
    assert np.mean(subjects) > 0.95
    assert np.mean(cues) > 0.85


def test_wordings_kept_out_of_training_are_mostly_understood(language):
    assert not any(set(wordings) & set(AFTER[cue]) for cue, wordings in HELD_OUT.items())
    writer, understood = Writer(1, held_out=True), []
    while len(understood) < 150:
        sentence = writer.sentence()
        if cues := {cue for word in sentence for cue in word.cues} & HELD_OUT.keys():
            reading = language.read(" ".join(word.text for word in sentence))
            understood += [reading.cues[cue] > 0.5 for cue in cues]
    assert np.mean(understood) > 0.65


def test_another_text_model_is_refused_by_name(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(ModelUnavailableError, match="MASKSTREAM_TEXT_MODEL"):
        Language(tmp_path, SHIPPED)
