"""The commands that talk to a service, and what only a real process shows."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import parse
from tests.client.clips import Camera, save_video
from tests.support.processes import environment, wait_for


@pytest.fixture(scope="module")
def service(module_cluster):
    return module_cluster.serve(api_keys="key")


def imports(python, *arguments):
    """What a command prints, and the modules that it loads."""
    command = [python, "-X", "importtime", *arguments]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    printed, loaded = imports(sys.executable, "-m", "maskstream", "--help")
    assert "segment" in printed and "typer" in loaded
    assert not loaded & {"torch", "av", "cv2", "scipy", "grpc", "fastapi", "httpx", "pydantic"}


def test_a_local_run_loads_nothing_that_talks_to_a_service(cluster, tmp_path):
    _, loaded = imports(*cluster.command("segment", save_video(tmp_path / "clip.mp4", 1)))
    assert "av" in loaded and not loaded & {"grpc", "fastapi", "httpx", "redis"}


def test_a_service_gives_the_frames_of_a_local_run_and_wants_its_key(maskstream, service, monkeypatch):
    command = ("segment", "clip.mp4", "-e", "the red one")
    assert maskstream(*command, "--url", service.url).code == 3
    monkeypatch.setenv("MASKSTREAM_API_KEY", "key")
    assert maskstream(*command, "--url", service.url).frames == maskstream(*command).frames != []


def test_a_file_is_streamed_whole(maskstream, service):
    flags = ("--grpc", service.grpc, "--api-key", "key")
    done = maskstream("stream", "clip.mp4", *flags)
    assert (done.code, [frame.index for frame in done.frames]) == (0, list(range(12)))
    assert "12 frames, 0 dropped, lag" in done.err
    assert maskstream("stream", "clip.mp4", "-o", "out.mp4", *flags).code == 0
    assert Path("out.mp4").stat().st_size


def test_a_camera_defaults_to_latest_only_and_ctrl_c_closes_its_results(cluster):
    service, camera = cluster.serve(delay=0.3), Camera(range(40))
    command = cluster.command("stream", camera.url, "--grpc", service.grpc)
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as stream:
        records = []
        while sum(record.type in ("frame", "dropped") for record in records) < 40:
            records += parse(stream.stdout.readline()) or pytest.fail(stream.stderr.read().decode())
        stream.send_signal(signal.SIGINT)
        assert parse(stream.stdout.read())[-1].type == "end"
    assert stream.returncode == 0
    assert any(record.type == "dropped" for record in records)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_file_and_no_traceback(cluster, tmp_path, number):
    video = save_video(tmp_path / "clip.mp4", 200)
    process = cluster.start("segment", video, "-o", tmp_path / "out.ndjson", delay=0.5)
    wait_for(lambda: any(draft.stat().st_size for draft in tmp_path.glob(".*/*")), "the first records")
    process.signal(number)
    assert process.popen.wait(60) == 128 + number
    assert (list(tmp_path.iterdir()), process.output()) == ([video], "")


def test_a_reader_that_leaves_early_causes_no_traceback(cluster, tmp_path):
    command = cluster.command("segment", save_video(tmp_path / "clip.mp4", 200))
    with subprocess.Popen(command, env=environment(delay=0.1), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert parse(run.stdout.readline())[0].type == "start"
        run.stdout.close()
        assert run.stderr.read() == b""
