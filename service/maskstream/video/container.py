"""Opening an untrusted file with FFmpeg."""

import io
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard, Disposition, Stream

from maskstream.errors import InvalidVideoError
from maskstream.video.limits import Limits

# Every demuxer here reads only the file that it is given. Playlists (concat, hls, dash, sdp, image2) open other files
# and addresses, and tty and its kin draw any text file as a video.
CONTAINERS = "mov matroska avi asf flv live_flv mpegts mpeg mxf gxf lxf nut ogg rm dv ivf yuv4mpegpipe wtv swf nsv nuv"
RECORDERS = "dhav ifv hxvs cine ser mpjpeg ty pva bink smk flic"
BARE_STREAMS = "h261 h263 h264 hevc vvc av1 obu apv m4v mpegvideo vc1 dirac dnxhd mjpeg cavsvideo"
PICTURES = "gif apng jpeg_pipe jpeg_mpf png_pipe bmp_pipe tiff_pipe webp_pipe ppm_pipe pgm_pipe"
DEMUXERS = ",".join(f"{CONTAINERS} {RECORDERS} {BARE_STREAMS} {PICTURES}".split())


class _Nameless:
    """Hides a file's name, so that FFmpeg goes by what the file holds."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self.read, self.tell = file.read, file.tell
        file.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """A damaged index can point anywhere. FFmpeg expects a status for that, not an exception."""
        position = offset + (0, self._file.tell(), self._size)[whence]
        return self._file.seek(position) if 0 <= position <= self._size else -1


def open_container(file: BinaryIO, limits: Limits) -> InputContainer:
    options = {"protocol_whitelist": "none", "format_whitelist": DEMUXERS, **limits.codec_options}
    try:
        return av.open(cast(BinaryIO, _Nameless(file)), "r", options=options)
    except av.FFmpegError as error:
        raise InvalidVideoError("The file has no video stream: it is not a video, or its header is damaged.") from error


def video_stream(container: InputContainer, limits: Limits) -> av.VideoStream:
    """The stream that a player would show, set up for decoding."""
    artwork = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & artwork]
    if not streams:
        raise InvalidVideoError("The file has no video stream.")
    streams = [stream for stream in streams if stream.cctx is not None]
    if not streams:
        raise InvalidVideoError("The video's codec is unknown. Convert it to H.264, for example.")
    stream = max(
        streams, key=lambda each: (Disposition.default in each.disposition, each.cctx.width * each.cctx.height)
    )
    limits.check_size(stream.cctx.height, stream.cctx.width)
    stream.cctx.options = {**limits.codec_options}
    return stream


def read_only(container: InputContainer, stream: Stream) -> None:
    """Lets the demuxer skip the bytes of the other streams."""
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all


def clock_may_restart(container: InputContainer) -> bool:
    return bool(container.format.flags & Flags.ts_discont.value)
