import threading

import cv2
import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterStub
from tests.frontend.calls import (
    END,
    Rpc,
    bearer,
    client,
    frame,
    frames,
    labels,
    open_session,
    pictures,
    records,
    red_box,
    segment,
    video,
)
from tests.support.processes import wait_for
from tests.video.kinds import clip, cut_off

OPTIONS = {"options": {}}


def raw(image):
    return {"frame": {"rgb": {"height": image.shape[0], "width": image.shape[1], "data": image.tobytes()}}}


def test_track_gives_the_records_that_http_gives(http, channel):
    session = open_session(http)
    expected = [http.put(f"{session}/frames/{index}", content=data).json() for index, data in enumerate(pictures())]

    for sent in (map(frame, range(12)), map(raw, clip()[0])):
        rpc = Rpc(channel, "Track", OPTIONS, *sent, END)
        found = rpc.finish()
        assert (found[0]["type"], frames(found), found[-1]["type"], rpc.status) == ("start", expected, "end", "OK")


@pytest.mark.parametrize("masks", ["rle", "polygons"])
def test_segment_gives_the_records_that_http_gives(http, channel, masks):
    options = {"options": {"expressions": ["the red one"], "masks": masks}}
    rpc = Rpc(channel, "Segment", options, {"chunk": video()[:999]}, {"chunk": video()[999:]}, END)
    assert frames(rpc.finish()) == frames(records(segment(http, expression="the red one", masks=masks)))
    assert rpc.status == "OK"


def test_a_raw_4k_frame_fits_in_a_message(channel):
    image = cv2.resize(clip()[0][0], (3840, 2160), interpolation=cv2.INTER_NEAREST)
    (found,) = frames(Rpc(channel, "Track", OPTIONS, raw(image), END).finish())
    assert found["objects"][0]["mask"]["size"] == [2160, 3840]


def test_a_caller_may_write_far_more_than_the_transport_holds_before_it_reads(channel):
    image, written = np.zeros((720, 1280, 3), np.uint8), threading.Event()

    def requests():
        yield from (pb.TrackRequest(**request) for request in [OPTIONS, *[raw(image)] * 24, END])
        written.set()

    call = SegmenterStub(channel).Track(requests())
    assert written.wait(120)
    assert list(call)[-1].end.frames == 24


def test_sentences_and_prompts_change_in_mid_stream(channel):
    sentence, prompt = {"expressions": {"texts": ["the blue one"]}}, {"prompts": [{"box": red_box(8)}]}
    sent = [*map(frame, range(4)), {"update": sentence}, *map(frame, range(4, 8)), {"update": prompt}]
    found = Rpc(channel, "Track", OPTIONS, *sent, *map(frame, range(8, 12)), END).finish()

    assert {"type": "expressions", "from_index": 4, "active": {"0": "the blue one"}} in found
    everything, blue, both = (frames(found)[index] for index in (3, 7, 11))
    assert labels(blue) == {"dog"}
    assert {item["id"] for item in both["objects"]} == {item["id"] for item in everything["objects"]}
    assert [item["label"] for item in both["objects"] if item["prompts"]] == ["person"]


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_only_an_end_message_ends_a_session(http, channel, stop):
    rpc = Rpc(channel, "Track", OPTIONS, frame(0), frame(1))
    session = rpc.read().session
    if stop == "cancel":
        assert [rpc.read()["type"] for _ in range(3)] == ["start", "frame", "frame"]
        rpc.call.cancel()
        rpc.close()
    else:
        assert [record["type"] for record in rpc.finish()] == ["start", "frame", "frame", "error"]
        assert rpc.status == "INVALID_ARGUMENT"

    resumed = Rpc(channel, "Track", {"resume": {"session": session, "from_index": 1}})
    opened = resumed.read()
    assert (opened.next_index, opened.last_time) == (2, 0.04)
    resumed.send(frame(1, index=1), frame(2), END)
    assert [record["index"] for record in frames(resumed.finish())] == [1, 2]

    reader = Rpc(channel, "Track", {"resume": {"session": session, "from_index": 0}})
    assert reader.finish() == records(http.get(f"/v1/sessions/{session}/results"))
    assert reader.status == "OK"


