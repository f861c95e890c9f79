"""Sentences of varied wording, each word tagged with what it is there for."""

import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from maskstream_core.language.nouns import CLASS_NAMES, NARROW, OTHER_NAMES, plural
from maskstream_core.language.reader import CUES, TAGS, Role
from maskstream_core.mtcm.simulation import lexicon
from maskstream_core.mtcm.simulation.lexicon import AFTER, BEFORE, HELD_OUT, RULES
from maskstream_core.mtcm.simulation.truth import EVENTS, MOVEMENTS, NEGATABLE, PLACES, RELATIONS, SCALES

_COMMON = ("car", "dog", "bicycle", "horse", "bird", "cat", "motorcycle", "truck", "boat", "cow")
_HOW_OFTEN = {"leftward": 3, "rightward": 3, "still": 3, "enters": 3, "leaves": 3, "active": 4, "left": 3, "right": 3}
_HOW_OFTEN |= {"with": 6, "above": 3, "follows": 2, "beside": 2, "resting": 2}


class Word(NamedTuple):
    text: str
    role: Role = Role.OTHER
    cues: tuple[str, ...] = ()


Sentence = list[Word]


def tags_of(sentence: Sentence) -> np.ndarray:
    """(L, TAGS): what a perfect reader would say."""
    tags = np.zeros((len(sentence), TAGS), np.float32)
    for row, word in zip(tags, sentence, strict=True):
        row[[word.role, *(len(Role) + CUES.index(cue) for cue in word.cues)]] = 1
    return tags


def _tagged(text: str, role: Role = Role.OTHER, cues: Iterable[str] = ()) -> Sentence:
    return [Word(word, role, tuple(cues)) for word in text.split()]


