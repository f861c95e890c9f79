"""What a session keeps in the store. Frontends write the intake; the worker that holds the fence writes the rest."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from maskstream.options import Prompt, SessionOptions
from maskstream.records import EndRecord, ErrorRecord, Progress, StartRecord
from maskstream.sessions.store import Change
from maskstream.settings import DAY
from maskstream.video import Limits, Sampling

FORMAT = 1
"""Rises when a release stores something that the one before would misread."""

# Fields
SPEC = "spec"
INTAKE = "intake"
OUTCOME = "outcome"
STATE = "state"  # The engine's, at the checkpoint.
BOOKMARK = "bookmark"  # Where a live stream's checkpoint stands.
CLOSED = "closed"  # Set with the closing record, so that no input can slip in behind it.
UPLOAD = "upload"  # A random token of the upload in progress, which fences off an earlier one.

# Lists
HEADERS = "headers"  # By frame index.
PICTURES = "pictures"  # By frame index, since the checkpoint. A frame without one is dropped.
VIDEO = "video"  # By chunk number.
LOG = "log"  # The engine's track log, by position.
RESULTS = "results"  # One line of NDJSON each, by `result_key`.

CHUNK_BYTES = 2**20
FRAME_SLOT = 2**24 - 1


def result_key(index: int, slot: int = 0) -> int:
    """Each frame index has a range of keys: the records that lead up to the frame, then its own in `FRAME_SLOT`."""
    return index * (FRAME_SLOT + 1) + slot


def result_index(key: int) -> int:
    return key // (FRAME_SLOT + 1)


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    def dump(self) -> bytes:
        return self.model_dump_json().encode()

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Spec(Stored):
    """What never changes. It carries the frontend's limits, so that every worker treats the session alike."""

    format: int = FORMAT
    owner: str
    options: SessionOptions
    max_objects: int
    max_pixels: int
    max_frames: int
    window: int
    retention: float
    idle_timeout: float
    one_shot: bool

    @property
    def limits(self) -> Limits:
        return Limits(self.max_pixels, self.max_frames)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.options.start, self.options.end, self.options.max_fps)

    def ttl(self, phase: Literal["idle", "uploading", "busy", "finished"]) -> float | None:
        """How long the session lives from now on. A one-shot session lives only while its frontend renews it."""
        seconds = {
            "idle": min(self.retention, self.idle_timeout),
            "uploading": self.idle_timeout,
            "busy": max(self.retention, DAY),  # Waiting for a worker is not idleness.
            "finished": self.retention,
        }
        return None if self.one_shot else seconds[phase]


class Focus(Stored):
    """What the caller is looking for."""

    expressions: dict[int, str] = {}
    prompts: list[Prompt] = []

    @classmethod
    def at_first(cls, options: SessionOptions) -> Self:
        return cls(expressions=dict(enumerate(options.expressions)), prompts=options.prompts)

    def check_within(self, size: tuple[int, int]) -> None:
        for prompt in self.prompts:
            prompt.check_within(size)


class Intake(Stored):
    """What has arrived."""

    kind: Literal["live", "video"] | None = None
    ended: bool = False
    focus: Focus = Focus()
    focus_sent: bool = False
    """Whether a frame's header has carried this focus."""
    next_expression: int = 0
    size: tuple[int, int] | None = None
    received: int = 0
    """Bytes, of the video or of all pictures so far."""
    next_index: int = 0
    last_time: float | None = None
    last_digest: str = ""
    total: int | None = None
    path: bytes | None = None
    """A file of the process's own user, read where it lies. Nothing that a remote caller sends can set this."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")  # A file's name need not be UTF-8.


class Header(Stored):
    """One live frame, apart from its picture."""

    time: float
    size: tuple[int, int]
    raw: bool
    digest: str
    received: int
    """`Intake.received` with this frame."""
    focus: Focus | None
    """Set where it changes."""


class Bookmark(Stored):
    """The live frame that follows the checkpoint, and the focus until then."""

    next_index: int
    focus: Focus


class Outcome(Stored):
    """What has been committed."""

    start: StartRecord | None = None
    closing: EndRecord | ErrorRecord | None = None
    progress: Progress | None = None
    frames: int = 0
    next_index: int = 0
    next_slot: int = 0
    first_available: int = 0
    log_length: int = 0
    released: int = 0
    """`Intake.received` at the checkpoint."""
    strikes: int = 0
    """Turns in a row that began alone on a worker and did not end well."""


def closing_change(spec: Spec, outcome: Outcome) -> Change:
    """Finishes a session, keeping only what its results and exports need."""
    return Change(
        put={OUTCOME: outcome.dump(), CLOSED: b"1", STATE: None, BOOKMARK: None, UPLOAD: None},
        clear=[PICTURES, LOG],
        ttl=spec.ttl("finished"),
        finish=True,
        notify="results",
    )
