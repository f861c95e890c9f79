"""Cameras and network streams. This opens whatever it is told to, so it is for the client and never the service."""

import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from maskstream.errors import InvalidVideoError
from maskstream.video.file import VideoFile
from maskstream.video.folder import as_file
from maskstream.video.limits import DEFAULT_LIMITS
from maskstream.video.picture import Converter
from maskstream.video.stream import Stream
from maskstream_core.types import Frame

TIMEOUT = 15.0


def is_live(source: str) -> bool:
    """Whether the source is a camera ("0", "/dev/video0") or a URL, which set their own pace."""
    return "://" in source or source.startswith("/dev/video") or (source.isdecimal() and not Path(source).exists())


def live_frames(source: str) -> Iterator[Frame]:
    """Full-size frames from a camera, URL, file or folder, as fast as it gives them."""
    if not is_live(source):
        with as_file(Path(source)) as path:
            video = VideoFile.from_path(path)
            video.probe()
            yield from video.frames(full_size=True)
            video.check_whole()
        return
    convert = Converter(full_size=True)
    with _open(source) as container:
        stream = Stream(container, DEFAULT_LIMITS)
        # Each decoding thread would hold a frame back.
        for picture in stream.pictures(threads=1):
            yield convert(picture.load(), picture.index, picture.time)
        # A feed that drops often looks like a clean end, but only a recording has a duration.
        if container.duration is None or stream.lost_frames:
            raise InvalidVideoError(f"{_without_secrets(source)} stopped sending.")


def _open(source: str) -> InputContainer:
    if "://" in source:
        # Over UDP, lost packets smear the picture.
        name, driver, options = source, None, {"rtsp_flags": "prefer_tcp"}
    elif sys.platform == "darwin":
        name, driver, options = f"{source}:none", "avfoundation", {"framerate": "30"}
    else:
        name, driver, options = f"/dev/video{source}" if source.isdecimal() else source, "v4l2", {}
    try:
        return av.open(name, "r", format=driver, options=options, timeout=TIMEOUT)
    except av.FFmpegError as error:
        # The error's own text has the URL, password and all.
        reason = "no answer" if isinstance(error, av.ExitError) else error.strerror
        raise InvalidVideoError(f"Cannot open {_without_secrets(name)}: {reason}.") from None


def _without_secrets(source: str) -> str:
    parts = urlsplit(source)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if parts.scheme else source
