"""What every writer is given."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from maskstream.errors import ExportError
from maskstream.records import EndRecord, ErrorRecord, FrameRecord, Record, SessionWarning, StartRecord, TrackEndRecord
from maskstream.video import VideoFile


@dataclass
class Results:
    """One pass over a session's records, narrowed to the chosen ids."""

    source: Iterable[Record]
    video: VideoFile | None
    ids: Collection[int] | None
    name: str

    expected_size: tuple[int, int] | None = field(default=None, init=False)
    """If a writer sets it, records that start with another size are refused."""
    size: tuple[int, int] = field(default=(0, 0), init=False)
    """The height and width of the frame last given. An empty frame is taken to be as large as the one before."""
    expressions: list[str] = field(default_factory=list, init=False)
    redact: bool = field(default=False, init=False)
    warnings: list[SessionWarning] = field(default_factory=list, init=False)

    def records(self) -> Iterator[Record]:
        """Raises after the last record unless the results were whole and held every chosen id."""
        chosen = set(self.ids or ())
        missing, whole = set(chosen), False
        for record in self.source:
            if whole:
                raise ExportError("The records go on after their end. Export one session at a time.")
            match record:
                case StartRecord():
                    self.size = record.height, record.width
                    self.expressions, self.redact = record.expressions, record.redact
                    if self.expected_size not in (None, self.size):
                        raise ExportError(f"The records are from another video, of {record.width}x{record.height}.")
                case FrameRecord():
                    if self.size == (0, 0):
                        raise ExportError("The records lack their start record.")
                    self.size = record.objects[0].mask.size if record.objects else self.size
                    if chosen:
                        record = record.with_only(chosen)
                        missing -= {tracked.id for tracked in record.objects}
                case TrackEndRecord() if chosen and record.id not in chosen:
                    continue
                case ErrorRecord():
                    raise record.error()
                case EndRecord():
                    self.warnings, whole = record.warnings, True
            yield record
        if not whole:
            raise ExportError("The records stop before their end record, so they are not whole.")
        if missing:
            raise ExportError(f"The records hold no object with id {', '.join(map(str, sorted(missing)))}.")

    def frames(self) -> Iterator[FrameRecord]:
        return (record for record in self.records() if isinstance(record, FrameRecord))
