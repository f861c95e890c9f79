"""The command line over toy models that load once the file `GATE` exists, or fail to if it holds a message."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

from maskstream.cli import main
from maskstream_core.types import ModelUnavailableError
from tests.support.processes import wait_for
from tests.support.toy import toy_engine


def load_engine(config):
    gate = Path(os.environ["GATE"])
    wait_for(gate.exists)
    if message := gate.read_text():
        raise ModelUnavailableError(message)
    return toy_engine()


if __name__ == "__main__":
    sys.modules["maskstream_core.loading"] = SimpleNamespace(load_engine=load_engine)
    main()
