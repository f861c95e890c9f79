"""How much the decoder takes on."""

from dataclasses import dataclass

from maskstream.errors import LimitError


@dataclass(frozen=True)
class Limits:
    pixels: int = 8192 * 4320
    frames: int | None = None

    def check_size(self, height: int, width: int) -> None:
        if height * width > self.pixels:
            raise LimitError(
                f"A frame of {width}x{height} is over the limit of {self.pixels:,} pixels.", limit="max_pixels"
            )

    def check_frames(self, count: int) -> None:
        if self.frames is not None and count > self.frames:
            raise LimitError(f"The video is over the limit of {self.frames:,} frames.", limit="max_frames")

    @property
    def codec_options(self) -> dict[str, str]:
        """Stops FFmpeg from allocating a huge frame.

        Its error does not say why, and it counts padding. So it gets slack, and `check_size` words the usual refusal.
        """
        return {"max_pixels": str(min(2 * self.pixels + 2**20, 2**31 - 1))}


DEFAULT_LIMITS = Limits()
