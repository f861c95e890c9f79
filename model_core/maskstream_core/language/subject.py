"""What a sentence asks for."""

from dataclasses import dataclass
from typing import Literal, get_args

from maskstream_core.language.nouns import SEX

Zone = Literal["whole", "head", "torso", "legs", "anywhere"]
"""Where on an object a detail is to be seen."""
ZONES: tuple[Zone, ...] = get_args(Zone)


@dataclass(frozen=True)
class Detail:
    """One thing that is said of the subject's looks."""

    kind: Literal["name", "sex", "age", "colour", "item", "quality"]
    """An item is worn, and may be seen to be missing. A quality, such as "wooden", only tells rivals apart."""
    words: str
    """As the sentence has it."""
    values: tuple[str, ...]
    """The colours, or one name, group of names or caption."""
    zone: Zone = "whole"
    lacked: bool = False

    @property
    def is_firm(self) -> bool:
        """Whether evidence against it can rule out even the only candidate. People call a young woman a girl."""
        return self.kind != "quality" and not (self.kind == "age" and any(self.words in own for own in SEX.values()))


@dataclass(frozen=True)
class Subject:
    text: str
    """The words that it was read from, those of its whole and its exceptions included."""
    noun: str
    """In the singular."""
    several: bool = False
    classes: frozenset[str] = frozenset()
    """The segmenter's classes that the noun names."""
    owners: frozenset[str] = frozenset()
    """The classes that have such a part."""
    details: tuple[Detail, ...] = ()
    anything: bool = False
    """Whether the noun is one such as "thing", which fits every track."""

    sentence: str = ""
    """Its own words."""
    affirmed: str = ""
    """Those without what it lacks. SigLIP cannot read a negation: to it, "without a hat" asks for a hat."""
    phrase: str = ""
    """The noun with the details that it has."""
    lacked: str = ""
    cues: frozenset[str] = frozenset()
    """What it says of movement, order, place and relation."""
    which: str = ""
    """The words that say so."""
    landmark: str = ""
    """The noun of another thing that it mentions."""
    landmark_classes: frozenset[str] = frozenset()

    whole: tuple["Subject", ...] = ()
    """What it is said to belong to: "the left bottle", in "the cap of the left bottle"."""
    excepted: tuple["Subject", ...] = ()
    part: str = ""
    """For a blur: only this part of it is to be hidden."""

    @property
    def is_bare(self) -> bool:
        """Whether it means all of its kind, its exceptions aside."""
        return self.several and not (self.details or self.cues or self.whole)

    @property
    def is_part(self) -> bool:
        return bool(self.owners) and not self.classes

    @property
    def needs_head(self) -> bool:
        return any(detail.zone == "head" for detail in self.details)

    def with_relatives(self) -> list["Subject"]:
        return [self, *(own for other in (*self.whole, *self.excepted) for own in other.with_relatives())]
