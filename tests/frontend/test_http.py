import io
import json
import zipfile

import av
import pytest
from pycocotools.coco import COCO

from maskstream.records import Polygons, Rle
from tests.frontend.calls import (
    bearer,
    client,
    frames,
    labels,
    logs,
    open_session,
    pictures,
    problem,
    records,
    red_box,
    segment,
    unfinished,
    video,
)
from tests.support.processes import wait_for
from tests.video.kinds import clip, cut_off, overlap


def test_a_video_and_a_sentence_give_that_objects_masks(http):
    response = segment(http, expression=["the red one", "the blue one"])

    found = records(response)
    assert response.headers["content-type"] == "application/x-ndjson"
    assert (found[0]["type"], found[0]["expressions"]) == ("start", ["the red one", "the blue one"])
    assert found[-1] == {"type": "end", "frames": 12, "warnings": []}
    for frame, truth in zip(frames(found), clip()[1], strict=True):
        (red,) = (item for item in frame["objects"] if item["expressions"] == [0])
        assert overlap(Rle(**red["mask"]).decode(), truth) > 0.7
    wait_for(lambda: http.get(f"/v1/sessions/{found[0]['session']}").status_code == 404, "the session to be erased")


@pytest.mark.parametrize("given", [["person", "car"], "person,car", " Person , CAR,", ["person,car", ""]])
def test_labels_may_be_repeated_or_comma_separated(http, given):
    assert labels(frames(records(segment(http, labels=given)))[-1]) == {"person"}


def test_blank_form_inputs_mean_the_defaults(http):
    blank = dict.fromkeys(["labels", "profile", "format", "box", "end", "min_score"], "")
    assert frames(records(segment(http, **blank))) == frames(records(segment(http)))


def test_a_range_and_a_rate_keep_the_sources_indexes(http):
    found = frames(records(segment(http, start="0.08", end="0.4", max_fps="12.5")))
    assert [frame["index"] for frame in found] == [2, 4, 6, 8]
    assert [frame["time"] for frame in found] == pytest.approx([0.08, 0.16, 0.24, 0.32])


def test_a_threshold_leaves_objects_out(http):
    assert not any(frame["objects"] for frame in frames(records(segment(http, min_score="1"))))


def test_polygons_cover_the_same_pixels(http):
    rle, outlined = (frames(records(segment(http, masks=form)))[0]["objects"][0] for form in ("rle", "polygons"))
    assert (Polygons(**outlined["mask"]).decode() == Rle(**rle["mask"]).decode()).all()


def test_a_box_or_a_point_chooses_an_object(http):
    x0, y0, x1, y1 = red_box()
    point = json.dumps({"points": [{"x": (x0 + x1) / 2, "y": (y0 + y1) / 2}]})
    for fields in ({"box": f"{x0}, {y0}, {x1}, {y1}"}, {"prompt": point}):
        (item,) = (item for item in frames(records(segment(http, **fields)))[-1]["objects"] if item["prompts"] == [0])
        assert overlap(Rle(**item["mask"]).decode(), clip()[1][-1]) > 0.7


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"expression": " "}, "invalid_request", "must not be empty"),
        ({"labels": "persn"}, "unknown_label", "'person'"),
        ({"profile": "best"}, "invalid_request", "profile"),
        ({"format": "gif"}, "invalid_request", "format"),
        ({"expressions": "a dog"}, "invalid_request", "Unknown field 'expressions'"),
        ({"box": "1,2,3"}, "invalid_request", "box"),
        ({"box": "1,2,300,40"}, "invalid_prompt", "outside the 160x120 frame"),
        ({"prompt": "here"}, "invalid_request", "not JSON"),
        ({"start": "nan"}, "invalid_request", "start"),
        ({"data": b"Dear reader"}, "invalid_video", "video"),
        ({"data": b""}, "invalid_video", "empty"),
    ],
)
def test_bad_input_is_refused_with_its_cause(http, fields, code, cause):
    assert cause in problem(segment(http, **fields), 422, code)["detail"]


