"""What a caller may ask of a session."""

import difflib
from collections.abc import Iterable, Sequence
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from maskstream.errors import InputError, InvalidPromptError, UnknownLabelError
from maskstream_core.language import private
from maskstream_core.types import ProfileName

LAST_INDEX = 2**36
"""No frame has a higher index: 87 years at 25 frames a second."""


def _tidy(sentence: str) -> str:
    if not sentence.strip():
        raise ValueError("a sentence must not be empty")
    return sentence.strip()


Text = Annotated[str, Field(max_length=10_000)]  # Any constraint also makes pydantic refuse broken Unicode.
Sentence = Annotated[Text, AfterValidator(_tidy)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Point(_Strict):
    x: float
    y: float
    inside: bool = Field(default=True, description="False for a point that is not on the object.")


class Prompt(_Strict):
    """One object to track, pointed at in pixels of the upright frame."""

    frame: int | None = Field(
        default=None,
        ge=0,
        le=LAST_INDEX,
        description="The frame's index. By default a file's first, or a stream's next.",
    )
    box: tuple[float, float, float, float] | None = Field(default=None, description="x0, y0, x1, y1.")
    points: list[Point] = Field(default=[], max_length=64)

    @model_validator(mode="after")
    def _points_at_something(self) -> Self:
        if self.box is None and not any(point.inside for point in self.points):
            raise ValueError("a prompt needs a box or a point on the object")
        if self.box is not None and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("a box is x0, y0, x1, y1, with x0 < x1 and y0 < y1")
        return self

    def check_within(self, size: tuple[int, int]) -> None:
        """Refuse a prompt that reaches outside a frame of this height and width."""
        height, width = size
        corners = [self.box[:2], self.box[2:]] if self.box else []
        for x, y in corners + [(point.x, point.y) for point in self.points]:
            if not (0 <= x <= width and 0 <= y <= height):
                raise InvalidPromptError(f"The prompt at ({x:g}, {y:g}) is outside the {width}x{height} frame.")


class SessionOptions(_Strict):
    """With no sentence, every object is returned. With sentences, those that they choose and those pointed at."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"expressions": ["the white car"]}]})

    expressions: list[Sentence] = Field(default=[], description="Sentences that choose objects, numbered from 0.")
    labels: list[Text] = Field(
        default=[],
        max_length=1000,
        description="The classes to track, in any case or spacing. An item may hold commas.",
    )
    prompts: list[Prompt] = Field(default=[], description="Objects pointed at, numbered from 0.")
    profile: ProfileName = Field(default="balanced", description="Trades speed for accuracy.")
    min_score: float = Field(default=0.0, ge=0, le=1, description="Leave out objects that score lower.")
    redact: bool = Field(
        default=False,
        description="Work for a blur: slower, and what is in doubt is returned too, mostly as boxes.",
        exclude_if=not_,  # Releases without it refuse options that they do not know.
    )
    masks: Literal["rle", "polygons"] = Field(default="rle", description="The form of each `mask`.")
    start: float = Field(default=0.0, ge=0, description="Skip frames before this many seconds.")
    end: float | None = Field(default=None, gt=0, description="Skip frames from this many seconds on.")
    max_fps: float | None = Field(
        default=None, ge=0.001, le=1000, description="Skip frames to stay at this rate or below."
    )
    fps: float = Field(
        default=25.0, ge=0.001, le=1000, description="Gives a time to live frames that are sent without one."
    )
    latest_only: bool = Field(
        default=False, description="Drop live frames that a newer one has overtaken, and report each."
    )
    retention: float | None = Field(
        default=None, ge=1, description="Seconds for which results are kept after the last activity. A day by default."
    )
    name: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        description="A name that this key already uses resumes that session.",
    )

    @field_validator("labels")
    @classmethod
    def _split_labels(cls, items: list[str]) -> list[str]:
        return [label.strip() for item in items for label in item.split(",") if label.strip()]

    @model_validator(mode="after")
    def _range_runs_forward(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("end must come after start")
        return self


class SessionUpdate(_Strict):
    """Changes a live session from its next frame on, or any session that has had no input."""

    expressions: list[Sentence] | None = Field(
        default=None, description="Replaces the sentences. One that stays keeps its number; a new one takes the next."
    )
    prompts: list[Prompt] = Field(default=[], description="More objects to track.")


def parse[Model: BaseModel](model: type[Model], /, **fields: Any) -> Model:
    """Build options from a caller's values, where None means the default. Raises `InputError`."""
    try:
        return model(**{name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe(error.errors())) from None


def describe(problems: Iterable[Any]) -> str:
    """Pydantic's findings as one message, without the values that were sent."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for problem in problems
    )


def match_labels(wanted: Iterable[str], known: Sequence[str]) -> frozenset[str]:
    """The model's own spelling of each label, whatever its case, spaces, hyphens or underscores."""
    spellings = {_bare(label): label for label in known}
    wanted = [private.label_called(label) or label for label in wanted]
    for label in wanted:
        if _bare(label) not in spellings:
            near = difflib.get_close_matches(_bare(label)[:100], spellings, n=3, cutoff=0.7)
            hint = f" Did you mean {' or '.join(repr(spellings[name]) for name in near)}?" if near else ""
            raise UnknownLabelError(f"Unknown label {label[:100]!r}.{hint} GET /v1/models lists the labels.")
    return frozenset(spellings[_bare(label)] for label in wanted)


def _bare(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold()))
