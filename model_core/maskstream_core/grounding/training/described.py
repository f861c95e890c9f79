"""True and false details of the objects in `described.toml`."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from maskstream_core.engine.grounding.looks import embed_head, look_at
from maskstream_core.engine.tracking.crops import crop
from maskstream_core.geometry import resize
from maskstream_core.grounding.grounder import SCORER_OF
from maskstream_core.grounding.training.cases import Case, Examiner
from maskstream_core.grounding.training.photos import Photo
from maskstream_core.language import details, nouns
from maskstream_core.language.subject import Detail, Subject

_ALIKE = (
    {"hat", "cap", "helmet"},
    {"dress", "skirt"},
    {"suit", "jacket", "coat", "uniform", "vest"},
    {"glasses", "sunglasses"},
    {"jeans", "pants", "overalls"},
)
"""Someone with one of these is not said to lack another."""
_ITEMS = nouns.items("hat, cap, helmet, glasses, sunglasses, beard, scarf, dress, skirt, shorts, suit, apron, jeans")
_CHILD_WEIGHT = 8
"""The stills have this many adults for each child, which must not count as evidence."""
_SMALL_SIDE = 40, 110
"""Each object is also seen with about so many pixels."""


@dataclass(frozen=True)
class Description:
    names: list[str]
    items: dict[str, list[str]]
    """The colours of each thing that it wears or holds. Its own are under no name."""

    @classmethod
    def parse(cls, text: str) -> "Description":
        names, features = map(nouns.items, text.split("|"))
        items = {}
        for feature in features:
            first, _, rest = feature.partition(" ")
            colours = [word for word in first.split("/") if word in nouns.COLOURS]
            items[rest if colours else feature] = colours
        return cls(names, items)


_TABLE = tomllib.loads(Path(__file__).with_name("described.toml").read_text("utf-8"))
DESCRIPTIONS = {int(id): Description.parse(text) for id, text in _TABLE.items()}
_COLOURS_SAID = [colour for own in DESCRIPTIONS.values() for colours in own.items.values() for colour in colours]
"""False colours are drawn from these, so that the scorer learns nothing from how common a colour is."""


def detail_cases(examiner: Examiner, photo: Photo, random: np.random.Generator) -> Iterator[Case]:
    for id, label, box in zip(photo.ids.tolist(), photo.labels.tolist(), photo.boxes, strict=True):
        if id not in DESCRIPTIONS:
            continue
        clear, subject = crop(photo.image, box), Subject(label, label, classes=frozenset([label]))
        shrunk = np.ceil(np.array(clear.shape[:2]) * random.uniform(*_SMALL_SIDE) / max(clear.shape[:2])).astype(int)
        for pixels in (clear, resize(clear[:, ::-1], tuple(shrunk))):
            look = look_at(examiner.appearance, pixels)
            if label == "person":
                look = structs.replace(look, head=embed_head(examiner.appearance, pixels))
            for detail, truth in _statements(DESCRIPTIONS[id], label, random):
                row = examiner.evidence.of_detail(subject, detail, detail.values[0], [look])[0]
                is_of_child = detail.kind == "age" and truth == (detail.values == ("child",))
                yield Case(SCORER_OF[detail.kind], row, truth, _CHILD_WEIGHT if is_of_child else 1)


def _statements(own: Description, label: str, random: np.random.Generator) -> Iterator[tuple[Detail, bool]]:
    def said(words: str, kind: str) -> list[Detail]:
        run = details.of_run(words.split(), label, is_person=label == "person", leads=False, lacked=False)
        return [detail for detail in run if detail.kind == kind]

    for item, colours in own.items.items():
        for colour in [*colours, *random.choice(_COLOURS_SAID, 3 * bool(colours))]:
            for detail in said(f"{colour} {item}", "colour"):
                yield detail, colour in colours
                if item and random.random() < 0.3:
                    yield replace(detail, zone="anywhere"), colour in colours
    for item in _ITEMS if label == "person" else ():
        if item in own.items or not any(item in group and group & own.items.keys() for group in _ALIKE):
            yield from ((detail, item in own.items) for detail in said(item, "item"))

    true = [detail for name in own.names for detail in details.of_name(name, name)]
    yield from ((detail, True) for detail in true if not _is_contested(detail, true))
    for detail in true:
        if detail.kind == "name":
            others = [name for name in nouns.CLASS_NAMES[label] if name in nouns.NARROW and name not in own.names]
            named = [each for name in random.permutation(others)[:3].tolist() for each in details.of_name(name, name)]
            yield from ((each, False) for each in named if each.kind == "name")
        elif not _is_contested(detail, true):
            (opposite,) = (nouns.SEX if detail.kind == "sex" else nouns.AGE).keys() - set(detail.values)
            yield replace(detail, values=(opposite,)), False


def _is_contested(detail: Detail, details: list[Detail]) -> bool:
    """Someone who is both "a girl" and "a woman" is of no certain age."""
    return detail.kind != "name" and any(
        other.kind == detail.kind and other.values != detail.values for other in details
    )
