"""Videos with sentences and masks, in the MeViS, Ref-YouTube-VOS and Ref-DAVIS layouts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from maskstream_core.datasets.files import DataError, find_video, frame_positions, read_json, read_text, reading
from maskstream_core.datasets.masks import Rle, decoded

META = "meta_expressions.json"
DAVIS_LINE = re.compile(r'(\S+)\s+(\d+)\s+"?(.+?)"?')


@dataclass(frozen=True)
class Expression:
    text: str
    objects: tuple[int, ...]
    """The ids of the objects that it means: one, several or none."""


@dataclass(frozen=True)
class ReferringVideo:
    name: str
    source: Path
    """A folder of frames, or a video file."""
    expressions: tuple[Expression, ...]
    labelled: Mapping[int, Path | Mapping[int, Rle]]
    """The frames that have labels, by position in `source`. Any other frame counts neither way."""

    def masks(self, position: int, size: tuple[int, int]) -> dict[int, np.ndarray]:
        """The boolean mask of each object on a labelled frame, whose height and width are `size`."""
        label = self.labelled[position]
        objects = {identity for expression in self.expressions for identity in expression.objects}
        if isinstance(label, Path):
            with reading(label), Image.open(label) as picture:
                ids = np.asarray(picture)
            if ids.ndim != 2:
                raise DataError(f"{label} is a colour picture. Masks are palette or grey PNGs of object ids.")
            masks = {identity: ids == identity for identity in objects}
        else:
            masks = {identity: decoded(label.get(identity), size) for identity in objects}
        if other := next((mask.shape for mask in masks.values() if mask.shape != size), None):
            raise DataError(f"{self.name}: frame {position} has height and width {size}, but its masks have {other}.")
        return masks


class ExpressionEntry(BaseModel):
    exp: str
    obj_id: int | list[int] | None = None
    anno_id: list[int] | None = None


class VideoEntry(BaseModel):
    expressions: dict[str, ExpressionEntry]
    frames: list[str]


class MetaFile(BaseModel):
    videos: dict[str, VideoEntry]


def read_referring(folder: Path, split: str | None = None) -> list[ReferringVideo]:
    """Read a data set, or one split of it. Masks are decoded only when asked for."""
    if (folder / "davis_text_annotations").is_dir():
        entries = davis_entries(folder, split)
    else:
        folder = folder / split if split else folder
        entries = meta_entries(folder)
    mask_file = folder / "mask_dict.json"
    tracks = read_json(mask_file, dict[int, list[Rle | None]]) if mask_file.exists() else None
    videos = [read_video(folder, name, entry, tracks) for name, entry in entries.items() if entry.expressions]
    if not videos:
        raise DataError(f"{folder} has no video with a sentence.")
    return videos


def meta_entries(folder: Path) -> dict[str, VideoEntry]:
    whole = folder.resolve()
    for path in (folder / META, whole.parent / "meta_expressions" / whole.name / META):
        if path.exists():
            return read_json(path, MetaFile).videos
    raise DataError(f"{folder} has neither {META} nor davis_text_annotations. Does it need a split, such as train?")


def davis_entries(folder: Path, split: str | None) -> dict[str, VideoEntry]:
    """Ref-DAVIS as published: lines of `video object "sentence"`, one file for each set of sentences."""
    sentences: dict[str, dict[str, ExpressionEntry]] = defaultdict(dict)
    for path in sorted((folder / "davis_text_annotations").glob("Davis17_annot*.txt")):
        # One of the published files has stray bytes that are not UTF-8.
        for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
            if match := DAVIS_LINE.fullmatch(line.strip()):
                sentences[match[1]][f"{path.stem}:{number}"] = ExpressionEntry(exp=match[3], obj_id=int(match[2]))
            elif line.strip():
                raise DataError(f'{path}, line {number}: expected `video object "sentence"`.')
    names = read_text(folder / "ImageSets" / "2017" / f"{split}.txt").split() if split else list(sentences)
    return {
        name: VideoEntry(
            expressions=sentences[name],
            frames=sorted(path.stem for path in annotation_folder(folder, name).glob("[!.]*.png")),
        )
        for name in names
    }


def annotation_folder(folder: Path, name: str) -> Path:
    davis = folder / "Annotations" / "480p" / name
    return davis if davis.is_dir() else folder / "Annotations" / name


def read_video(
    folder: Path, name: str, entry: VideoEntry, tracks: Mapping[int, list[Rle | None]] | None
) -> ReferringVideo:
    source = find_video(name, folder / "JPEGImages" / "480p", folder / "JPEGImages", folder / "videos")
    if source is None:
        raise DataError(f"{folder} has neither JPEGImages/{name}/ nor a file videos/{name}.*")
    expressions = []
    for expression in entry.expressions.values():
        objects = expression.obj_id if tracks is None else expression.anno_id
        if objects is None:
            raise DataError(f'{name}: "{expression.exp}" names no object. Is this a split whose labels are withheld?')
        expressions.append(Expression(expression.exp, (objects,) if isinstance(objects, int) else tuple(objects)))

    positions = frame_positions(source, entry.frames)
    labelled: dict[int, Path | Mapping[int, Rle]]
    if tracks is None:
        pictures = annotation_folder(folder, name)
        paths = zip(positions, (pictures / f"{frame}.png" for frame in entry.frames), strict=True)
        labelled = {position: path for position, path in paths if path.exists()}
    else:
        own = {identity for expression in expressions for identity in expression.objects}
        if short := [identity for identity in own if len(tracks.get(identity, ())) != len(positions)]:
            raise DataError(f"{name}: mask_dict.json does not have {len(positions)} masks for anno_id {short[0]}.")
        labelled = {
            position: {identity: rle for identity in own if (rle := tracks[identity][row])}
            for row, position in enumerate(positions)
        }
    if not labelled:
        raise DataError(f"{name} has no labelled frame: {annotation_folder(folder, name)} holds none of its masks.")
    return ReferringVideo(name, source, tuple(expressions), labelled)
