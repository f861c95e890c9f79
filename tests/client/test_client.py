import asyncio
import json
import socket
import subprocess
import sys
from functools import partial

import httpx
import numpy as np
import pytest
import supervision
import trustme

from maskstream import AsyncClient, Client, errors, to_detections
from maskstream.records import FrameRecord
from maskstream.video import encode_jpeg
from tests.client.clips import Camera, box_of, mask_of, sway
from tests.support.processes import wait_for
from tests.video.kinds import overlap


def labels(frame):
    return {item.label: item.id for item in frame.objects}


def status(service, session):
    return httpx.get(f"{service.url}/v1/sessions/{session}")


def test_importing_the_package_loads_nothing_and_the_client_loads_no_model_or_server():
    program = """if True:
        import sys, maskstream
        assert "numpy" not in sys.modules
        maskstream.Client()
        assert not {"torch", "scipy", "fastapi", "redis"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("masks", ["rle", "polygons"])
def test_a_file_gives_masks_as_arrays_and_leaves_nothing_behind(service, client, video, masks):
    results = client.segment(video, "the red one", masks=masks)
    frames = list(results)
    assert [frame.index for frame in frames] == list(range(12))
    for frame in frames:
        [red] = frame.objects
        assert overlap(red.mask.decode(), mask_of("red", frame.index)) > 0.7
    assert status(service, results.session).status_code == 404


def test_leaving_a_files_loop_early_erases_its_session(service, client, video):
    results = client.segment(video)
    for _ in results:
        break
    assert status(service, results.session).status_code == 404


def test_a_named_file_can_be_read_again(client, video):
    first, again = (client.segment(video, name="kept") for _ in range(2))
    assert list(first) == list(again)
    assert first.session == again.session


def test_a_sentence_that_matches_nothing_is_reported(client, video, caplog):
    results = client.segment(video, "the green one")
    assert not any(frame.objects for frame in results)
    assert [warning.code for warning in results.warnings] == ["no_match"]
    assert "green" in caplog.text


def test_refusals_arrive_as_the_services_own_errors(client, video, tmp_path):
    with pytest.raises(errors.UnknownLabelError, match="person"):
        list(client.segment(video, labels="persn"))
    with pytest.raises(errors.UnknownLabelError):
        list(client.stream([sway(0)], labels="persn"))
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(errors.InvalidVideoError):
        list(client.segment(tmp_path / "notes.mp4"))
    with pytest.raises(errors.InputError, match="profil"):
        client.segment(video, profil="fast")


def test_a_wrong_address_fails_at_once_and_a_second_one_is_tried(service, video):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        lost, found = Client(nowhere, grpc=nowhere), Client([nowhere, service.url], grpc=f"{nowhere},{service.grpc}")
        for results in (lost.segment(video), lost.stream(video)):
            with pytest.raises(errors.UnavailableError, match=nowhere):
                list(results)
        assert len(list(found.segment(video))) == len(list(found.stream(video))) == 12


def test_sentences_and_prompts_change_in_mid_stream_and_ids_carry_on(client):
    with client.session() as session:
        everything = labels([session.track(sway(index)) for index in range(5)][-1])
        session.update("the blue one")
        assert labels([session.track(sway(index)) for index in range(5, 25)][-1]) == {"dog": everything["dog"]}
        session.update(prompts=[{"box": box_of("red", 25)}])
        frame = session.track(sway(25))
        assert labels(frame) == everything
        assert [item.prompts for item in frame.objects if item.label == "person"] == [[0]]
        assert session.end().frames == 26


def test_a_bad_picture_time_or_prompt_does_not_cost_the_session(client):
    with client.session() as session:
        session.track(sway(0), time=5)
        for picture in (sway(1).astype(float), encode_jpeg(sway(1))[:-500], np.zeros((3, 120, 160), np.uint8)):
            with pytest.raises(errors.InvalidImageError):
                session.track(picture)
        with pytest.raises(errors.InputError, match="5 s or later"):
            session.track(sway(1), time=4)
        with pytest.raises(errors.InvalidPromptError):
            session.update(prompts=[{"points": [{"x": 500, "y": 5}]}])
        assert session.track(sway(1), time=6).index == 1


def test_a_stream_reads_only_a_little_ahead_and_can_be_changed_and_left(service, client):
    taken = []
    stream = client.stream((taken.append(index) or sway(index), index / 10) for index in range(10_000))
    for frame in stream:
        assert frame.time == pytest.approx(frame.index / 10)
        assert len(taken) < frame.index + 20
        if frame.index == 2:
            stream.update("the red one")
        if frame.index == 50:
            break
    assert list(labels(frame)) == ["person"]
    wait_for(lambda: status(service, stream.session).json()["ended"])


def test_a_sources_own_failure_is_raised_after_its_frames(client):
    def source():
        yield from map(sway, range(3))
        raise KeyError("unplugged")

    frames = []
    with pytest.raises(KeyError, match="unplugged"):
        frames.extend(client.stream(source()))
    assert len(frames) == 3


def test_a_named_stream_of_a_file_goes_on_where_it_stopped(client, tmp_path):
    for index in range(60):
        (tmp_path / f"{index}.jpg").write_bytes(encode_jpeg(sway(index)))
    stream, frames = client.stream(tmp_path, name="door"), []
    for frame in stream:
        frames.append(frame)
        stream.stop()
    assert len(frames) < 60
    assert frames + list(client.stream(tmp_path, name="door")) == list(client.stream(tmp_path))
    with pytest.raises(errors.SessionEndedError, match="name stays taken"):
        list(client.stream(map(sway, range(1000)), name="door"))


def test_a_lost_camera_is_reopened_in_the_same_session(service):
    camera = Camera(range(20), range(20, 40))
    stream = Client(grpc=service.grpc, patience=1).stream(camera.url, latest_only=False)
    frames = []
    with pytest.raises(errors.InvalidVideoError, match="Cannot open"):
        frames.extend(stream)
    assert [frame.index for frame in frames] == list(range(40))
    assert labels(frames[39]) == labels(frames[10]) != {}
    times = [frame.time for frame in frames]
    assert times == sorted(set(times))


async def test_the_asynchronous_client_gives_the_same_frames(service, client, video):
    async def pictures():
        for index in range(8):
            yield sway(index)

    ours = AsyncClient(service.url, grpc=service.grpc)
    from_file = [frame async for frame in ours.segment(video)]
    streamed = [frame async for frame in ours.stream(pictures())]
    async with ours.session() as session:
        assert await asyncio.gather(*(session.track(sway(index)) for index in range(8))) == streamed
    assert from_file == await asyncio.to_thread(list, client.segment(video))
    assert len(streamed) == 8


def test_tls_and_keys_on_both_protocols(cluster, video, tmp_path):
    authority, pem, ca_file = trustme.CA(), tmp_path / "server.pem", tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca_file)
    service = cluster.serve(api_keys="right", tls_cert=pem, tls_key=pem, wait=False)
    wait_for(lambda: "listening" in service.output())

    def both(**arguments):
        client = Client(service.url.replace("http", "https"), grpc=service.grpc, **arguments)
        return client.segment(video), client.stream(video)

    assert [len(list(results)) for results in both(api_key="right", ca_file=ca_file)] == [12, 12]
    for results in both(api_key="wrong", ca_file=ca_file):
        with pytest.raises(errors.UnauthenticatedError):
            list(results)
    for results in both(api_key="right"):
        with pytest.raises(errors.UnavailableError, match=r"(?i)certificate"):
            list(results)


def test_supervision_draws_a_frame_and_an_empty_one(client, video):
    frame = next(iter(client.segment(video)))
    detections = to_detections(frame)
    assert dict(zip(detections["class_name"], detections.tracker_id, strict=True)) == labels(frame)
    assert (supervision.mask_to_xyxy(detections.mask)[:, :2] == detections.xyxy[:, :2]).all()
    blank = np.zeros_like(sway(0))
    assert (supervision.MaskAnnotator().annotate(blank.copy(), detections).any(2) == detections.mask.any(0)).all()
    nothing = to_detections(FrameRecord(index=0, time=0, objects=[]))
    assert not supervision.MaskAnnotator().annotate(blank, nothing).any()


def test_threads_that_start_together_in_a_new_process_share_a_client(service, video):
    program = """if True:
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        from maskstream import Client

        client, together = Client(grpc=sys.argv[1]), threading.Barrier(4)

        def count(_):
            together.wait()
            return len(list(client.stream(sys.argv[2])))

        assert list(ThreadPoolExecutor(4).map(count, range(4))) == [12] * 4
    """
    done = subprocess.run([sys.executable, "-c", program, service.grpc, video], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_calls_that_finish_are_not_counted_as_cancelled(service, client, video):
    def outcomes(session):
        lines = [line for line in service.output().splitlines() if session in line]
        return {json.loads(line)["code"] for line in lines if '"Track"' in line or "/results" in line}

    for results in (client.segment(video), client.stream(video), client.stream(video, name="counted")):
        list(results)
        assert wait_for(partial(outcomes, results.session)) == {"ok"}
