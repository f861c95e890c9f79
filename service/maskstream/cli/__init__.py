"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import signal
import sys

from maskstream.cli.app import app
from maskstream.cli.console import EXPECTED_ERRORS, report


def main() -> None:
    # PyTorch's idle threads would otherwise spin, on cores that the networks need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Unwind, so that no temporary file or session is left behind. The servers install their own handler.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="maskstream")
    except EXPECTED_ERRORS as error:
        sys.exit(report(error))
