"""The client for ordinary programs. It runs the asynchronous one on a thread."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, Self

from maskstream.client.asynchronous import AsyncClient
from maskstream.client.live import AsyncSession, Prompts
from maskstream.client.pictures import Picture
from maskstream.client.results import AsyncResults
from maskstream.client.service import PATIENCE, Addresses
from maskstream.client.sources import Source
from maskstream.client.stream import AsyncStream
from maskstream.loop import iterate, wait
from maskstream.records import EndRecord, FrameRecord, Record, SessionWarning


class Results:
    """Iterate for the frames, or over `records()` for everything. The work runs while you read, and only once."""

    def __init__(self, results: AsyncResults) -> None:
        self._results = results

    def __iter__(self) -> Generator[FrameRecord]:
        return iterate(aiter(self._results))

    def records(self) -> Generator[Record]:
        return iterate(self._results.records())

    @property
    def session(self) -> str | None:
        return self._results.session

    @property
    def warnings(self) -> list[SessionWarning]:
        return self._results.warnings


class Stream(Results):
    _results: AsyncStream

    def update(self, *expressions: str, prompts: Prompts = ()) -> None:
        """Change the sentences or add prompts, for the frames not yet sent. Ids carry on."""
        wait(self._results.update(*expressions, prompts=prompts))

    def stop(self) -> None:
        """Read no more of the source. The results run on to their end."""
        wait(self._results.stop())

    @property
    def lag(self) -> float:
        return self._results.lag

    @property
    def skipped(self) -> int:
        return self._results.skipped


class Session:
    def __init__(self, session: AsyncSession) -> None:
        self._session = session

    def __enter__(self) -> Self:
        wait(self._session.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        wait(self._session.__aexit__())

    @property
    def id(self) -> str:
        return self._session.id

    def track(self, picture: Picture, time: float | None = None) -> FrameRecord:
        """The objects on the next picture: an RGB array, or the bytes of a JPEG or PNG file."""
        return wait(self._session.track(picture, time))

    def update(self, *expressions: str, prompts: Prompts = ()) -> None:
        """Change the sentences or add prompts, from the next picture on. Ids carry on."""
        wait(self._session.update(*expressions, prompts=prompts))

    def end(self) -> EndRecord:
        return wait(self._session.end())


class Client:
    """A maskstream service. It holds nothing open between calls, and threads may share it.

    `url` takes files and `grpc` live frames; each may list several frontends. `patience` is the seconds for which a
    lost service or camera is tried again. The other defaults come from `MASKSTREAM_<NAME>`.
    """

    def __init__(
        self,
        url: Addresses | None = None,
        *,
        grpc: Addresses | None = None,
        api_key: str | None = None,
        ca_file: str | Path | None = None,
        patience: float = PATIENCE,
    ) -> None:
        self._client = AsyncClient(url, grpc=grpc, api_key=api_key, ca_file=ca_file, patience=patience)

    def segment(self, video: str | Path, *expressions: str, **options: Any) -> Results:
        """Segment a file or a folder of frames, judging the sentences over all of it. See `SessionOptions`."""
        return Results(self._client.segment(video, *expressions, **options))

    def stream(self, source: Source, *expressions: str, **options: Any) -> Stream:
        """Send a camera, URL or file live, or any iterable of pictures or of (picture, seconds)."""
        return Stream(self._client.stream(source, *expressions, **options))

    def session(self, *expressions: str, **options: Any) -> Session:
        """A live session for `with`, to be given one picture at a time."""
        return Session(self._client.session(*expressions, **options))
