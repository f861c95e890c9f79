"""The README's examples, run as they are written, on a toy clip in the place of the demo's."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import av
import pytest

from maskstream.records import RECORD
from tests.client.clips import save_video
from tests.support.processes import environment

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")


def example(start):
    (block,) = (code for code in re.findall(r"```\w+\n(.*?)```", README, re.DOTALL) if code.startswith(start))
    return block.replace("the cyclist wearing a helmet", "the red one").replace("faces and license plates", "blue")


@pytest.fixture
def run(tmp_path):
    (tmp_path / "demo").mkdir()
    save_video(tmp_path / "demo/bikes.mp4")
    return lambda command, **settings: subprocess.check_output(
        command, cwd=tmp_path, env=environment(**settings), text=True
    )


def test_curl_and_python(cluster, run):
    url = cluster.serve().url
    lines = run(shlex.split(example("curl").replace("http://127.0.0.1:8000", url))).splitlines()
    frames = [record for record in map(RECORD.validate_json, lines) if record.type == "frame"]
    printed = run([sys.executable, "-c", example("from maskstream")], url=url).splitlines()
    assert [len(frame.objects) for frame in frames] == [1] * 12
    assert printed == [f"{f.time} {o.id} {o.box} {o.mask.decode().sum()}" for f in frames for o in f.objects]


def test_command_line(cluster, run, tmp_path):
    for line in example("maskstream").splitlines():
        run(cluster.command(*shlex.split(line)[1:]))
    for name in "overlay.mp4", "private.mp4":
        with av.open(tmp_path / name) as video:
            assert len(list(video.decode(video=0))) == 12


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