class Writer:
    """With `held_out`, it uses the wordings that are kept out of training, for every cue that has some."""

    def __init__(self, seed: int, held_out: bool = False) -> None:
        self.random = random.Random(seed)
        self.before, self.after = ({}, AFTER | HELD_OUT) if held_out else (BEFORE, AFTER)

    def sentence(self) -> Sentence:
        cues = self._cues()
        several = self._chance(0.42 if cues & {*MOVEMENTS, *EVENTS} else 0.15 if cues else 0.3) and not cues & {
            "first",
            "last",
        }
        several = several or "except" in cues
        before, after = self._conditions(cues, several)
        for rule, chance in (("{unseen}", 0.12 if cues else 0.45), ("{place}", 0.1 if cues else 0.3)):
            if self._chance(chance):
                after.insert(self.random.randint(0, len(after)), self._clause(rule, several))
        details = self._chance(0.25) + self._chance(0.05)
        for _ in range(details):
            self._add_detail(after, several)
        if "not" not in cues and self._chance(0.1 if details or not cues else 0.03):
            place = self.random.randint(0, len(after))
            after.insert(place, self._lack(several, follows=place > 0))
        words = self._subject(before, several, plain=not cues, bare=not cues and not details)
        for number, clause in enumerate(after):
            joins = number and clause[0].text.endswith("ing") and self._chance(0.3)
            words += _tagged(self._expand("(and/and/while)") if joins else "") + clause
        if self._chance(0.12):
            words = _tagged(self._expand("{courtesy}"), Role.COURTESY) + words
        if self._chance(0.03):
            words += _tagged(self._expand("{thanks}"), Role.COURTESY)
        return self._with_an(self._terse(words) if self._chance(0.1) else words)

    def about(self, noun: str, detail: str, lone: bool) -> str:
        """A sentence about things of a kind, by their own movement or place. In a `lone` picture nothing moves."""
        allowed = {*PLACES, "large", "small", "second"} | (set() if lone else {*MOVEMENTS, *EVENTS, *SCALES})
        while not (cues := self._cues()) <= allowed:
            pass
        several = (
            bool(cues) and self._chance(0.4 if cues & {*MOVEMENTS, *EVENTS} else 0.1) and not cues & {"first", "last"}
        )
        before, after = self._conditions(cues, several)
        words = [*_tagged("the"), *before, *_tagged(detail.format(plural(noun) if several else noun))]
        return " ".join(word.text for word in self._with_an(sum(after, words)))

    def _terse(self, words: Sentence) -> Sentence:
        """As people type in haste: "guy on left", "man black shirt"."""
        dropped = {"the", "a", "is", "are"} | ({"in", "with", "wearing"} if self._chance(0.4) else set())
        return [word for word in words if word.text not in dropped or (word.cues and word.text not in ("the", "a"))]

    def _cues(self) -> set[str]:
        groups = [(), (MOVEMENTS + EVENTS,), (PLACES + SCALES,), ((*RELATIONS, "except"),)]
        groups += [(MOVEMENTS, PLACES), (RELATIONS, PLACES), (RELATIONS, MOVEMENTS), (EVENTS, ("first", "last"))]
        groups += [(("left", "right"), ("top", "bottom", "second")), (("leftward", "rightward"), EVENTS)]
        groups += [(("large", "small"), PLACES + RELATIONS + ("active", "resting"))]
        chosen = self.random.choices(groups, [20, 28, 17, 16, 4, 4, 3, 5, 2, 1, 2])[0]
        cues = {self.random.choices(group, [_HOW_OFTEN.get(cue, 1) for cue in group])[0] for group in chosen}
        if len(cues) == 1 and cues <= set(NEGATABLE) and self._chance(0.35 if "moves" in cues else 0.1):
            cues.add("not")
        return cues

    def _conditions(self, cues: set[str], several: bool) -> tuple[Sentence, list[Sentence]]:
        """The words for the cues: those that go before the noun, and the clauses after it."""
        order, event = cues & {"first", "last"}, cues & set(EVENTS)
        if order and event:
            (rank,), (happening,) = order, event
            wording = self.random.choice([choice for choice in self.after[happening] if choice[0] in "~{("])
            wording = wording.replace("{later}", "")
            if self._chance(0.6):
                clause = self._clause(wording, False, cues=event, lead=("to", "base") if self._chance(0.6) else None)
                return _tagged(self._expand(f"{{{rank}_of_all}}"), cues=order), [clause]
            when = _tagged(self._expand(f"{{{rank}_in_time}}"), cues=order)
            return [], [self._clause(wording, False, cues=event) + when]
        if sides := cues & {"left", "right"}:
            (side,) = sides
            if "second" in cues:
                return _tagged("second", cues=["second"]), [_tagged(self._expand(f"from (the/) {side}"), cues=sides)]
            if heights := cues & {"top", "bottom"}:
                height = self._expand("(top/upper)" if "top" in cues else "(bottom/lower)")
                corner = _tagged(height, cues=heights) + _tagged(side, cues=sides)
                if self._chance(0.3):
                    return corner, []
                return [], [_tagged(self._expand("(in/at/on) the")) + corner + _tagged(self._expand("(corner/)"))]
        before, after = [], []
        for cue in self.random.sample(sorted(cues - {"not"}), len(cues - {"not"})):
            adjective = 0.8 if cue in ("large", "small") else 0.35 if cue in PLACES + SCALES else 0.12
            if cue in self.before and "not" not in cues and self._chance(adjective):
                before += _tagged(self._expand(self.random.choice(self.before[cue])), cues=[cue])
            else:
                after.append(self._clause(self.random.choice(self.after[cue]), several, cues={cue} | cues & {"not"}))
        return before, after

    def _add_detail(self, clauses: list[Sentence], several: bool) -> None:
        """After another person, clothes are that person's. After a thing, only clothes are still the subject's."""
        place = self.random.randint(0, len(clauses)) if self._chance(0.6) else 0
        landmarks = [word.text for clause in clauses[:place] for word in clause if word.role == Role.LANDMARK]
        if landmarks and landmarks[-1] in lexicon.PEOPLE:
            place, landmarks = 0, []
        clauses.insert(place, self._clause("{dress}" if landmarks else "{detail}", several, Role.DETAIL))

    def _lack(self, several: bool, follows: bool) -> Sentence:
        """A clause that says what the subject has not."""
        form = self.random.random()
        if form < 0.35:
            return self._clause("{denied}", several, Role.DETAIL, ["lacks"])
        thing = self._expand(self._noun() if self._chance(0.3) else "{lacked}")
        if form < 0.7:
            opening = "(without/without/without/without/without/lacking/missing/minus)"
            thing = self._expand("(a/a/a/a/the/any/his//)") + " " + thing
        else:
            opening = "(with no/with no/with no/wearing no/that has no/who has no/having no/carrying no)"
        if follows and self._chance(0.3):
            opening = self.random.choice(["(but/and) " + opening, "(but/and) no" if form >= 0.7 else opening])
        ending = _tagged(self._expand("(on/on his head/on its back)") if self._chance(0.06) else "", cues=["lacks"])
        return _tagged(self._expand(opening), cues=["lacks"]) + _tagged(thing, Role.DETAIL, ["lacks"]) + ending

    def _clause(
        self,
        wording: str,
        several: bool,
        role: Role = Role.OTHER,
        cues: Iterable[str] = (),
        lead: tuple[str, str] | None = None,
    ) -> Sentence:
        text, cues = self._expand(wording), sorted(cues)
        denial = [cue for cue in cues if cue in ("not", "lacks")]
        opening, form = lead or self._lead(text, several, bool(denial))
        text = re.sub(r"~(\w+)", lambda verb: lexicon.conjugated(verb[1], form), text)
        words = _tagged(self._expand(opening), cues=denial)
        for word in text.split():
            words += self._landmark(word[1:]) if word[0] == "@" else [Word(word, role, tuple(cues))]
        # One who is "not riding a bicycle" should not look as if with one.
        lacks = ("lacks",) if "not" in cues and "@" in text else ()
        return [word._replace(cues=word.cues + lacks) for word in words]

    def _lead(self, text: str, several: bool, negated: bool) -> tuple[str, str]:
        """The words that tie a clause to its noun, and the form that its verbs then take."""
        be, do, present = ("are", "do", "base") if several else ("is", "does", "s")
        who = "(that/that/who/who/which)"
        if text.startswith(("that ", "which ", "who ", "whose ", "@", "of ")):
            return "not" if negated else "", "ing"
        if negated:
            leads = [(f"(not/not/{who} {be} not/{who} {be}n't)", "ing")]
            finite = [(f"{who} ({do} not/{do}n't/did not/didn't)", "base"), (f"{who} never", present)]
        else:
            leads = [("", "ing")] * (6 if "~" in text else 14) + [(f"({who} {be}/{who} {be}/{be}/{who} was)", "ing")]
            finite = [(who, present), (f"({who}/)", present), (who, "past")]
        return self.random.choice(leads + finite * text.startswith("~"))

    def _subject(self, before: Sentence, several: bool, plain: bool, bare: bool) -> Sentence:
        """A `plain` sentence has no cues. A `bare` one has no details after the noun either, so it needs a noun."""
        number = ["several"] if several else []
        if not bare and not before and self._chance(0.04 if plain else 0.1):
            anybody = (
                "(everyone/everybody/anyone/anybody/whoever is/those/who is/who are)"
                if several
                else "(someone/somebody/someone/somebody/who is)"
            )
            anything = "(everything/anything/whatever is/all)" if several else "(something/what is)"
            pronouns, cues = (anybody, number) if self._chance(0.55) else (anything, [*number, "anything"])
            pronoun, _, verb = self._expand(pronouns).partition(" ")
            return _tagged(pronoun, Role.SUBJECT, cues) + _tagged(verb)
        noun, cues = self._noun(), number
        if not bare and self._chance(0.07):
            noun, cues = self._expand("(object/object/thing/one/one/item)"), [*number, "anything"]
        elif noun in NARROW:
            cues = [*number, "narrow"]
        elif not several and self._chance(0.02):
            noun = self._expand("{likeness} of a ") + " " + noun
        qualities = self._qualities(0.45 if plain else 0.2)
        if several and self._chance(0.12):
            return _tagged(self._expand("(every/each/any)")) + before + qualities + _tagged(noun, Role.SUBJECT, cues)
        head = _tagged(plural(noun) if several else noun, Role.SUBJECT, cues)
        many = (
            "(the/the/the/the/////all/all the/all of the/two/the two/three/both/some/several/a {group} of/a {group} of)"
        )
        one = (
            "(the/the/the/the/the/the/a/a/a/a/a///this/that/the/the/the/a/a///whichever)"
            if self._chance(0.98)
            else "a (slice/piece/kind) of"
        )
        article = _tagged(self._expand(many if several else one))
        if before and not several and self._chance(0.08):
            group = _tagged(self._expand("of (the/the two/the three/all the)")) + qualities
            return _tagged("the") + before + group + _tagged(plural(noun), Role.SUBJECT, cues)
        if self._chance(0.12 + 0.15 * several if plain else 0.02):
            return self._part(before + qualities, several)
        if plain and self._chance(0.3 if several else 0.06):
            both = ("both", "several")
            other = _tagged(self._expand("(the/all//)" if several else "(the/a/his/)")) + self._qualities(0.2)
            other += _tagged(plural(self._noun()) if several else self._noun(), Role.SUBJECT, ["several"])
            return article + qualities + head + _tagged("and", cues=both) + other
        return article + before + qualities + head

    def _part(self, qualities: Sentence, several: bool) -> Sentence:
        """Something with its owner: "the man's hat", "her shoes", "the cap of the bottle", "the bottle cap"."""
        noun = self.random.choice(lexicon.PART_NAMES) if self._chance(0.7) else self._noun()
        form = self.random.random()
        if form > 0.7 and self._chance(0.3):
            noun = self._expand("{region}")
        elif self._chance(0.2):
            noun, side = self._expand("{paired}"), self.random.choice(["left", "right"])
            qualities = _tagged(side, cues=[side])
        head = _tagged(plural(noun) if several else noun, Role.SUBJECT, ["several"] * several)
        if form < 0.25:
            return self._landmark("'s") + qualities + head
        if form < 0.33:
            owner = _tagged("the") + _tagged(self._noun(), Role.LANDMARK)
            return (
                owner + _tagged(self._expand("(in {worn}/in {colour}/on the left/on the right/in the middle)'s")) + head
            )
        if form < 0.55:
            return _tagged(self._expand("(his/her/her/its/their/the/the/a/)")) + qualities + head
        words = _tagged(self._expand("(the/the/a/)" if not several else "(the/)")) + qualities
        if form < 0.67:
            return words + _tagged(self._noun(), Role.SUBJECT, ["several"] * several) + head
        return words + head + _tagged("of", cues=["with"]) + self._landmark("")

    def _landmark(self, ending: str) -> Sentence:
        """What is said of the other thing, as in "next to the largest fish", is neither a cue nor a detail."""
        noun, several = self._noun(), not ending and self._chance(0.1)
        article = "(the/two/some/three//)" if several else "(a/a/a/a/the/the/the/the/his/her/another/the other/)"
        if self._chance(0.12):
            article = "the " + self.random.choice(BEFORE[self.random.choice([*PLACES, *SCALES, "still", "active"])])
        words = _tagged(self._expand(article + " {quality}" * self._chance(0.25)))
        if ending and self._chance(0.15):
            noun = self._expand("(people/children/men/women/everyone/everybody/someone/anyone)")
            words = words if noun.endswith("n") and self._chance(0.5) else []
        words += _tagged(plural(noun) if several else noun + ending, Role.LANDMARK)
        own, chance = ("{dress}", 0.2) if noun in lexicon.PEOPLE else ("with {feature}", 0.06)
        return words + (self._clause(own, several, lead=("", "ing")) if not ending and self._chance(chance) else [])

    def _noun(self) -> str:
        pools: list[Sequence[str]] = [
            ["person", "person", "person", "man", "man", "woman", "boy", "girl", "pedestrian"],
            CLASS_NAMES["person"],
            CLASS_NAMES[self.random.choice(_COMMON)][:2],
            self.random.choice(list(CLASS_NAMES.values())),
            self.random.choice(list(OTHER_NAMES.values())),
            lexicon.RARE_NAMES,
            lexicon.PART_NAMES,
        ]
        return self.random.choice(self.random.choices(pools, [22, 11, 12, 16, 16, 14, 9])[0])

    def _qualities(self, chance: float) -> Sentence:
        count = self._chance(chance) + self._chance(chance / 5)
        return _tagged(self._expand("{quality} " * count), Role.DETAIL)

    def _expand(self, wording: str) -> str:
        while True:
            expanded = re.sub(r"\(([^()]*)\)", lambda choices: self.random.choice(choices[1].split("/")), wording)
            expanded = re.sub(r"{(\w+)}", lambda rule: self.random.choice(RULES[rule[1]]), expanded)
            if expanded == wording:
                return wording.strip()
            wording = expanded

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    @staticmethod
    def _with_an(words: Sentence) -> Sentence:
        following = [word.text for word in words[1:]] + ["."]
        return [
            word._replace(text="an") if word.text == "a" and after[0] in "aeio" else word
            for word, after in zip(words, following, strict=True)
        ]
