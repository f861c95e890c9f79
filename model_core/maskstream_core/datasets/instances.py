"""Instance annotations: YouTube-VIS and OVIS files for videos, COCO files for stills."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field, PositiveInt

from maskstream_core.datasets.files import DataError, read_json
from maskstream_core.datasets.masks import Segmentation


class Category(BaseModel):
    id: int
    name: str = Field(min_length=1)


class Tube(BaseModel):
    """One object through a video, true or predicted. A frame where it is not visible has None."""

    id: int = 0
    video_id: int
    category_id: int
    segmentations: list[Segmentation | None]
    iscrowd: bool = False


class ScoredTube(Tube):
    score: float = Field(allow_inf_nan=False)


class VideoEntry(BaseModel):
    id: int
    height: PositiveInt
    width: PositiveInt
    file_names: list[str] = Field(min_length=1)

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


class VisFile(BaseModel):
    videos: list[VideoEntry] = Field(min_length=1)
    categories: list[Category] = Field(min_length=1)
    annotations: list[Tube] | None = None
    """Missing from the splits whose labels are withheld."""

    def by_video(self, tubes: Sequence[Tube], source: Path | str) -> dict[int, list[Tube]]:
        """Group tubes, having checked that they belong to these videos and categories."""
        videos, categories = {video.id: video for video in self.videos}, {entry.id for entry in self.categories}
        groups = defaultdict(list)
        for number, tube in enumerate(tubes):
            where = f"{source}: entry {number}"
            if (video := videos.get(tube.video_id)) is None:
                raise DataError(f"{where} has the unknown video_id {tube.video_id}.")
            if tube.category_id not in categories:
                raise DataError(f"{where} has the unknown category_id {tube.category_id}.")
            if len(tube.segmentations) != len(video.file_names):
                raise DataError(f"{where} has {len(tube.segmentations)} masks for {len(video.file_names)} frames.")
            if any(isinstance(mask, dict) and mask["size"] != video.size for mask in tube.segmentations):
                raise DataError(f"{where} has a mask whose size is not its video's height and width, {video.size}.")
            groups[tube.video_id].append(tube)
        return groups


class ImageEntry(BaseModel):
    id: int
    height: PositiveInt
    width: PositiveInt
    file_name: str


class CocoAnnotation(BaseModel):
    id: int = 0
    image_id: int
    category_id: int
    segmentation: Segmentation
    iscrowd: bool = False


class CocoFile(BaseModel):
    images: list[ImageEntry]
    categories: list[Category]
    annotations: list[CocoAnnotation]


def read_vis(path: Path) -> VisFile:
    file = read_json(path, VisFile)
    file.by_video(file.annotations or [], path)
    return file


def read_coco(path: Path) -> VisFile:
    """Read stills as videos of one frame."""
    coco = read_json(path, CocoFile)
    if not coco.images or not coco.categories:
        raise DataError(f"{path} has no images or no categories.")
    file = VisFile(
        videos=[VideoEntry(file_names=[image.file_name], **image.model_dump()) for image in coco.images],
        categories=coco.categories,
        annotations=[
            Tube.model_construct(
                id=entry.id,
                video_id=entry.image_id,
                category_id=entry.category_id,
                segmentations=[entry.segmentation],
                iscrowd=entry.iscrowd,
            )
            for entry in coco.annotations
        ],
    )
    file.by_video(file.annotations or [], path)
    return file


def class_key(name: str) -> str:
    """Data sets spell one class as `tennis racket`, `tennis_racket` or `Tennis_racket`."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()
