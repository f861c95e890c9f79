import signal
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from maskstream.cli import main
from maskstream.records import RECORD
from tests.client.clips import save_video
from tests.support.toy import toy_engine


def parse(text):
    return [RECORD.validate_json(line) for line in text.splitlines()]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def records(self):
        return parse(self.out)

    @property
    def frames(self):
        return [record for record in self.records if record.type == "frame"]


@pytest.fixture
def loads(monkeypatch):
    """Puts toy models in the place of the real ones, and lists each time that they are loaded."""
    configs = []
    loading = SimpleNamespace(load_engine=lambda config: configs.append(config) or toy_engine())
    monkeypatch.setitem(sys.modules, "maskstream_core.loading", loading)
    return configs


@pytest.fixture
def maskstream(loads, tmp_path, monkeypatch, capfd):
    """Runs a command in this process, in a folder that holds clip.mp4."""
    monkeypatch.chdir(tmp_path)
    save_video(tmp_path / "clip.mp4")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["maskstream", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return Outcome(stopped.value.code, *capfd.readouterr())

    return run
