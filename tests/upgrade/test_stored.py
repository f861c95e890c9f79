"""What release 0.1.0 left in Redis and on disk, under today's code."""

import io
import json
import lzma
from pathlib import Path

import av
import httpx
import pytest
import redis
import torch
from safetensors.torch import load_file

from maskstream.records import RECORD
from maskstream.sessions import open_store
from maskstream.settings import Settings
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM
from tests.engine.driving import iou
from tests.sessions.helpers import png
from tests.support.toy import toy_engine
from tests.support.workers import running_worker
from tests.upgrade.stored import FRAMES, SESSIONS, STOP, images

RELEASE = Path(__file__).parent / "0.1.0"
EXPECTED = json.loads(lzma.decompress((RELEASE / "sessions.json.xz").read_bytes()))


@pytest.fixture(scope="module")
def server(module_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    (folder / "dump.rdb").write_bytes(lzma.decompress((RELEASE / "dump.rdb.xz").read_bytes()))
    return module_cluster.redis("--dir", folder)


@pytest.fixture
def session(server, cluster, name):
    """The stored session over HTTP, with its records so far. A worker takes it over once those have been read."""
    url, settings = f"{server.url}/{list(SESSIONS).index(name)}", Settings(lease=1)
    key = f"maskstream:{{{EXPECTED[name]['path'].rpartition('/')[2]}}}"
    with redis.Redis.from_url(url) as client:
        for own in client.scan_iter():
            client.expire(own, 3600)
        assert name == "finished" or client.hget(key, "state")[0] == 1
        committed = [fields[b"v"].decode().strip() for _, fields in client.xrange(f"{key}:results")]
    with (
        httpx.Client(base_url=cluster.frontend(url).url + EXPECTED[name]["path"], timeout=60) as http,
        open_store(Settings(redis_url=url)) as store,
        running_worker(store, toy_engine(), settings),
    ):
        yield http, committed


@pytest.mark.parametrize("name", ["finished"])
def test_finished_results_and_their_exports_are_unchanged(session, name):
    http, _ = session
    for form, text in EXPECTED[name]["exports"].items():
        assert http.get("/results", params={"format": form}).text == text
    with av.open(io.BytesIO(http.get("/results", params={"format": "blur"}).content)) as blurred:
        assert len(list(blurred.decode(video=0))) == FRAMES


@pytest.mark.parametrize("name", [name for name in SESSIONS if name != "finished"])
def test_a_session_that_was_under_way_ends_as_it_would_have(session, name):
    http, committed = session
    if SESSIONS[name][0] == "live":
        for index, image in list(enumerate(images()))[STOP:]:
            http.put(f"/frames/{index}", content=png(image)).raise_for_status()
        http.post("/end").raise_for_status()
    lines = http.get("/results").text.splitlines()
    assert lines[1 : 1 + len(committed)] == committed != []

    ours, theirs = (
        [RECORD.validate_json(line) for line in own] for own in (lines, EXPECTED[name]["results"].splitlines())
    )
    assert [record.type for record in ours if record.type != "progress"] == [
        r.type for r in theirs if r.type != "progress"
    ]
    progress = [(("track", "select", "render").index(r.stage), r.done) for r in ours if r.type == "progress"]
    assert progress == sorted(set(progress))
    assert ours[-1] == theirs[-1]

    # An object that had been returned keeps its id. One that had not may get another, but only one.
    renumbered = {own["id"]: own["id"] for line in committed for own in json.loads(line).get("objects", ())}
    for now, then in zip(*([r for r in own if r.type == "frame"] for own in (ours, theirs)), strict=True):
        assert (now.index, now.time, len(now.objects)) == (then.index, then.time, len(then.objects))
        for old in then.objects:
            (new,) = (own for own in now.objects if iou(own.mask.decode(), old.mask.decode()) > 0.8)
            assert (new.expressions, new.prompts) == (old.expressions, old.prompts)
            assert new.label == old.label or (old.label, new.label) == ("object", "white shape")
            assert new.id == renumbered.setdefault(old.id, new.id)
    assert len(set(renumbered.values())) == len(renumbered) >= 3


@torch.no_grad()
def test_trained_weights_load_and_answer_as_they_did():
    example = load_file(RELEASE / "example.safetensors")
    answers = TrackingHead.load(RELEASE)(example["logits"], example["features"])
    torch.testing.assert_close(answers, (example["calibrated"], example["embeddings"]))
    words = Words(example["words"], torch.ones(1, 4, dtype=torch.bool))
    chosen = MTCM.load(RELEASE)(example["tokens"], torch.ones(1, 2, 3, dtype=torch.bool), words)
    torch.testing.assert_close(chosen, example["chosen"], atol=1e-4, rtol=1e-4)
