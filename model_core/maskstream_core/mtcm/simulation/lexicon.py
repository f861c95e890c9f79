"""The nouns and wordings that sentences are made of, and their inflection."""

import re
import tomllib
from pathlib import Path

from timm.data import ImageNetInfo

from maskstream_core.mtcm.text import split_words


def _items(text: str, separator: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(separator)]


def _read(name: str) -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


_NOUNS, _WORDINGS = _read("nouns.toml"), _read("wordings.toml")

CLASS_NAMES = {label: _items(names.replace("|", ","), ",") for label, names in _NOUNS["classes"].items()}
NARROW = {name for names in _NOUNS["classes"].values() for name in _items(names.partition("|")[2], ",") if name}
PEOPLE = {name.split()[-1] for name in CLASS_NAMES["person"]} | set(CLASS_NAMES["person"])
OTHER_NAMES = {group: _items(names, ",") for group, names in _NOUNS["other"].items()}
RARE_NAMES = [" ".join(split_words(names.split(",")[0])) for names in ImageNetInfo().label_descriptions()]
"""ImageNet's thousand, so that the reader learns to find a subject by its place, not by heart."""

RULES, BEFORE, AFTER, HELD_OUT = (
    {name: _items(choices, "|") for name, choices in _WORDINGS[table].items()}
    for table in ("rules", "before", "after", "held_out")
)
RULES |= OTHER_NAMES

_PAST, _PLURAL = (dict(pair.split() for pair in _items(_WORDINGS["forms"][form], ",")) for form in ("past", "plural"))
_DOUBLES_LAST_LETTER = re.compile(r"[^aeiou]*[aeiou][bdgmnpt]|begin|quit")


def plural(noun: str) -> str:
    *rest, last = noun.split()
    return " ".join([*rest, _PLURAL.get(last) or _with_s(last)])


def vocabulary_words() -> tuple[dict[str, list[str]], list[str]]:
    """What things of each class are called, in both numbers, and the nouns that looks are measured against."""
    names = {label: own + [plural(name) for name in own] for label, own in CLASS_NAMES.items()}
    names["person"] += _items(_NOUNS["pronouns"]["person"], ",")
    others = [name for group in ("animals", "things", "scenery") for name in OTHER_NAMES[group]]
    return names, [*CLASS_NAMES, "man", "woman", "child", *others]


def conjugated(verb: str, form: str) -> str:
    """`form` is "base", "s", "ing" or "past"."""
    stem = verb + verb[-1] if _DOUBLES_LAST_LETTER.fullmatch(verb) else re.sub(r"(?<=.[^e])e$", "", verb)
    return {
        "base": verb,
        "s": {"be": "is", "have": "has"}.get(verb) or _with_s(verb),
        "ing": "lying" if verb == "lie" else stem + "ing",
        "past": _PAST.get(verb) or re.sub(r"(?<=[^aeiou])y$", "i", stem) + "ed",
    }[form]


def _with_s(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search(r"(s|x|ch|sh|^go|^do)$", word) else "s")
