"""Every error that a caller can see, with its code and its form in HTTP, gRPC and the command line.

The first line of each docstring is the error's meaning in the docs.
"""

from collections.abc import Iterator
from typing import Any


class MaskstreamError(Exception):
    """The service failed in a way that it did not foresee."""

    code = "internal"
    http_status = 500
    grpc_status = "INTERNAL"
    exit_code = 1
    retry_after: int | None = None
    """Seconds after which the same request may succeed. None if repeating it will not help."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details
        """Facts that a program can act on, such as `next_index`."""


class InputError(MaskstreamError):
    """An option or a field of the request is wrong."""

    code = "invalid_request"
    http_status = 422
    grpc_status = "INVALID_ARGUMENT"
    exit_code = 2


class UnknownLabelError(InputError):
    """The model has no such class."""

    code = "unknown_label"


class InvalidPromptError(InputError):
    """A point or box lies outside the frame."""

    code = "invalid_prompt"


class InvalidVideoError(InputError):
    """The file is not a video that can be decoded."""

    code = "invalid_video"


class VideoTruncatedError(InputError):
    """The file is cut off or damaged. The frames before the damage stand."""

    code = "video_truncated"


class InvalidImageError(InputError):
    """The frame is not a whole JPEG, PNG or RGB picture."""

    code = "invalid_image"


class ExportError(InputError):
    """The results cannot be written in this format."""

    code = "export_failed"


class LimitError(InputError):
    """The input is past a limit. `limit` names the setting."""

    code = "limit_exceeded"
    http_status = 413


class SenderStalledError(InputError):
    """An upload stopped arriving."""

    code = "sender_stalled"
    http_status = 408
    grpc_status = "DEADLINE_EXCEEDED"


class UnauthenticatedError(MaskstreamError):
    """The API key is missing or wrong."""

    code = "unauthenticated"
    http_status = 401
    grpc_status = "UNAUTHENTICATED"
    exit_code = 3


class ForbiddenError(MaskstreamError):
    """A service without keys does not take work from another website."""

    code = "forbidden"
    http_status = 403
    grpc_status = "PERMISSION_DENIED"
    exit_code = 3


class ConflictError(MaskstreamError):
    """The session's state does not allow this."""

    code = "conflict"
    http_status = 409
    grpc_status = "FAILED_PRECONDITION"
    exit_code = 4


class FrameConflictError(ConflictError):
    """The frame leaves a gap, or differs from the one sent under its index. Go on from `next_index`."""

    code = "frame_conflict"


class SessionEndedError(ConflictError):
    """The session takes no more input."""

    code = "session_ended"


class SessionNotFoundError(MaskstreamError):
    """This key has no such session: it never existed, was deleted, or expired."""

    code = "session_not_found"
    http_status = 404
    grpc_status = "NOT_FOUND"
    exit_code = 4


class SessionLostError(SessionNotFoundError):
    """The store lost its data, and the session with it. Start a new one."""

    code = "session_lost"
    http_status = 410
    grpc_status = "DATA_LOSS"


class ResultsExpiredError(MaskstreamError):
    """The frame has left a live session's window. Go on from `first_available`."""

    code = "results_expired"
    http_status = 410
    grpc_status = "OUT_OF_RANGE"
    exit_code = 4


class UnavailableError(MaskstreamError):
    """The service or its store cannot be reached."""

    code = "unavailable"
    http_status = 503
    grpc_status = "UNAVAILABLE"
    exit_code = 5
    retry_after: int | None = 1


class NoWorkerError(UnavailableError):
    """No worker took up the work in time."""

    code = "no_worker"
    retry_after = 5


class OverloadedError(UnavailableError):
    """The service is full. `limit` names the setting."""

    code = "overloaded"
    http_status = 429
    grpc_status = "RESOURCE_EXHAUSTED"
    retry_after = 5


class ModelFailedError(MaskstreamError):
    """The model failed on the same frame, or the same step of a file, several times."""

    code = "model_failed"


def error_types(root: type[MaskstreamError] = MaskstreamError) -> Iterator[type[MaskstreamError]]:
    """The whole tree, each error before its children."""
    yield root
    for child in root.__subclasses__():
        yield from error_types(child)


def error_from(code: str, message: str, **details: Any) -> MaskstreamError:
    """Rebuild an error that crossed the wire. A code from a later release is kept, on the root type."""
    kind = next((kind for kind in error_types() if kind.code == code), MaskstreamError)
    error = kind(message, **details)
    error.code = code
    return error
