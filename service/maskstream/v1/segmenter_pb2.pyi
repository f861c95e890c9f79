from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TrackRequest(_message.Message):
    __slots__ = ("options", "resume", "frame", "update", "end")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    options: Options
    resume: Resume
    frame: Frame
    update: Update
    end: End
    def __init__(self, options: _Optional[_Union[Options, _Mapping]] = ..., resume: _Optional[_Union[Resume, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., update: _Optional[_Union[Update, _Mapping]] = ..., end: _Optional[_Union[End, _Mapping]] = ...) -> None: ...

class TrackResponse(_message.Message):
    __slots__ = ("opened", "start", "frame", "dropped", "expressions", "track_end", "end", "error")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    TRACK_END_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    opened: Opened
    start: StartRecord
    frame: FrameRecord
    dropped: DroppedRecord
    expressions: ExpressionsRecord
    track_end: TrackEndRecord
    end: EndRecord
    error: ErrorRecord
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., start: _Optional[_Union[StartRecord, _Mapping]] = ..., frame: _Optional[_Union[FrameRecord, _Mapping]] = ..., dropped: _Optional[_Union[DroppedRecord, _Mapping]] = ..., expressions: _Optional[_Union[ExpressionsRecord, _Mapping]] = ..., track_end: _Optional[_Union[TrackEndRecord, _Mapping]] = ..., end: _Optional[_Union[EndRecord, _Mapping]] = ..., error: _Optional[_Union[ErrorRecord, _Mapping]] = ...) -> None: ...

class SegmentRequest(_message.Message):
    __slots__ = ("options", "chunk", "end")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    options: Options
    chunk: bytes
    end: End
    def __init__(self, options: _Optional[_Union[Options, _Mapping]] = ..., chunk: _Optional[bytes] = ..., end: _Optional[_Union[End, _Mapping]] = ...) -> None: ...

class SegmentResponse(_message.Message):
    __slots__ = ("start", "frame", "track_end", "end", "error", "progress")
    START_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    TRACK_END_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    start: StartRecord
    frame: FrameRecord
    track_end: TrackEndRecord
    end: EndRecord
    error: ErrorRecord
    progress: ProgressRecord
    def __init__(self, start: _Optional[_Union[StartRecord, _Mapping]] = ..., frame: _Optional[_Union[FrameRecord, _Mapping]] = ..., track_end: _Optional[_Union[TrackEndRecord, _Mapping]] = ..., end: _Optional[_Union[EndRecord, _Mapping]] = ..., error: _Optional[_Union[ErrorRecord, _Mapping]] = ..., progress: _Optional[_Union[ProgressRecord, _Mapping]] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("expressions", "labels", "profile", "prompts", "min_score", "masks", "redact", "fps", "latest_only", "name", "retention", "start", "end", "max_fps")
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    MIN_SCORE_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    REDACT_FIELD_NUMBER: _ClassVar[int]
    FPS_FIELD_NUMBER: _ClassVar[int]
    LATEST_ONLY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RETENTION_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    MAX_FPS_FIELD_NUMBER: _ClassVar[int]
    expressions: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.RepeatedScalarFieldContainer[str]
    profile: str
    prompts: _containers.RepeatedCompositeFieldContainer[Prompt]
    min_score: float
    masks: str
    redact: bool
    fps: float
    latest_only: bool
    name: str
    retention: float
    start: float
    end: float
    max_fps: float
    def __init__(self, expressions: _Optional[_Iterable[str]] = ..., labels: _Optional[_Iterable[str]] = ..., profile: _Optional[str] = ..., prompts: _Optional[_Iterable[_Union[Prompt, _Mapping]]] = ..., min_score: _Optional[float] = ..., masks: _Optional[str] = ..., redact: _Optional[bool] = ..., fps: _Optional[float] = ..., latest_only: _Optional[bool] = ..., name: _Optional[str] = ..., retention: _Optional[float] = ..., start: _Optional[float] = ..., end: _Optional[float] = ..., max_fps: _Optional[float] = ...) -> None: ...

class Prompt(_message.Message):
    __slots__ = ("frame", "box", "points")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    frame: int
    box: _containers.RepeatedScalarFieldContainer[float]
    points: _containers.RepeatedCompositeFieldContainer[Point]
    def __init__(self, frame: _Optional[int] = ..., box: _Optional[_Iterable[float]] = ..., points: _Optional[_Iterable[_Union[Point, _Mapping]]] = ...) -> None: ...

class Point(_message.Message):
    __slots__ = ("x", "y", "inside")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    INSIDE_FIELD_NUMBER: _ClassVar[int]
    x: float
    y: float
    inside: bool
    def __init__(self, x: _Optional[float] = ..., y: _Optional[float] = ..., inside: _Optional[bool] = ...) -> None: ...

class Resume(_message.Message):
    __slots__ = ("session", "from_index")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    FROM_INDEX_FIELD_NUMBER: _ClassVar[int]
    session: str
    from_index: int
    def __init__(self, session: _Optional[str] = ..., from_index: _Optional[int] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("index", "time", "image", "rgb")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    RGB_FIELD_NUMBER: _ClassVar[int]
    index: int
    time: float
    image: bytes
    rgb: RgbImage
    def __init__(self, index: _Optional[int] = ..., time: _Optional[float] = ..., image: _Optional[bytes] = ..., rgb: _Optional[_Union[RgbImage, _Mapping]] = ...) -> None: ...

class RgbImage(_message.Message):
    __slots__ = ("width", "height", "data")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    data: bytes
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ("expressions", "prompts")
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    expressions: Expressions
    prompts: _containers.RepeatedCompositeFieldContainer[Prompt]
    def __init__(self, expressions: _Optional[_Union[Expressions, _Mapping]] = ..., prompts: _Optional[_Iterable[_Union[Prompt, _Mapping]]] = ...) -> None: ...

class Expressions(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class End(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Opened(_message.Message):
    __slots__ = ("session", "next_index", "last_time")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    NEXT_INDEX_FIELD_NUMBER: _ClassVar[int]
    LAST_TIME_FIELD_NUMBER: _ClassVar[int]
    session: str
    next_index: int
    last_time: float
    def __init__(self, session: _Optional[str] = ..., next_index: _Optional[int] = ..., last_time: _Optional[float] = ...) -> None: ...

class StartRecord(_message.Message):
    __slots__ = ("session", "width", "height", "expressions", "labels", "prompts", "redact")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    REDACT_FIELD_NUMBER: _ClassVar[int]
    session: str
    width: int
    height: int
    expressions: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.RepeatedScalarFieldContainer[str]
    prompts: int
    redact: bool
    def __init__(self, session: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., expressions: _Optional[_Iterable[str]] = ..., labels: _Optional[_Iterable[str]] = ..., prompts: _Optional[int] = ..., redact: _Optional[bool] = ...) -> None: ...

class ProgressRecord(_message.Message):
    __slots__ = ("stage", "done", "total")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    stage: str
    done: int
    total: int
    def __init__(self, stage: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class FrameRecord(_message.Message):
    __slots__ = ("index", "time", "objects")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    index: int
    time: float
    objects: _containers.RepeatedCompositeFieldContainer[TrackedObject]
    def __init__(self, index: _Optional[int] = ..., time: _Optional[float] = ..., objects: _Optional[_Iterable[_Union[TrackedObject, _Mapping]]] = ...) -> None: ...

class TrackedObject(_message.Message):
    __slots__ = ("id", "label", "score", "box", "mask", "expressions", "expression_scores", "prompts", "part_of")
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    EXPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_SCORES_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    PART_OF_FIELD_NUMBER: _ClassVar[int]
    id: int
    label: str
    score: float
    box: _containers.RepeatedScalarFieldContainer[int]
    mask: Mask
    expressions: _containers.RepeatedScalarFieldContainer[int]
    expression_scores: _containers.RepeatedScalarFieldContainer[float]
    prompts: _containers.RepeatedScalarFieldContainer[int]
    part_of: int
    def __init__(self, id: _Optional[int] = ..., label: _Optional[str] = ..., score: _Optional[float] = ..., box: _Optional[_Iterable[int]] = ..., mask: _Optional[_Union[Mask, _Mapping]] = ..., expressions: _Optional[_Iterable[int]] = ..., expression_scores: _Optional[_Iterable[float]] = ..., prompts: _Optional[_Iterable[int]] = ..., part_of: _Optional[int] = ...) -> None: ...

class Mask(_message.Message):
    __slots__ = ("size", "counts", "polygons")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    POLYGONS_FIELD_NUMBER: _ClassVar[int]
    size: _containers.RepeatedScalarFieldContainer[int]
    counts: str
    polygons: _containers.RepeatedCompositeFieldContainer[Polygon]
    def __init__(self, size: _Optional[_Iterable[int]] = ..., counts: _Optional[str] = ..., polygons: _Optional[_Iterable[_Union[Polygon, _Mapping]]] = ...) -> None: ...

class Polygon(_message.Message):
    __slots__ = ("coordinates",)
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    coordinates: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, coordinates: _Optional[_Iterable[int]] = ...) -> None: ...

class DroppedRecord(_message.Message):
    __slots__ = ("index", "time")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    index: int
    time: float
    def __init__(self, index: _Optional[int] = ..., time: _Optional[float] = ...) -> None: ...

class ExpressionsRecord(_message.Message):
    __slots__ = ("from_index", "active")
    class ActiveEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    FROM_INDEX_FIELD_NUMBER: _ClassVar[int]
    ACTIVE_FIELD_NUMBER: _ClassVar[int]
    from_index: int
    active: _containers.ScalarMap[int, str]
    def __init__(self, from_index: _Optional[int] = ..., active: _Optional[_Mapping[int, str]] = ...) -> None: ...

class TrackEndRecord(_message.Message):
    __slots__ = ("id", "label", "first", "last")
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    id: int
    label: str
    first: int
    last: int
    def __init__(self, id: _Optional[int] = ..., label: _Optional[str] = ..., first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class EndRecord(_message.Message):
    __slots__ = ("frames", "warnings")
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    frames: int
    warnings: _containers.RepeatedCompositeFieldContainer[SessionWarning]
    def __init__(self, frames: _Optional[int] = ..., warnings: _Optional[_Iterable[_Union[SessionWarning, _Mapping]]] = ...) -> None: ...

class SessionWarning(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class ErrorRecord(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...
