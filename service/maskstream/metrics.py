"""Prometheus metrics. Memory and CPU come from the library's own `process_*` series."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

# Frontends
REQUESTS = Counter("maskstream_requests", "Requests, by `ok` or the error's code.", ["protocol", "route", "code"])
REQUEST_SECONDS = Histogram(
    "maskstream_request_seconds", "Time to the end of a response.", ["protocol", "route"], buckets=_SECONDS
)
SESSIONS = Counter("maskstream_sessions", "Sessions created.")

# The whole service, as each frontend sees it in the store: aggregate with max, not sum.
QUEUE_LENGTH = Gauge("maskstream_queue_length", "Sessions that need a worker or have one, live streams included.")
QUEUE_WAITING = Gauge("maskstream_queue_waiting", "Sessions that no worker has taken up.")
QUEUE_AGE = Gauge("maskstream_queue_age_seconds", "How long the oldest of those has waited.")
QUEUED_BYTES = Gauge("maskstream_queued_bytes", "Bytes of videos and frames that await their results.")
WORKERS = Gauge("maskstream_workers", "Workers that are alive.")
STORE_UP = Gauge("maskstream_store_up", "1 if the store answers.")

# Workers
FRAMES = Counter("maskstream_frames", "Frame records committed.")
DROPPED_FRAMES = Counter("maskstream_dropped_frames", "Live frames skipped with the caller's leave.")
KEYFRAMES = Counter("maskstream_keyframes", "Frames that went through the heavy models.")
BATCH_SIZE = Histogram("maskstream_batch_size", "Items in a model call.", buckets=(1, 2, 4, 8, 16, 32, 64))
STAGE_SECONDS = Histogram(
    "maskstream_stage_seconds",
    "Time in one step: `track`, `select` or `render` of a file, `live` for a frame, or `commit`.",
    ["stage"],
    buckets=_SECONDS,
)
TURN_WAIT_SECONDS = Histogram(
    "maskstream_turn_wait_seconds", "How long a session with work waited for a thread.", buckets=_SECONDS
)
LIVE_SESSIONS = Gauge("maskstream_live_sessions", "Live streams that this worker holds.")
FILE_SESSIONS = Gauge("maskstream_file_sessions", "Files that this worker holds.")
TAKEOVERS = Counter("maskstream_takeovers", "Sessions taken from a worker that fell silent.")
HANDOVERS = Counter("maskstream_handovers", "Sessions given up for another worker to go on with.")
SESSION_ERRORS = Counter("maskstream_session_errors", "Sessions closed by an error record.", ["code"])


def observe_engine(name: str, value: float) -> None:
    """The engine's observer."""
    if name == "batch_size":
        BATCH_SIZE.observe(value)
    elif name == "keyframe":
        KEYFRAMES.inc(value)
