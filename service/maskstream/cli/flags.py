"""The flags that several commands share, and their conversion to options and settings."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from maskstream.errors import InputError
from maskstream.exports import FormatName
from maskstream_core.types import ProfileName

if TYPE_CHECKING:
    from maskstream.settings import Settings

WHAT, OUTPUT, SERVICE = "What to find", "Output", "Service"

Expressions = Annotated[
    list[str] | None,
    Option(
        "--expression", "-e", metavar="TEXT", help="A sentence that chooses objects. Repeatable.", rich_help_panel=WHAT
    ),
]
Labels = Annotated[
    list[str] | None,
    Option(metavar="L,...", help="Track only these classes, such as person,car.", rich_help_panel=WHAT),
]
Boxes = Annotated[
    list[str] | None,
    Option(
        "--box", metavar="X0,Y0,X1,Y1", help="Track the object in this box. Add @N for frame N.", rich_help_panel=WHAT
    ),
]
Points = Annotated[
    list[str] | None,
    Option(
        "--point",
        metavar="X,Y",
        help='Track the object at this point. Several for one object: "40,30 45,60 not:90,30 @12".',
        rich_help_panel=WHAT,
    ),
]
Profile = Annotated[ProfileName, Option(help="Trades speed for accuracy.", rich_help_panel=WHAT)]
MinScore = Annotated[
    float | None, Option(help="Leave out objects that score lower, from 0 to 1.", rich_help_panel=WHAT)
]
Redact = Annotated[
    bool,
    Option(
        "--redact", help="Make records that a blur can be exported from. Slower, and misses less.", rich_help_panel=WHAT
    ),
]

Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="PATH",
        help="A file or folder. Without it, records are printed.",
        rich_help_panel=OUTPUT,
    ),
]
Format = Annotated[
    FormatName | None,
    Option(
        metavar="F",
        help="ndjson, mp4, matte, blur, coco, ytvis, davis or mot. By default, what the output's suffix suggests.",
        rich_help_panel=OUTPUT,
    ),
]
Polygons = Annotated[bool, Option("--polygons", help="Give masks as polygons, not RLE.", rich_help_panel=OUTPUT)]

Url = Annotated[
    str | None,
    Option(envvar="MASKSTREAM_URL", help="Use this service, and load no models here.", rich_help_panel=SERVICE),
]
ApiKey = Annotated[
    str | None,
    Option(metavar="KEY", help="Other users can see flags: prefer MASKSTREAM_API_KEY.", rich_help_panel=SERVICE),
]


def read_options(
    expressions: list[str] | None,
    labels: list[str] | None,
    boxes: list[str] | None,
    points: list[str] | None,
    profile: ProfileName,
    min_score: float | None,
    polygons: bool,
    redact: bool,
) -> dict[str, Any]:
    """The session options that `segment` and `stream` share."""
    return {
        "expressions": expressions,
        "labels": labels,
        "prompts": read_prompts(boxes, points),
        "profile": profile,
        "min_score": min_score,
        "masks": "polygons" if polygons else None,
        "redact": redact or None,
    }


def read_prompts(boxes: list[str] | None, points: list[str] | None) -> list[dict[str, Any]]:
    """One object for each flag, boxes first."""
    return [_prompt(text, "box") for text in boxes or ()] + [_prompt(text, "points") for text in points or ()]


def _prompt(text: str, needed: str) -> dict[str, Any]:
    shapes, at, frame = re.sub(r"\s*([,:])\s*", r"\1", text).partition("@")
    try:
        prompt: dict[str, Any] = {"frame": int(frame) if at else None, "points": []}
        for shape in shapes.split():
            inside = not shape.startswith("not:")
            numbers = [float(number) for number in shape.removeprefix("not:").split(",")]
            if len(numbers) == 4 and inside and "box" not in prompt:
                prompt["box"] = numbers
            else:
                x, y = numbers
                prompt["points"].append({"x": x, "y": y, "inside": inside})
        if prompt.get(needed):
            return prompt
    except ValueError:
        pass
    raise InputError(f"Cannot read {text!r}. A point is X,Y and a box is X0,Y0,X1,Y1; @N at the end names the frame.")


def read_settings(**flags: Any) -> Settings:
    """The environment's settings, with the flags that were given laid over them."""
    from pydantic import ValidationError

    from maskstream.options import describe
    from maskstream.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = [
            {**problem, "loc": [f"MASKSTREAM_{name}".upper() for name in problem["loc"][:1]]}
            for problem in error.errors()
        ]
        raise InputError(describe(problems)) from None
