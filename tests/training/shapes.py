"""Generated clips of coloured shapes, and the files that label them."""

import json

import cv2
import numpy as np
from pycocotools import mask as coco_mask

SIDE = 64
CLASSES = ["disc", "bar"]
COLOURS = np.array([[(230, 40, 40), (235, 225, 40)], [(40, 210, 40), (50, 70, 240)]])
"""Two for each class."""


def shape_clip(seed, length=6):
    """Two shapes that pass each other. Returns (T, H, W, 3) images, (T, 2, H, W) masks and the two classes."""
    random = np.random.default_rng(seed)
    classes = random.integers(2, size=2)
    colours = COLOURS[classes, random.permutation(2)]
    rows, turned = random.uniform(12, 20, 2) + np.array([0, 32]), random.random() < 0.5
    y, x = np.mgrid[:SIDE, :SIDE]
    masks = np.zeros((length, 2, SIDE, SIDE), bool)
    for number, kind in enumerate(classes):
        for frame, column in enumerate(np.linspace(*random.permutation([14, 50]), length)):
            across, down = (x - column, y - rows[number]) if turned else (x - rows[number], y - column)
            masks[frame, number] = (abs(across) < 14) & (abs(down) < 7) if kind else np.hypot(across, down) < 12
    images = random.integers(118, 138, (length, SIDE, SIDE, 3), dtype=np.uint8)
    for number, colour in enumerate(colours):
        images[masks[:, number]] = colour
    return images, masks, classes


def encoded(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def write_frames(folder, images):
    folder.mkdir(parents=True)
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index:05}.png"), image[..., ::-1])


def write_vis(folder, seeds, name="videos.json"):
    videos, annotations = [], []
    for seed in seeds:
        images, masks, classes = shape_clip(seed)
        write_frames(folder / "frames" / f"clip{seed}", images)
        names = [f"clip{seed}/{index:05}.png" for index in range(len(images))]
        videos.append({"id": seed, "height": SIDE, "width": SIDE, "file_names": names})
        annotations += [
            {"video_id": seed, "category_id": int(kind) + 1, "segmentations": [encoded(mask) for mask in tube]}
            for kind, tube in zip(classes, masks.swapaxes(0, 1), strict=True)
        ]
    categories = [{"id": number, "name": label} for number, label in enumerate(CLASSES, 1)]
    (folder / name).write_text(json.dumps({"videos": videos, "annotations": annotations, "categories": categories}))
    return folder / name


def write_coco(folder, seeds):
    """First frames as stills, with polygons, and with other ids and spellings for the classes."""
    images, annotations = [], []
    (folder / "stills").mkdir()
    for seed in seeds:
        frames, masks, classes = shape_clip(seed)
        cv2.imwrite(str(folder / "stills" / f"{seed}.png"), frames[0, ..., ::-1])
        images.append({"id": seed, "height": SIDE, "width": SIDE, "file_name": f"{seed}.png"})
        for kind, mask in zip(classes, masks[0], strict=True):
            outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            polygons = [(outline.ravel() + 0.5).tolist() for outline in outlines]
            annotations.append({"image_id": seed, "category_id": 20 - int(kind), "segmentation": polygons})
    categories = [{"id": 20, "name": "Disc"}, {"id": 19, "name": "brick"}]
    (folder / "stills.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / "stills.json"


def write_squares(folder, image_id=1, ids=(0, 0, 0)):
    """One COCO still of three red squares, which the toy segmenter takes for people."""
    (folder / "images").mkdir(parents=True)
    image, corners = np.full((240, 320, 3), 60, np.uint8), [(60, 80), (140, 60), (220, 110)]
    for x, y in corners:
        image[y : y + 44, x : x + 44] = 0, 0, 255
    cv2.imwrite(folder / "images" / "a.png", image)
    squares = [[x, y, x + 44, y, x + 44, y + 44, x, y + 44] for x, y in corners]
    file = {
        "images": [{"id": image_id, "height": 240, "width": 320, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "person"}],
        "annotations": [
            {"id": id, "image_id": image_id, "category_id": 1, "segmentation": [square]}
            for id, square in zip(ids, squares, strict=True)
        ],
    }
    (folder / "instances.json").write_text(json.dumps(file))
