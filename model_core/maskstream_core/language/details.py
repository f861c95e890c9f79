"""From the words that the reader takes for details, to the things that can be checked one by one."""

from collections.abc import Iterator, Sequence

from maskstream_core.language import nouns
from maskstream_core.language.subject import Detail, Zone

_OPENERS = {"in", "with", "wearing", "wears", "wear", "wore", "dressed", "has", "have", "having", "whose", "of", "and"}
_WHERE = {"on", "around", "over", "across", "at"}
_FILLERS = {
    "a",
    "an",
    "the",
    "any",
    "all",
    "his",
    "her",
    "its",
    "their",
    "is",
    "are",
    "that",
    "which",
    "who",
    "painted",
}
_SHADES = {"dark", "light", "bright", "pale", "color", "colour", "colored", "coloured"}
_HAIR = {"hair", "haired"}
_GROWN = {*_HAIR, "beard", "goatee", "moustache", "mustache", "ponytail"}
_GARMENTS = {*nouns.OTHER_NAMES["clothes"], *nouns.TOPS, *nouns.WORN["head"], *nouns.WORN["legs"]}


def of_name(name: str, noun: str) -> Iterator[Detail]:
    """What a class's name says beyond the class. `name` is the listed ending of `noun`."""
    sexes, ages = ([group for group, names in table.items() if name in names] for table in (nouns.SEX, nouns.AGE))
    yield from (Detail("sex", name, (group,)) for group in sexes)
    yield from (Detail("age", name, (group,)) for group in ages)
    if name in nouns.NARROW and not sexes and not ages:
        yield Detail("name", noun, (noun,))


def of_run(words: Sequence[str], noun: str, *, is_person: bool, leads: bool, lacked: bool) -> Iterator[Detail]:
    """One unbroken run of detail words. One that `leads` stands before the noun."""
    bearer = "person" if is_person else noun
    for piece in _pieces(words):
        colours = tuple(word for word in piece if nouns.basic_colours(word))
        rest = [word for word in piece if word not in (*colours, "and") and not (colours and word in _SHADES)]
        item, said = nouns.singular(rest[-1]) if rest else "", " ".join(piece)
        is_worn = is_person and (item in _GARMENTS or (not leads and not rest))
        if leads and not is_worn:
            # Before a person, a colour is hardly that of the clothes.
            if colours and not is_person:
                yield Detail("colour", " and ".join(colours), colours, lacked=lacked)
            if quality := said if is_person else " ".join(rest):
                yield Detail("quality", quality, (f"{quality} {bearer}",), lacked=lacked)
            continue
        zone = _zone(item) if is_worn else "anywhere" if rest else "whole"
        if colours:
            yield Detail("colour", said, colours, zone, lacked)
        if rest and not (colours and (lacked or item in {*nouns.TOPS, *_HAIR})):
            is_checked = is_worn and item not in {*nouns.TOPS, *_HAIR}
            thing = " ".join(rest[-1:] if is_checked else rest)
            article = "a " if is_checked and item == thing and item not in nouns.PAIRS else ""
            caption = f"{bearer} {'wearing' if is_worn and item not in _GROWN else 'with'} {article}{thing}"
            yield Detail("item" if is_checked else "quality", thing, (caption,), zone, lacked)


def _zone(item: str) -> Zone:
    return "head" if item in nouns.WORN["head"] else "legs" if item in nouns.WORN["legs"] else "torso"


def _pieces(words: Sequence[str]) -> list[list[str]]:
    """ "In a black and white shirt and a cap on his head" is "black and white shirt", and "cap"."""
    pieces, is_where = [list[str]()], False
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word == "and" and nouns.basic_colours(before) and (nouns.basic_colours(after) or after in _SHADES):
            pieces[-1].append(word)
        elif word in _OPENERS or word in _WHERE:
            pieces.append([])
            is_where = word in _WHERE
        elif not is_where and word not in _FILLERS:
            if before in _GARMENTS and nouns.basic_colours(word):
                pieces.append([])
            pieces[-1].append(word)
    return [piece for piece in pieces if set(piece) - _SHADES]
