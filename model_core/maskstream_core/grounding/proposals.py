"""The region model's best boxes for a subject, and what else it says of each."""

import numpy as np

from maskstream_core.geometry import areas, distinct, intersections
from maskstream_core.grounding.vocabulary import Vocabulary, caption
from maskstream_core.interfaces import Proposals, RegionModel, Regions
from maskstream_core.language.subject import Subject

_MOST = 100
_REACH = 3.5
"""A box whose logit is further than this below the best is not kept."""
_LARGEST = 0.9
"""A box over more of the picture answers to what the scene is about, such as "ice skates" to a rink."""
_REPEAT_IOU = 0.4
_INSIDE = 0.8
"""The share of a box that lies in another which holds it."""
_CLUTTER_RANK = 40
"""The logit at this rank says what the phrase gets for things that it does not name."""


def propose(model: RegionModel, vocabulary: Vocabulary, regions: Regions, subject: Subject) -> Proposals:
    # With its details alone, "a hat with a ribbon" may find the ribbon.
    noun, phrase = (model.query(caption(words)) for words in (subject.noun, subject.phrase))
    logits = regions.embeddings @ (noun + phrase) / 2
    order = np.argsort(-logits, kind="stable")
    order = order[(areas(regions.boxes[order]) > 0) & (areas(regions.boxes[order]) < _LARGEST)]
    clutter = logits[order[min(_CLUTTER_RANK, len(order) - 1)]]
    order = order[logits[order] > logits[order[0]] - _REACH][: 2 * _MOST]
    kept = distinct(regions.boxes[order], _REPEAT_IOU)[:_MOST]
    boxes, own = regions.boxes[order[kept]], logits[order[kept]]

    rival = (regions.embeddings[order[kept]] @ vocabulary.queries[vocabulary.unlike(noun)].T).max(1)
    inside = (intersections(boxes, boxes) > _INSIDE * areas(boxes)[:, None]) & ~np.eye(len(boxes), dtype=bool)
    lead = own - own[:, None] + _REACH
    features = [
        (own - rival).clip(max=0.5),
        own - clutter,
        np.log(areas(boxes)),
        (inside * lead).max(1, initial=0),
        (inside.T * lead).max(1, initial=0),
        np.log1p(np.arange(len(boxes))),
    ]
    return Proposals(boxes, own, np.column_stack(features).astype(np.float32))
