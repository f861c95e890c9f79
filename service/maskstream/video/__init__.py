"""The one decoder: files, folders of frames, stills and live sources go in, upright RGB frames come out."""

from maskstream.video.file import VideoFile, VideoInfo
from maskstream.video.folder import as_file
from maskstream.video.limits import Limits
from maskstream.video.live import is_live, live_frames
from maskstream.video.still import check_raw, check_still, decode_raw, decode_still, encode_jpeg, read_picture
from maskstream.video.timing import Sampling

__all__ = [
    "Limits",
    "Sampling",
    "VideoFile",
    "VideoInfo",
    "as_file",
    "check_raw",
    "check_still",
    "decode_raw",
    "decode_still",
    "encode_jpeg",
    "is_live",
    "live_frames",
    "read_picture",
]