@pytest.mark.parametrize(
    "request_parts",
    [
        {"json": {"video": "clip.mp4"}},
        {"files": {"video": (None, "clip.mp4")}},
        {"files": {"file": b"bytes"}},
        {"content": b"bytes", "headers": {"content-type": "multipart/form-data"}},
        {"content": b"bytes", "headers": {"content-type": "multipart/form-data; boundary=x"}},
    ],
)
def test_a_request_without_the_file_is_refused(http, request_parts):
    problem(http.post("/v1/segment", **request_parts), 422, "invalid_request")


def test_an_unknown_route_or_method_is_a_problem_too(http):
    problem(http.get("/v2/segment"), 404, "invalid_request")
    response = http.get("/v1/segment")
    problem(response, 405, "invalid_request")
    assert response.headers["allow"] == "POST"


def test_an_error_after_the_headers_closes_the_records(http):
    found = records(segment(http, cut_off("matroska")))
    assert len(frames(found)) == 20
    assert (found[-1]["type"], found[-1]["code"]) == ("error", "video_truncated")


@pytest.mark.parametrize("format", ["mp4", "matte", "blur"])
def test_video_exports_play(http, format):
    response = segment(http, format=format)
    assert response.headers["content-type"] == "video/mp4"
    assert int(response.headers["content-length"]) == len(response.content)
    with av.open(io.BytesIO(response.content)) as movie:
        assert len(list(movie.decode(video=0))) == 12


def test_data_exports_load(http, tmp_path):
    (tmp_path / "coco.json").write_bytes(segment(http, format="coco").content)
    assert len(COCO(tmp_path / "coco.json").imgs) == 12
    assert segment(http, format="ytvis").json()[0]["segmentations"][11]["size"] == [120, 160]
    assert len(zipfile.ZipFile(io.BytesIO(segment(http, format="davis").content)).namelist()) == 12
    assert http.post("/v1/segment?format=mot", files={"video": video()}).text.startswith("1,")


def test_an_export_that_failed_is_never_sent(http):
    problem(segment(http, cut_off("matroska"), format="mp4"), 422, "video_truncated")
    problem(segment(http, format="blur", expression="the yellow one"), 422, "export_failed")


@pytest.mark.parametrize("format", ["ndjson", "mp4"])
def test_hanging_up_stops_the_work_and_erases_the_session(guarded, format):
    def created():
        return [line["session"] for line in logs(guarded)[earlier:] if line["message"] == "Session created"]

    earlier = len(logs(guarded))
    with client(guarded, headers=bearer()) as http:
        request = http.build_request("POST", "/v1/segment", files={"video": video(2000)}, data={"format": format})
        with unfinished(guarded, "POST", "/v1/segment", request.headers, request.read()):
            (session,) = wait_for(created)
            wait_for(lambda: http.get(f"/v1/sessions/{session}").json()["frames"])
        wait_for(lambda: http.get(f"/v1/sessions/{session}").status_code == 404)
    wait_for(lambda: any(line.get("code") == "cancelled" for line in logs(guarded)[earlier:]))
    wait_for(lambda: guarded.metric("maskstream_file_sessions") == guarded.metric("maskstream_queued_bytes") == 0)


def test_live_frames_can_be_repeated_but_not_changed_or_skipped(http):
    session = open_session(http, fps=10)
    first = http.put(f"{session}/frames/0", content=pictures()[0]).json()

    assert http.put(f"{session}/frames/0", content=pictures()[0]).json() == first
    for index in (0, 2):
        refused = http.put(f"{session}/frames/{index}", content=pictures()[1])
        assert problem(refused, 409, "frame_conflict")["next_index"] == 1
    problem(http.put(f"{session}/frames/1", content=b"no picture"), 422, "invalid_image")
    problem(http.put(f"{session}/frames/1?time=inf", content=pictures()[1]), 422, "invalid_request")
    later = [
        http.put(f"{session}/frames/1", content=pictures()[1]).json(),
        http.put(f"{session}/frames/2?time=0.5", content=pictures()[2]).json(),
    ]
    assert [frame["time"] for frame in later] == [0.1, 0.5]

    assert http.post(f"{session}/end").json()["ended"]
    problem(http.put(f"{session}/frames/3", content=pictures()[3]), 409, "session_ended")
    results = records(http.get(f"{session}/results?from=1"))
    assert (results[0]["type"], frames(results), results[-1]["type"]) == ("start", later, "end")
    problem(http.get(f"{session}/results?format=mp4"), 409, "conflict")
    assert http.delete(session).status_code == 204
    problem(http.get(f"{session}/results"), 404, "session_not_found")


