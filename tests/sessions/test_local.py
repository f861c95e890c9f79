import sys
from types import SimpleNamespace

import pytest

from maskstream.errors import InvalidVideoError
from maskstream.options import SessionOptions
from maskstream.settings import Settings
from maskstream.worker import LocalService
from maskstream_core.types import ModelUnavailableError
from tests.sessions.helpers import anonymous, results
from tests.support.toy import toy_engine


async def test_the_local_service_reads_files_in_place_with_no_limits(tmp_path, monkeypatch, clip):
    loads = []
    loading = SimpleNamespace(load_engine=lambda config: loads.append(config) or toy_engine())
    monkeypatch.setitem(sys.modules, "maskstream_core.loading", loading)
    (good := tmp_path / "a clip \udcff.mov").write_bytes(clip)
    (bad := tmp_path / "notes.mp4").write_text("not a video")
    async with LocalService(Settings(max_upload_bytes=10, max_queued_bytes=10, max_frames=3)) as service:
        with pytest.raises(InvalidVideoError):
            async with service.segment(bad, SessionOptions()):
                pass
        assert loads == []
        runs = []
        for _ in range(2):
            async with service.segment(good, SessionOptions()) as session:
                runs.append(anonymous(await results(session)))
    assert runs[0] == runs[1]
    assert (runs[0][-1]["frames"], len(loads)) == (40, 1)


async def test_the_local_service_passes_on_why_a_model_did_not_load(tmp_path, monkeypatch, clip):
    def load_engine(config):
        raise ModelUnavailableError("no such model")

    monkeypatch.setitem(sys.modules, "maskstream_core.loading", SimpleNamespace(load_engine=load_engine))
    (path := tmp_path / "clip.mov").write_bytes(clip)
    with pytest.raises(ModelUnavailableError):
        async with LocalService(Settings()) as service, service.segment(path, SessionOptions()):
            pass
