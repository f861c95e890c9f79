"""Writes a release's fixtures. Copy this folder into a checkout of that release, and run there:

python -m tests.upgrade.write_fixtures FOLDER
"""

import json
import lzma
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import redis
import torch
from safetensors.torch import save_file

from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM, Shape
from tests.sessions.helpers import png, video
from tests.support.processes import Cluster
from tests.upgrade.stored import SESSIONS, STOP, TEXT_EXPORTS, images


def start(http, stage, options, frames):
    path = f"/v1/sessions/{http.post('/v1/sessions', json=options).raise_for_status().json()['id']}"
    if stage == "live":
        for index, image in enumerate(images()[:frames]):
            http.put(f"{path}/frames/{index}", content=png(image)).raise_for_status()
    else:
        http.put(f"{path}/video", content=video(images())).raise_for_status()
    return path


def write_sessions(cluster, trap, folder):
    """Redis's own dump, and for each session what the release answers when nothing disturbs it."""
    server, undisturbed, expected = cluster.redis(), httpx.Client(base_url=cluster.serve().url, timeout=60), {}
    for database, (name, (stage, options)) in enumerate(SESSIONS.items()):
        url = f"{server.url}/{database}"
        worker = cluster.worker(url, env={"TOY_TRAP": str(trap)})
        http = httpx.Client(base_url=cluster.frontend(url).url, timeout=60)
        if stage not in (None, "live"):
            trap.write_text(f"{stage} {1 if stage == 'select' else STOP} {signal.SIGKILL}")
        path = start(http, stage, options, STOP)
        expected[name] = {"path": path}
        if stage is None:
            exports = {form: http.get(f"{path}/results", params={"format": form}) for form in TEXT_EXPORTS}
            expected[name]["exports"] = {form: reply.raise_for_status().text for form, reply in exports.items()}
        else:
            whole = start(undisturbed, stage, options, None)
            if stage == "live":
                undisturbed.post(f"{whole}/end").raise_for_status()
            expected[name]["results"] = undisturbed.get(f"{whole}/results").raise_for_status().text
        worker.kill() if stage in (None, "live") else worker.popen.wait(60)
        # A dump holds the moment of each expiry, which would have passed.
        client = redis.Redis.from_url(url)
        for key in client.scan_iter():
            client.persist(key)
    server.client.save()
    (folder / "dump.rdb.xz").write_bytes(lzma.compress((server.folder / "dump.rdb").read_bytes()))
    (folder / "sessions.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))


@torch.no_grad()
def write_weights(folder):
    """A small head and selector, with inputs and what the release made of them."""
    torch.manual_seed(0)
    head, mtcm = TrackingHead(8, 4).eval(), MTCM(6, 5, Shape(width=4, heads=1, base_blocks=1)).eval()
    for parameter in (*head.parameters(), *mtcm.parameters()):
        parameter.normal_(std=0.5)
    head.save(folder)
    mtcm.save(folder)
    shapes = {"logits": (3, 4), "features": (3, 8), "tokens": (1, 2, 3, 6), "words": (1, 4, 5)}
    example = {name: torch.randn(shape) for name, shape in shapes.items()}
    example["calibrated"], example["embeddings"] = head(example["logits"], example["features"])
    words = Words(example["words"], torch.ones(1, 4, dtype=torch.bool))
    example["chosen"] = mtcm(example["tokens"], torch.ones(1, 2, 3, dtype=torch.bool), words)
    save_file(example, folder / "example.safetensors")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, Cluster(Path(scratch)) as cluster:
        write_sessions(cluster, Path(scratch, "trap"), Path(sys.argv[1]))
    write_weights(Path(sys.argv[1]))