def test_sentences_and_prompts_change_in_mid_stream(http):
    session = open_session(http)

    def send(indexes):
        return [http.put(f"{session}/frames/{index}", content=pictures()[index]).json() for index in indexes][-1]

    ids = {item["label"]: item["id"] for item in send(range(4))["objects"]}
    assert http.patch(session, json={"expressions": ["the blue one"]}).json()["expressions"] == {"0": "the blue one"}
    assert [item["id"] for item in send(range(4, 8))["objects"]] == [ids["dog"]]
    problem(http.patch(session, json={"prompts": [{"box": [0, 0, 500, 9]}]}), 422, "invalid_prompt")
    http.patch(session, json={"prompts": [{"box": red_box(8)}]}).raise_for_status()
    assert [item["id"] for item in send(range(8, 12))["objects"] if item["prompts"]] == [ids["person"]]


def test_results_follow_a_live_session(http):
    session = open_session(http)
    http.put(f"{session}/frames/0", content=pictures()[0])
    with http.stream("GET", f"{session}/results") as response:
        found = map(json.loads, response.iter_lines())
        assert [next(found)["type"], next(found)["index"]] == ["start", 0]
        second = http.put(f"{session}/frames/1", content=pictures()[1]).json()
        assert next(found) == second
        http.delete(session)
        assert next(found)["code"] == "session_not_found"


def test_an_uploaded_video_is_worked_on_without_its_caller(http):
    session = open_session(http)
    problem(http.put(f"{session}/video", content=b"no video"), 422, "invalid_video")
    assert http.put(f"{session}/video", content=iter([video()[:999], video()[999:]])).status_code == 202

    wait_for(lambda: http.get(session).json()["state"] == "done")
    assert frames(records(http.get(f"{session}/results"))) == frames(records(segment(http)))
    assert {row.split(",")[1] for row in http.get(f"{session}/results?format=mot&ids=2").text.split()} == {"2"}
    problem(http.get(f"{session}/results?format=blur&from=3"), 422, "invalid_request")
    with av.open(io.BytesIO(http.get(f"{session}/preview").content)) as preview:
        assert preview.streams.video[0].cctx.codec.canonical_name == "h264"


def test_a_name_resumes_its_session(http):
    assert open_session(http, name="gate") == open_session(http, name="gate") != open_session(http, name="yard")


@pytest.mark.parametrize("body", [b"", b"{}", b'\xef\xbb\xbf{"fps": 25}\r\n', b'{"labels": null}'])
def test_options_are_read_however_they_are_typed(http, body):
    response = http.post("/v1/sessions", content=body, headers={"content-type": "application/x-www-form-urlencoded"})
    assert (response.status_code, response.json()["options"]["fps"]) == (201, 25)


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b'{"fps": NaN}', b'{"name": "\\ud800"}', b"[" * 9999])
def test_bad_json_is_refused(http, body):
    problem(http.post("/v1/sessions", content=body), 422, "invalid_request")


def test_models_pages_and_metrics(http):
    assert "person" in http.get("/v1/models").json()["labels"]
    assert "default-src 'self'" in http.get("/").headers["content-security-policy"]
    assert http.get("/static/index.html").headers["x-frame-options"] == "DENY"
    assert "javascript" in http.get("/static/main.js").headers["content-type"]
    assert "://" not in http.get("/docs").text

    segment(http)
    segment(http, labels="unicorn")
    wait_for(lambda: 'code="ok",protocol="http",route="POST /v1/segment"' in http.get("/metrics").text)
    exported = http.get("/metrics").text
    assert 'maskstream_requests_total{code="unknown_label",protocol="http",route="POST /v1/segment"}' in exported
    assert "maskstream_frames_total" in exported
