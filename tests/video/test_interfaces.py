"""The kinds of file, through the command line, HTTP and gRPC, on the toy engine."""

import subprocess

import grpc
import httpx
import pytest

from maskstream.records import RECORD, ErrorRecord
from maskstream.rpc.messages import to_record
from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterStub
from tests.support.processes import environment
from tests.video import kinds
from tests.video.kinds import KINDS, clip, overlap, sample, still

REFUSED = {
    "song.mp3": kinds.with_cover_art,
    "letter.txt": lambda: b"Dear reader,\n" * 500,
    "playlist.mp4": lambda: b"ffconcat version 1.0\nfile plain.mp4\n",
}


@pytest.fixture(scope="module")
def service(module_cluster):
    return module_cluster.serve()


def over_http(service, data, **fields):
    response = httpx.post(f"{service.url}/v1/segment", files={"video": data}, data=fields, timeout=120)
    if response.is_error:
        return [ErrorRecord(code=response.json()["code"], message=response.json()["detail"])]
    return [RECORD.validate_json(line) for line in response.text.splitlines()]


def over_grpc(service, data, expression=()):
    requests = [{"options": {"expressions": expression}}, {"chunk": data}, {"end": {}}]
    records = []
    with grpc.insecure_channel(service.grpc) as channel:
        call = SegmenterStub(channel).Segment(pb.SegmentRequest(**request) for request in requests)
        try:
            records.extend(map(to_record, call))
        except grpc.RpcError:
            assert records[-1].type == "error"
    return records


@pytest.fixture(scope="module")
def command_line(module_cluster, tmp_path_factory):
    """One `segment` call over every file. Gives its outcome, and the records of a file by name."""
    inputs, outputs = tmp_path_factory.mktemp("видео 1"), tmp_path_factory.mktemp("records")
    files = {name: sample(name).data for name in KINDS} | {name: make() for name, make in REFUSED.items()}
    for name, data in (files | {"cut.mkv": kinds.cut_off("matroska")}).items():
        (inputs / f"{name.replace('.', ' ')}.{name.partition('.')[2]}").write_bytes(data)
    (inputs / "帧").mkdir()
    for index, image in enumerate(clip()[0]):
        (inputs / "帧" / f"{index}.jpg").write_bytes(still(image, "JPEG"))
    command = module_cluster.command("segment", *sorted(inputs.iterdir()), "-o", outputs)
    outcome = subprocess.run(command, env=environment(env={"COLUMNS": "999"}), capture_output=True, text=True)

    def records(name):
        lines = (outputs / f"{name.replace('.', ' ')}.ndjson").read_text().splitlines()
        return [RECORD.validate_json(line) for line in lines]

    return outcome, records


def frames(records):
    return [record for record in records if record.type == "frame"]


def assert_follows_the_red_shape(records, masks):
    assert [frame.index for frame in frames(records)] == list(range(len(masks)))
    for frame, mask in zip(frames(records), masks, strict=True):
        (person,) = (each for each in frame.objects if each.label == "person")
        assert overlap(person.mask.decode(), mask) > 0.7


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_gives_the_same_right_records_everywhere(name, service, command_line):
    expected = sample(name)

    records = over_http(service, expected.data)

    assert (records[0].height, records[0].width) == expected.masks[0].shape
    assert records[-1].type == "end"
    assert [frame.time for frame in frames(records)] == pytest.approx(expected.times, abs=0.001)
    assert_follows_the_red_shape(records, expected.masks)
    assert frames(over_grpc(service, expected.data)) == frames(records)
    assert frames(command_line[1](name)) == frames(records)


def test_the_command_line_takes_a_folder(command_line):
    assert_follows_the_red_shape(command_line[1]("帧"), clip()[1])


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_a_video_is_refused_everywhere(name, service, command_line):
    for send in (over_http, over_grpc):
        (error,) = send(service, REFUSED[name]())
        assert error.code == "invalid_video"
        assert "no video stream" in error.message
    outcome = command_line[0]
    assert outcome.returncode == 2
    assert any(name.replace(".", " ") in line and "no video stream" in line for line in outcome.stderr.splitlines())


@pytest.mark.parametrize("expression", [[], ["the red one"]])
@pytest.mark.parametrize("send", [over_http, over_grpc])
def test_a_cut_off_file_gives_its_frames_and_then_the_error(send, expression, service, command_line):
    records = send(service, kinds.cut_off("matroska"), expression=expression)
    assert records[-1].code == "video_truncated"
    assert_follows_the_red_shape(records, clip(30)[1][:20])
    assert records[-1].message in command_line[0].stderr
