"""The wordings that sentences are made of, and their inflection."""

import re
import tomllib
from pathlib import Path

from timm.data import ImageNetInfo

from maskstream_core.language.nouns import CLASS_NAMES, OTHER_NAMES, PARTS, basic_colours, items, with_s
from maskstream_core.language.text import split_words

_WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text("utf-8"))

PEOPLE = {name.split()[-1] for name in CLASS_NAMES["person"]} | set(CLASS_NAMES["person"])
_IMAGENET = (split_words(names.split(",")[0]) for names in ImageNetInfo().label_descriptions())
RARE_NAMES = [" ".join(words) for words in _IMAGENET if not basic_colours(words[0])]
"""ImageNet's, so that the reader learns to find a subject by its place, not by heart. A "black swan" is left out, since
a colour is to be read as a detail."""
PART_NAMES = sorted({name for names in PARTS.values() for name in names} - {"back", "top", "haired"})

RULES, BEFORE, AFTER, HELD_OUT = (
    {name: [" ".join(choice.split()) for choice in choices.split("|")] for name, choices in _WORDINGS[table].items()}
    for table in ("rules", "before", "after", "held_out")
)
RULES |= OTHER_NAMES

_PAST = dict(pair.split() for pair in items(_WORDINGS["forms"]["past"]))
_DOUBLES_LAST_LETTER = re.compile(r"[^aeiou]*[aeiou][bdgmnpt]|begin|quit")


def conjugated(verb: str, form: str) -> str:
    """`form` is "base", "s", "ing" or "past"."""
    stem = verb + verb[-1] if _DOUBLES_LAST_LETTER.fullmatch(verb) else re.sub(r"(?<=.[^e])e$", "", verb)
    return {
        "base": verb,
        "s": {"be": "is", "have": "has"}.get(verb) or with_s(verb),
        "ing": "lying" if verb == "lie" else stem + "ing",
        "past": _PAST.get(verb) or re.sub(r"(?<=[^aeiou])y$", "i", stem) + "ed",
    }[form]
