"""One labelled clip, written in each referring layout."""

import json

import numpy as np
from PIL import Image

from tests.training.shapes import encoded, write_frames

LAYOUTS = {"mevis": "valid_u", "youtube": "train", "davis": "val"}
"""Each with the name of its split."""


def write_layout(root, layout, images, masks, sentences, labelled):
    """`masks` is (T, N, H, W), and sentence n means object n + 1. Only the `labelled` frames get masks."""
    split, names = LAYOUTS[layout], [f"{index:05}" for index in labelled]
    home, size = (root, "480p") if layout == "davis" else (root / split, "")
    write_frames(home / "JPEGImages" / size / "clip", images)
    files = {}
    if layout == "mevis":
        entries = [{"exp": text, "obj_id": [n], "anno_id": [70 + n]} for n, text in enumerate(sentences)]
        tracks = {70 + n: [encoded(m) if m.any() else None for m in masks[labelled, n]] for n in range(len(sentences))}
        files[home / "mask_dict.json"] = json.dumps(tracks)
    else:
        entries = [{"exp": text, "obj_id": str(n)} for n, text in enumerate(sentences, 1)]
        (home / "Annotations" / size / "clip").mkdir(parents=True)
        for name, frame in zip(names, masks[labelled], strict=True):
            picture = Image.fromarray(np.uint8(frame.any(0) * (1 + frame.argmax(0))))
            picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
            picture.save(home / "Annotations" / size / "clip" / f"{name}.png")
    if layout == "davis":
        lines = [f'clip {n} "{text}"' for n, text in enumerate(sentences, 1)] + ['bear 1 "a bear in another split"']
        files[root / "davis_text_annotations" / "Davis17_annot1.txt"] = "\n".join(lines)
        files[root / "ImageSets" / "2017" / f"{split}.txt"] = "clip\n"
    else:
        meta = {"videos": {"clip": {"expressions": dict(enumerate(entries)), "frames": names}}}
        folder = home if layout == "mevis" else root / "meta_expressions" / split
        files[folder / "meta_expressions.json"] = json.dumps(meta, indent=1)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return list(files)


def resave_as_notepad(path):
    """With a byte-order mark, Windows line ends and blank lines."""
    path.write_bytes(("\n" + path.read_text().replace("\n", "\n\n") + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
