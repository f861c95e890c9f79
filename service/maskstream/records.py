"""The records that every interface returns. Clients ignore record types and fields that they do not know."""

from collections.abc import Container
from datetime import datetime
from operator import not_
from typing import Annotated, Any, Literal

import numpy as np
from pycocotools import mask as coco
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from maskstream.errors import MaskstreamError, error_from
from maskstream.options import SessionOptions
from maskstream_core.types import Stage


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Rle(BaseModel):
    """COCO compressed run-length encoding, column by column."""

    size: tuple[int, int] = Field(description="Height and width of the upright frame.")
    counts: str

    def rle(self) -> Rle:
        return self

    def decode(self) -> np.ndarray:
        """The mask as booleans, (height, width)."""
        return coco.decode({"size": list(self.size), "counts": self.counts}).view(bool)


class Polygons(BaseModel):
    """COCO polygons along the pixels' edges. A hole is joined to its outline by a cut of no width."""

    size: tuple[int, int] = Field(description="Height and width of the upright frame.")
    polygons: list[list[int]] = Field(description="One list of x0, y0, x1, y1, ... for each separate part.")

    def rle(self) -> Rle:
        return Rle(size=self.size, counts=coco.merge(coco.frPyObjects(self.polygons, *self.size))["counts"])

    def decode(self) -> np.ndarray:
        """The mask as booleans, (height, width)."""
        return self.rle().decode()


class TrackedObject(BaseModel):
    id: int = Field(description="Starts at 1 in each session and is never reused.")
    label: str
    score: float
    box: tuple[int, int, int, int] = Field(description="The mask's bounds: x0, y0, x1, y1.")
    mask: Rle | Polygons = Field(description="RLE, unless the session asked for polygons.")
    expressions: list[int] = Field(default=[], description="The numbers of the sentences that chose this object.")
    expression_scores: list[float] = Field(default=[], description="The confidence of each of those choices.")
    prompts: list[int] = Field(default=[], description="The numbers of the prompts that pointed at this object.")
    part_of: int | None = Field(
        default=None,
        description="For a part, such as a face: the id of its whole, if that is known. The two may share pixels.",
    )


class SessionWarning(BaseModel):
    code: str
    message: str


class StartRecord(BaseModel):
    """Opens the results."""

    model_config = _example(
        type="start", session="5f0c1d2e8a", width=854, height=480, expressions=["the white car"], labels=[], prompts=0
    )

    type: Literal["start"] = "start"
    session: str
    width: int
    height: int
    expressions: list[str]
    labels: list[str] = Field(default=[], description="The classes that the session is limited to, if any.")
    prompts: int = Field(default=0, description="How many prompts the session was created with.")
    redact: bool = Field(default=False, description="Whether the session works for a blur.", exclude_if=not_)


class ProgressRecord(BaseModel):
    """How many frames of a file a stage has done. `total` is null when the file does not say."""

    model_config = _example(type="progress", stage="track", done=24, total=80)

    type: Literal["progress"] = "progress"
    stage: Stage
    done: int
    total: int | None


class FrameRecord(BaseModel):
    """The objects on one frame. `index` and `time` refer to the source."""

    model_config = _example(
        type="frame",
        index=0,
        time=0.0,
        objects=[
            {
                "id": 1,
                "label": "car",
                "score": 0.97,
                "box": [1, 1, 4, 3],
                "mask": {"size": [4, 6], "counts": "5220007"},
                "expressions": [0],
                "expression_scores": [0.93],
                "prompts": [],
            }
        ],
    )

    type: Literal["frame"] = "frame"
    index: int
    time: float
    objects: list[TrackedObject]

    def with_only(self, ids: Container[int]) -> FrameRecord:
        return self.model_copy(update={"objects": [tracked for tracked in self.objects if tracked.id in ids]})


class DroppedRecord(BaseModel):
    """A frame that was skipped because the caller asked for the latest only."""

    model_config = _example(type="dropped", index=1, time=0.04)

    type: Literal["dropped"] = "dropped"
    index: int
    time: float


class ExpressionsRecord(BaseModel):
    """The sentences, by number, that apply from a frame on."""

    model_config = _example(type="expressions", from_index=40, active={"1": "the red car"})

    type: Literal["expressions"] = "expressions"
    from_index: int
    active: dict[int, str]


class TrackEndRecord(BaseModel):
    """An id that will not be returned again, with the first and last frames that held it."""

    model_config = _example(type="track_end", id=1, label="car", first=0, last=79)

    type: Literal["track_end"] = "track_end"
    id: int
    label: str
    first: int
    last: int


class EndRecord(BaseModel):
    """Closes results that are whole."""

    model_config = _example(
        type="end", frames=80, warnings=[{"code": "no_match", "message": "Nothing matched 'the tram'."}]
    )

    type: Literal["end"] = "end"
    frames: int
    warnings: list[SessionWarning] = []


class ErrorRecord(BaseModel):
    """Closes results that stopped early. The records before it stand."""

    model_config = _example(type="error", code="video_truncated", message="The file ends after frame 41.")

    type: Literal["error"] = "error"
    code: str
    message: str

    @classmethod
    def of(cls, error: MaskstreamError) -> ErrorRecord:
        return cls(code=error.code, message=error.message)

    def error(self) -> MaskstreamError:
        return error_from(self.code, self.message)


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


class Progress(BaseModel):
    stage: Stage
    done: int
    total: int | None


class SessionStatus(BaseModel):
    id: str
    kind: Literal["live", "video"] | None = Field(description="Null until the first frame or the video arrives.")
    state: Literal["open", "queued", "running", "done", "failed"] = Field(
        description="`open` awaits input, `queued` awaits a worker, and `running` has one."
    )
    ended: bool = Field(description="Whether the input is complete.")
    options: SessionOptions = Field(description="As the session was created.")
    expressions: dict[int, str] = Field(description="The sentences that now apply, by number.")
    progress: Progress | None = Field(description="How far a file has come.")
    frames: int = Field(description="How many frames have their record.")
    next_index: int = Field(description="The live frame to send next, or the index after a file's last record.")
    last_time: float | None = Field(description="The time of the last live frame received. The next may not be less.")
    first_available: int = Field(description="The first frame whose record is still kept.")
    expires_at: datetime = Field(description="When the session will be erased, unless there is more activity.")
    error: ErrorRecord | None


class Models(BaseModel):
    """What the workers run."""

    checkpoints: dict[str, str]
    labels: list[str]
    device: str