def test_an_upload_without_an_end_message_is_not_taken_for_a_video(channel):
    rpc = Rpc(channel, "Segment", {"chunk": video()})
    assert [record["code"] for record in rpc.finish()] == ["invalid_request"]


def test_cancelling_segment_erases_its_session(guarded, guarded_channel):
    rpc = Rpc(guarded_channel, "Segment", {"chunk": video(2000)}, END, headers=bearer())
    session = f"/v1/sessions/{rpc.read()['session']}"
    with client(guarded, headers=bearer()) as http:
        assert http.get(session).status_code == 200
        rpc.call.cancel()
        rpc.close()
        wait_for(lambda: http.get(session).status_code == 404)


def test_a_refused_frame_ends_the_call_after_the_earlier_records(channel):
    rpc = Rpc(channel, "Track", OPTIONS, *map(frame, range(5)), frame(7, index=7))
    found = rpc.rest()
    assert (len(frames(found)), found[-1]["code"], rpc.status) == (5, "frame_conflict", "FAILED_PRECONDITION")
    assert rpc.trailers == {"code": "frame_conflict", "next-index": "5"}


@pytest.mark.parametrize(
    ("method", "requests", "status", "code"),
    [
        ("Track", [], "INVALID_ARGUMENT", "invalid_request"),
        ("Track", [END], "INVALID_ARGUMENT", "invalid_request"),
        ("Track", [OPTIONS, OPTIONS], "INVALID_ARGUMENT", "invalid_request"),
        ("Track", [{"options": {"fps": float("nan")}}], "INVALID_ARGUMENT", "invalid_request"),
        ("Track", [{"options": {"labels": ["人" * 9000]}}], "INVALID_ARGUMENT", "unknown_label"),
        ("Track", [{"resume": {"session": "nobody's"}}], "NOT_FOUND", "session_not_found"),
        ("Track", [OPTIONS, {"frame": {}}], "INVALID_ARGUMENT", "invalid_image"),
        ("Track", [OPTIONS, {"frame": {"rgb": {"width": 9, "height": 9}}}], "INVALID_ARGUMENT", "invalid_image"),
        ("Segment", [{"chunk": b"Dear reader"}, END], "INVALID_ARGUMENT", "invalid_video"),
        ("Segment", [END], "INVALID_ARGUMENT", "invalid_video"),
    ],
)
def test_bad_input_gets_a_record_and_a_status(channel, method, requests, status, code):
    rpc = Rpc(channel, method, *requests)
    assert (rpc.finish()[-1]["code"], rpc.status, rpc.trailers["code"]) == (code, status, code)


def test_a_cut_off_file_does_not_end_as_ok(channel):
    rpc = Rpc(channel, "Segment", {"chunk": cut_off("matroska")}, END)
    assert len(frames(rpc.finish())) == 20
    assert rpc.trailers["code"] == "video_truncated"


def test_reflection_is_enough_to_make_a_call(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"maskstream.v1.Segmenter", "grpc.health.v1.Health"} <= set(database.get_services())
    service = descriptor_pool.DescriptorPool(database).FindServiceByName("maskstream.v1.Segmenter")
    method = service.methods_by_name["Segment"]
    request, response = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    call = channel.stream_stream("/maskstream.v1.Segmenter/Segment", request.SerializeToString, response.FromString)
    assert list(call(iter([request(chunk=video()), request(end={})])))[-1].end.frames == 12


def test_health_knows_the_service_by_name(channel):
    health = health_pb2_grpc.HealthStub(channel)
    request = health_pb2.HealthCheckRequest(service="maskstream.v1.Segmenter")
    assert health.Check(request).status == next(health.Watch(request)).status == health_pb2.HealthCheckResponse.SERVING
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        health.Check(health_pb2.HealthCheckRequest(service="other"))
