"""What things are called, and what a name implies."""

import re
import tomllib
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_name("nouns.toml").read_text("utf-8"))


def items(text: str, separator: str = ",") -> list[str]:
    return [" ".join(item.split()) for item in text.split(separator) if item.strip()]


def _table(name: str) -> dict[str, list[str]]:
    return {key: items(text.replace("|", ",")) for key, text in _TABLES[name].items()}


CLASS_NAMES, PRONOUNS, OTHER_NAMES = _table("classes"), _table("pronouns"), _table("other")
NARROW = {name for names in _TABLES["classes"].values() for name in items(names.partition("|")[2])}
"""The names that fit only some of a class."""
PARTS, WORN, SEX, AGE = _table("parts"), _table("worn"), _table("sex"), _table("age")
PARTS["person"] += [*OTHER_NAMES["clothes"], *WORN["head"], *WORN["legs"]]
TOPS, PAIRS = _table("words")["tops"], _table("words")["pairs"]
COLOURS = {colour: [colour, *others] for colour, others in _table("colours").items()}
COMMON = [
    *CLASS_NAMES,
    *("man", "woman", "child"),
    *(name for group in ("animals", "things", "scenery") for name in OTHER_NAMES[group]),
]
"""The yardstick: how well a crop fits a name is measured against how well it fits these."""
ALL = sorted({name for table in (CLASS_NAMES, OTHER_NAMES, PARTS) for names in table.values() for name in names})

_OWNERS = _table("owners")
_PLURALS = dict(pair.split() for pair in _table("forms")["plural"]) | {name: name for name in PAIRS}
_SINGULARS = {many: one for one, many in _PLURALS.items()}
_LISTED_WORDS = {name.split()[-1] for name in ALL}


def plural(noun: str) -> str:
    *rest, last = noun.split()
    return " ".join([*rest, _PLURALS.get(last) or with_s(last)])


def singular(noun: str) -> str:
    *rest, last = noun.split()
    stems = [stem for stem in (last[:-1], last[:-2], last[:-3] + "y") if with_s(stem) == last]
    listed = [word for word in (last, *stems) if word in _LISTED_WORDS]
    # Of "houses" and "boxes", only the second ends in a way that takes "es".
    usual = re.sub(r"(?<=..[^aeiou])ies$", "y", last)
    usual = re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=..[^su])s$", "", usual)
    compounds = [stem for stem in stems if rest and " ".join([*rest, stem]) in ALL]
    return " ".join([*rest, next(iter(compounds), _SINGULARS.get(last) or next(iter(listed), usual))])


def with_s(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if re.search(r"(s|x|ch|sh|^go|^do)$", word) else "s")


def head(noun: str) -> str:
    """The longest ending of a singular noun that is a listed name: an unlisted "stunt bike" is a "bike"."""
    words = noun.split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((ending for ending in endings if ending in ALL), words[-1])


def classes_called(name: str) -> set[str]:
    return {label for table in (CLASS_NAMES, PRONOUNS) for label, names in table.items() if name in names}


def classes_having(part: str) -> set[str]:
    return {label for group, names in PARTS.items() if part in names for label in _OWNERS[group]}


def basic_colours(word: str) -> tuple[str, ...]:
    """Those that a word may stand for. None if it is no colour."""
    return tuple(colour for colour, words in COLOURS.items() if word in words)
