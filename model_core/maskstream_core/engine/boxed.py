"""Masks for the objects that the detector sees."""

from collections.abc import Mapping

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.carry import carry
from maskstream_core.engine.outline import Drawn
from maskstream_core.engine.state import Shown, Sighting, masks_of
from maskstream_core.interfaces import Cue


def boxed(canvas: Canvas, sighted: Mapping[int, Sighting], earlier: Mapping[int, Shown]) -> dict[int, Drawn]:
    """All by id."""
    boxes = {number: sighting.box for number, sighting in sighted.items()}
    guesses = {n: patch.fitted(boxes[n]) for n, patch in masks_of(earlier.values()).items() if n in boxes}
    known = {n: shown for n, shown in earlier.items() if n in boxes and shown.asked_for and shown.trail}

    def ask(cues: Mapping[int, Cue]) -> dict[int, Drawn]:
        answers = canvas.outlines(cues).items()
        return {n: new for n, outlines in answers if (new := outline.detected(outlines, boxes[n], guesses.get(n)))}

    # A caller may have pointed at other than what the box holds, so there the box only says where to look.
    pointed = carry(canvas, known, {n: boxes[n] for n, shown in known.items() if shown.prompts}, guesses)
    drawn = ask({number: Cue(box) for number, box in boxes.items() if number not in pointed})

    # A box alone takes in a rucksack on one keyframe and leaves it out on the next. Memory alone keeps its mistakes.
    steady = canvas.profile.steadiness
    jumped = [n for n in known if n in drawn and n in guesses and drawn[n].patch.likeness(guesses[n]) < steady]
    for number, second in ask({n: Cue(boxes[n], memories=known[n].memories) for n in jumped}).items():
        drawn[number] = outline.blended(drawn[number], second)
    return pointed | drawn
