"""The real command line over the toy engine: `python -m tests.support.toy_cli worker ...`.

`TOY_DELAY` is the seconds that each keyframe takes, and `TOY_NAME` names the models.
"""

import os
import sys
from types import SimpleNamespace


def load_engine(config):
    from tests.support.toy import toy_engine

    named = {"name": os.environ["TOY_NAME"]} if "TOY_NAME" in os.environ else {}
    return toy_engine(delay=float(os.environ.get("TOY_DELAY", 0)), **named)


if __name__ == "__main__":
    sys.modules["maskstream_core.loading"] = SimpleNamespace(load_engine=load_engine)
    from maskstream.cli import main

    main()
