"""The real command line over the toy engine: `python -m tests.support.toy_cli worker ...`.

`TOY_DELAY` is the seconds that each keyframe takes, and `TOY_NAME` names the models. `TOY_TRAP` is the path of a file
that may come to hold `STAGE FRAME SIGNAL`: the first worker to get that far removes it and sends itself the signal.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace


def load_engine(config):
    from tests.support.toy import toy_engine

    named = {"name": os.environ["TOY_NAME"]} if "TOY_NAME" in os.environ else {}
    engine = toy_engine(delay=float(os.environ.get("TOY_DELAY", 0)), **named)
    if "TOY_TRAP" in os.environ:
        set_trap(engine, Path(os.environ["TOY_TRAP"]))
    return engine


def set_trap(engine, trap):
    from maskstream.worker import file

    file.TURN_SECONDS = 0  # The toy would otherwise get through a whole stage between two commits.
    step, run = engine.step, engine.run

    def spring(stage, done):
        with suppress(FileNotFoundError):
            wanted, frame, signal = trap.read_text().split()
            if stage == wanted and done >= int(frame):
                trap.unlink()
                os.kill(os.getpid(), int(signal))

    def trapped_step(state, frame, *rest):
        spring("live", frame.index)
        return step(state, frame, *rest)

    def trapped_run(*arguments):
        for taken in run(*arguments):
            spring(taken.stage, taken.done)
            yield taken

    engine.step, engine.run = trapped_step, trapped_run


if __name__ == "__main__":
    sys.modules["maskstream_core.loading"] = SimpleNamespace(load_engine=load_engine)
    from maskstream.cli import main

    main()
