"""What the fixtures in each release's folder were made from."""

from tests.engine.driving import scene

FRAMES = 48
STOP = 20
"""How many frames a session had when its worker was killed. The green shape comes in after that."""
TEXT_EXPORTS = "ndjson", "coco", "ytvis", "mot"

_SENTENCES = ["the red one", "the white one", "the green one"]
_ON_BLUE = [{"frame": frame, "points": [{"x": 132 - frame, "y": 100}]} for frame in (2, 36)]
_ON_WHITE = {"frame": 2, "points": [{"x": 64, "y": 60}]}

SESSIONS = {
    "finished": (None, {"expressions": _SENTENCES}),
    "live": ("live", {}),
    "live with sentences": ("live", {"expressions": _SENTENCES, "prompts": _ON_BLUE[:1]}),
    "file": ("track", {"prompts": [_ON_WHITE, _ON_BLUE[1]]}),
    "file in track": ("track", {"expressions": _SENTENCES}),
    "file in select": ("select", {"expressions": _SENTENCES}),
    "file in render": ("render", {"expressions": _SENTENCES, "prompts": _ON_BLUE[1:]}),
}
"""The stage in which each was stopped, and its options. Each has the Redis database of its position."""


def images():
    late = [{"green": (5, 120 - step)} if step > 25 else {} for step in range(FRAMES)]
    return [scene(red=(10 + n, 5), white=(50 + n, 50), blue=(120 - n, 90), **late[n]) for n in range(FRAMES)]
