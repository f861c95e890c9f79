"""From the reader's tags to subjects. Each subject's own words are read again alone, so that no cue strays."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np

from maskstream_core.language import details, nouns, private
from maskstream_core.language.reader import DESCRIBING, Role
from maskstream_core.language.reading import Language, Reading, runs
from maskstream_core.language.subject import Subject
from maskstream_core.language.text import split_words

_ARTICLES = {"the", "a", "an", "this", "that", "his", "her", "another"}
_PLACING = {"in", "on", "at", "to"}
_POSSESSORS = {"her": "the female", "his": "the male"}
_DEEPEST = 3
"""How far subjects may nest, so that no sentence costs more than a few do."""


class Parser:
    def __init__(self, language: Language, labels: Collection[str]) -> None:
        """`labels` are the segmenter's. One that `nouns` lacks is known by its own words."""
        self._language = language
        self._labels = {label: " ".join(split_words(label)) for label in labels}
        self.parse = lru_cache(1024)(lambda sentence: self._parse(private.reworded(sentence)))

    def _parse(self, sentence: str, depth: int = 0) -> tuple[Subject, ...]:
        """One subject, several for "the man and the dog", or none for a sentence with no word in it."""
        if (reading := self._language.read(sentence)) is None:
            return ()
        if depth == _DEEPEST:
            return (self._subject(reading, depth),)
        words, text, spans = reading.words, " ".join(reading.words), reading.spans(Role.SUBJECT)
        first = spans[0].stop if spans else 1

        def parse(part: Sequence[str]) -> tuple[Subject, ...]:
            return self._parse(" ".join(part), depth + 1)

        if (clause := _first_run(reading.marked("except"), first)) and clause.stop < len(words):
            kept = parse(words[: clause.start])
            other = [kept[0].noun if word in ("one", "ones") else word for word in words[clause.stop :]]
            other[-1] = other[-1].removesuffix("'s")
            return tuple(replace(own, text=f"{own.text} of {text}", excepted=parse(other)) for own in kept)
        if (joint := _first_run(reading.marked("both"), first)) and len(spans) > 1 and joint.stop < len(words):
            return (*parse(words[: joint.start]), *parse(words[joint.stop :]))
        subject = self._subject(reading, depth)
        if not subject.classes and spans and (split := _split_whole(reading, spans[0], subject.is_part)):
            return tuple(replace(own, text=text, whole=parse(split[1])) for own in parse(split[0]))
        return (subject,)

    def _subject(self, reading: Reading, depth: int) -> Subject:
        words, roles, cues = reading.words, reading.roles, reading.cues
        span = _subject_span(reading)
        # A "hot dog" is no dog that is hot.
        if span.start and self._is_a_name(_noun_at(words, range(span.start - 1, span.stop))):
            span = range(span.start - 1, span.stop)
        said = _noun_at(words, span) or "thing"
        noun, anything = nouns.singular(said), not span or cues["anything"] > 0.5
        name, classes = nouns.head(noun), self._classes(noun)
        denied = reading.marked("lacks") & (roles != Role.SUBJECT)
        described = (roles == Role.DETAIL) & ~np.isin(range(len(words)), span)

        checks = list(details.of_name(name, noun)) if classes else []
        for lacked in (False, True):
            for run in runs((described | denied & (roles == Role.LANDMARK)) & (denied == lacked)):
                place = {"is_person": classes == {"person"}, "leads": run.start < span.start, "lacked": lacked}
                checks += details.of_run(words[run.start : run.stop], noun, **place)
        landmark = nouns.singular(_noun_at(words, spans[0])) if (spans := reading.spans(Role.LANDMARK)) else ""
        choosing = frozenset(cue for cue, belief in cues.items() if belief > 0.5 and cue not in DESCRIBING)
        phrase = [noun if place == span.start else word for place, word in enumerate(words)]
        return Subject(
            text=" ".join(words),
            noun=noun,
            # A noun by itself, such as "face", is a label for all of its kind.
            several=cues["several"] > 0.5 or (len(span) == len(words) and not depth),
            classes=frozenset(self._labels) if anything else classes,
            owners=frozenset(nouns.classes_having(name)),
            details=tuple(checks),
            anything=anything,
            sentence=" ".join(words),
            affirmed=" ".join(compress(words, ~denied)),
            phrase=" ".join(compress(phrase, described & ~denied | (np.arange(len(words)) == span.start))),
            lacked=" ".join(compress(words, denied & np.isin(roles, [Role.DETAIL, Role.LANDMARK]))),
            cues=choosing,
            which=" ".join(compress(words, np.any([np.zeros(len(words)), *map(reading.marked, choosing)], 0))),
            landmark=landmark,
            landmark_classes=self._classes(landmark) if landmark else frozenset(),
        )

    def _is_a_name(self, words: str) -> bool:
        return nouns.singular(words) in (*nouns.ALL, *self._labels.values())

    def _classes(self, noun: str) -> frozenset[str]:
        name = nouns.head(noun)
        listed = nouns.classes_called(name)
        return frozenset(label for label, own in self._labels.items() if own in listed or own in (noun, name))


def _subject_span(reading: Reading) -> range:
    """Empty for a sentence such as "far right". A lone word is a noun, whatever else it could be."""
    if spans := reading.spans(Role.SUBJECT):
        return spans[0]
    # "Left hand" says where in "the left hand car", and what in "the left hand".
    if reading.words[-1] in nouns.ALL and not _PLACING & set(reading.words):
        return range(len(reading.words) - 1, len(reading.words))
    if max(belief for cue, belief in reading.cues.items() if cue not in DESCRIBING) > 0.5:
        return range(0)
    likeliest = int(reading.tags[:, Role.SUBJECT].argmax())
    return range(likeliest, likeliest + 1)


def _noun_at(words: Sequence[str], span: range) -> str:
    return " ".join(words[span.start : span.stop]).removesuffix("'s")


def _first_run(marks: np.ndarray, start: int) -> range | None:
    return next((run for run in runs(marks) if run.start >= start), None)


def _split_whole(reading: Reading, span: range, is_part: bool) -> tuple[list[str], list[str]] | None:
    """The words for the subject, and those for what it is said to belong to."""
    words = reading.words
    if owner := next((place for place in range(span.start, 0, -1) if words[place - 1].endswith("'s")), 0):
        return words[owner:], [*words[: owner - 1], words[owner - 1].removesuffix("'s")]
    if words[0] in _POSSESSORS and span.start:
        return words[1:], _POSSESSORS[words[0]].split()
    if not (later := [own for own in reading.spans(Role.LANDMARK) if own.start >= span.stop]):
        return None
    # The last article before its noun: in "a helmet on the head of the man", the owner is the man.
    owner_noun = next((own for own in later if not nouns.classes_having(_noun_at(words, own))), later[0])
    articles = [place for place in range(span.stop + 1, owner_noun.start) if words[place] in _ARTICLES]
    if not articles or not (is_part or words[articles[-1] - 1] == "of") or reading.cues["not"] > 0.5:
        return None
    related = reading.marked("with") | reading.marked("above")
    if not related[span.stop : owner_noun.start].any():
        return None
    own_words = next(
        (place for place in range(span.stop, len(words)) if reading.roles[place] != Role.DETAIL), span.stop
    )
    whole = words[articles[-1] :]
    if words[owner_noun.stop - 1].endswith("'s"):
        whole = [*words[articles[-1] : owner_noun.start], _noun_at(words, owner_noun)]
    return words[:own_words], whole
