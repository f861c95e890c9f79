from pathlib import Path

import numpy as np
import pytest

from maskstream_core.language.reading import Language
from maskstream_core.mtcm.simulation.lexicon import AFTER, HELD_OUT
from maskstream_core.mtcm.simulation.sentences import Writer
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import SHIPPED


@pytest.fixture
def read(selector):
    return selector.matcher.language.read


def test_the_parts_of_a_sentence(read):
    reading = read("Please find the man in a red shirt riding a horse.")
    assert (reading.subjects, reading.phrase, reading.landmark) == (("man",), "man in a red shirt", "horse")
    assert read("the woman's umbrella").subjects == ("umbrella",)
    assert read("the girl and the dog").subjects == ("girl", "dog")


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
    assert reading.sentence == affirmed
    assert reading.lacked.endswith(lacked)
    assert lacked not in reading.phrase


def test_what_is_said_of_the_other_thing_is_no_cue(read):
    cues = read("a duck in the center next to the largest swan").cues
    assert cues["centre"] > 0.5 > cues["large"]


def test_the_subject_of_natural_sentences(read):
    lines = Path(__file__).with_name("natural_sentences.txt").read_text().splitlines()[1:]
    rows = [[field.split() for field in line.split("|")] for line in lines]
    readings = [read(" ".join(sentence)) for sentence, _, _ in rows]
    subjects = [reading.subjects[0].split()[-1] == row[1][-1] for reading, row in zip(readings, rows, strict=True)]
    cues = [reading.cues[cue] > 0.5 for reading, row in zip(readings, rows, strict=True) for cue in row[2]]
    assert np.mean(subjects) > 0.95
    assert np.mean(cues) > 0.85


def test_wordings_kept_out_of_training_are_mostly_understood(read):
    assert not any(set(wordings) & set(AFTER[cue]) for cue, wordings in HELD_OUT.items())
    writer, understood = Writer(1, held_out=True), []
    while len(understood) < 150:
        sentence = writer.sentence()
        if cues := {cue for word in sentence for cue in word.cues} & HELD_OUT.keys():
            reading = read(" ".join(word.text for word in sentence))
            understood += [reading.cues[cue] > 0.5 for cue in cues]
    assert np.mean(understood) > 0.65


def test_another_text_model_is_refused_by_name(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(ModelUnavailableError, match="MASKSTREAM_TEXT_MODEL"):
        Language(tmp_path, SHIPPED)
