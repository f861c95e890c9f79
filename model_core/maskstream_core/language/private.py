"""Faces and number plates, the parts that people ask to have hidden, and the many ways in which they ask."""

import re
from dataclasses import replace

from maskstream_core.language import nouns
from maskstream_core.language.subject import Subject

FACE, HEAD, PLATE = "face", "head", "license plate"
OWNERS = {
    FACE: frozenset({"person"}),
    HEAD: frozenset({"person"}),
    PLATE: frozenset({"car", "truck", "bus", "motorcycle"}),
}
LABELS = (FACE, PLATE)
"""Those that can be asked for as a class."""

_ISSUED = "licen[cs]e|number|registration|reg|vehicle|cars?|truck|motorcycle"
_REWORDINGS = (
    (r"^\s*(please\s+)?(blur|hide|anonymi[sz]e|redact|pixelate|censor|obscure)(\s+out)?\s+(?=\w)(?!of\b)", ""),
    (r"\s&\s", " and "),
    (rf"\b(?:(?:{_ISSUED})[\s-]*)+plate(?:\s+number)?(s?)\b", rf"{PLATE}\1"),
    (r"\b(?:(?:vehicle|car)\s+registration(?:\s+number)?|registration\s+number|licen[cs]e\s+tag)(s?)\b", rf"{PLATE}\1"),
    (r"\b(?:human|peoples|persons)\s+(faces?)\b", r"\1"),
    (r"\b(\w+s)['\u2019](?=\s)", r"\1's"),
    (r"\b(faces?|plates?)\s*[,/+]\s*(?=(license\s+)?plate|face)", r"\1 and "),
)
_PEOPLE = {"crowd", "audience", "passer", "passerby"}
_BELONGING = {"with", "above"}
"""In "plates on cars", these cues say whose they are, not which."""


def reworded(sentence: str) -> str:
    """Without an order such as "blur", and with one name for number plates."""
    for pattern, plain in _REWORDINGS:
        sentence = re.sub(pattern, plain, sentence, flags=re.IGNORECASE)
    return sentence


def part_called(noun: str) -> str | None:
    return name if (name := nouns.head(noun)) in OWNERS else None


def label_called(words: str) -> str | None:
    """Which of `LABELS` they name: "faces", "number_plate"."""
    label = reworded(words[:100].replace("_", " ")).lower().removesuffix("s")
    return label if label in LABELS else None


def of_label(label: str) -> Subject:
    """All of a class, or all of one of `LABELS`."""
    kind = {"owners": OWNERS[label]} if label in LABELS else {"classes": frozenset({label})}
    return Subject(f"every {label}", label, True, sentence=label, affirmed=label, phrase=label, **kind)  # type: ignore[arg-type]


def as_owners(subject: Subject) -> tuple[Subject, ...]:
    """For a blur, a face is chosen by choosing its person: "the left face" is that of the person on the left."""
    excepted = tuple(own for other in subject.excepted for own in as_owners(other))
    if subject.noun in _PEOPLE:
        return (replace(of_label("person"), text=subject.text, excepted=excepted),)
    # Nobody hides a dinner plate.
    part = PLATE if nouns.head(subject.noun) == "plate" else part_called(subject.noun)
    if not part or any(own.classes and not own.classes & OWNERS[part] for own in subject.whole):
        # The detector calls many a car a truck.
        classes = subject.classes | {"truck"} if subject.several and "car" in subject.classes else subject.classes
        return (replace(subject, classes=classes, excepted=excepted),)
    if wholes := [own for own in subject.whole if own.classes]:
        return tuple(replace(own, part=part, excepted=(*own.excepted, *excepted)) for own in wholes)
    is_theirs = not subject.landmark_classes or subject.landmark_classes & OWNERS[part]
    cues = subject.cues - _BELONGING if is_theirs else subject.cues
    details = () if subject.several else subject.details
    several = subject.several or not (cues or details)
    noun = "vehicle" if part == PLATE else "person"
    owner = replace(subject, noun=noun, phrase=noun, classes=OWNERS[part], owners=frozenset(), whole=(), part=part)
    return (replace(owner, several=several, cues=cues, details=details, excepted=excepted),)
