"""The records that every interface returns. Clients ignore record types and fields that they do not know."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from maskstream_core.types import Stage


class Rle(BaseModel):
    """COCO compressed run-length encoding, column by column."""

    size: tuple[int, int] = Field(description="Height and width of the upright frame.")
    counts: str


class TrackedObject(BaseModel):
    id: int = Field(description="Starts at 1 in each session and is never reused.")
    label: str
    score: float
    box: tuple[int, int, int, int] = Field(description="The mask's bounds: x0, y0, x1, y1.")
    mask: Rle
    expressions: list[int] = Field(default=[], description="The numbers of the sentences that chose this object.")
    expression_scores: list[float] = Field(default=[], description="The confidence of each of those choices.")
    prompts: list[int] = Field(default=[], description="The numbers of the prompts that pointed at this object.")


class SessionWarning(BaseModel):
    code: str
    message: str


class StartRecord(BaseModel):
    """Opens the results."""

    type: Literal["start"] = "start"
    session: str
    width: int
    height: int
    expressions: list[str]


class ProgressRecord(BaseModel):
    """How many frames of a file a stage has done. `total` is null when the file does not say."""

    type: Literal["progress"] = "progress"
    stage: Stage
    done: int
    total: int | None


class FrameRecord(BaseModel):
    """The objects on one frame. `index` and `time` refer to the source."""

    type: Literal["frame"] = "frame"
    index: int
    time: float
    objects: list[TrackedObject]


class DroppedRecord(BaseModel):
    """A frame that was skipped because the caller asked for the latest only."""

    type: Literal["dropped"] = "dropped"
    index: int
    time: float


class ExpressionsRecord(BaseModel):
    """The sentences, by number, that apply from a frame on."""

    type: Literal["expressions"] = "expressions"
    from_index: int
    active: dict[int, str]


class TrackEndRecord(BaseModel):
    """An id that will not be returned again, with the first and last frames that held it."""

    type: Literal["track_end"] = "track_end"
    id: int
    label: str
    first: int
    last: int


class EndRecord(BaseModel):
    """Closes results that are whole."""

    type: Literal["end"] = "end"
    frames: int
    warnings: list[SessionWarning] = []


class ErrorRecord(BaseModel):
    """Closes results that stopped early. The records before it stand."""

    type: Literal["error"] = "error"
    code: str
    message: str


Record = Annotated[
    StartRecord
    | ProgressRecord
    | FrameRecord
    | DroppedRecord
    | ExpressionsRecord
    | TrackEndRecord
    | EndRecord
    | ErrorRecord,
    Field(discriminator="type"),
]
RECORD: TypeAdapter[Record] = TypeAdapter(Record)
