from contextlib import ExitStack

import pytest

from tests.frontend.calls import (
    END,
    OTHER_KEY,
    Rpc,
    answer,
    bearer,
    client,
    frames,
    open_session,
    pictures,
    problem,
    records,
    segment,
    unfinished,
)
from tests.support.processes import wait_for

MIB = 2**20
FORM = {"content-type": "multipart/form-data; boundary=x"}
FILE_PART = b'--x\r\nContent-Disposition: form-data; name="video"; filename="a.mp4"\r\n\r\n'
BODIES = [
    ("POST", "/v1/segment", "max_upload_bytes"),
    ("PUT", "{session}/video", "max_upload_bytes"),
    ("PUT", "{session}/frames/0", "max_frame_bytes"),
    ("PATCH", "{session}", None),
]


@pytest.fixture
def http(guarded):
    with client(guarded, headers=bearer()) as http:
        yield http


@pytest.fixture
def session(http):
    session = open_session(http)
    yield session
    http.delete(session)


@pytest.mark.parametrize(("method", "path", "limit"), BODIES)
def test_a_declared_size_is_refused_before_the_body(guarded, session, method, path, limit):
    headers = bearer() | FORM | {"content-length": str(2**40)}
    with unfinished(guarded, method, path.format(session=session), headers) as connection:
        assert problem(answer(connection), 413, "limit_exceeded").get("limit") == limit


@pytest.mark.parametrize(("method", "path", "limit"), BODIES)
def test_an_undeclared_size_is_refused_as_it_passes_the_limit(guarded, session, method, path, limit):
    headers = bearer() | FORM | {"transfer-encoding": "chunked"}
    endless = b"%x\r\n%b" % (2**30, FILE_PART + bytes(4 * MIB))
    with unfinished(guarded, method, path.format(session=session), headers, endless) as connection:
        assert problem(answer(connection), 413, "limit_exceeded").get("limit") == limit
    assert guarded.metric("maskstream_queued_bytes") == 0


def test_a_caller_that_sends_everything_first_still_reads_the_refusal(http):
    assert "2,097,152" in problem(segment(http, bytes(20 * MIB)), 413, "limit_exceeded")["detail"]


def test_grpc_has_the_same_limits(guarded_channel):
    upload = Rpc(guarded_channel, "Segment", *[{"chunk": bytes(MIB)}] * 3, headers=bearer())
    upload.rest()
    assert upload.trailers == {"code": "limit_exceeded", "limit": "max_upload_bytes"}
    sentence = Rpc(guarded_channel, "Track", {"options": {"expressions": ["a" * 301]}}, headers=bearer())
    sentence.rest()
    assert sentence.trailers["limit"] == "max_expression_length"


def test_stalled_senders_hold_no_worker_and_are_let_go(guarded, guarded_channel, http, session):
    headers = bearer() | FORM | {"content-length": "9999"}
    with ExitStack() as stack, client(guarded, headers=bearer(OTHER_KEY)) as other:
        stalled = [
            stack.enter_context(unfinished(guarded, method, path.format(session=session), headers, FILE_PART))
            for method, path, _ in BODIES
        ]
        silent = [Rpc(guarded_channel, "Track", headers=bearer())]
        silent.append(Rpc(guarded_channel, "Segment", {"chunk": b"a start"}, headers=bearer()))
        assert len(frames(records(segment(other)))) == 12

        for connection in stalled:
            problem(answer(connection), 408, "sender_stalled")
        for rpc in silent:
            assert (rpc.rest()[0]["code"], rpc.status) == ("sender_stalled", "DEADLINE_EXCEEDED")
    assert http.put(f"{session}/frames/0", content=pictures()[0]).status_code == 200


def test_bodies_that_are_arriving_count_together(guarded):
    headers, start = bearer() | FORM | {"content-length": str(3 * MIB)}, FILE_PART + bytes(5 * MIB // 2)
    with (
        unfinished(guarded, "POST", "/v1/segment", headers, start) as one,
        unfinished(guarded, "POST", "/v1/segment", headers, start) as other,
    ):
        assert "max_queued_bytes" in {answer(connection).json().get("limit") for connection in (one, other)}


def test_a_full_service_refuses_at_once_and_finishes_what_it_has(guarded, guarded_channel, http):
    wait_for(lambda: guarded.metric("maskstream_queue_length") == 0)
    sessions = [open_session(http) for _ in range(3)]

    with unfinished(guarded, "POST", "/v1/segment", bearer() | FORM | {"content-length": "9999"}) as connection:
        for response in (answer(connection), http.post("/v1/sessions")):
            assert problem(response, 429, "overloaded")["limit"] == "max_sessions_per_key"
            assert int(response.headers["retry-after"]) > 0
    rpc = Rpc(guarded_channel, "Track", {"options": {}}, END, headers=bearer())
    rpc.finish()
    assert (rpc.status, rpc.trailers["retry-after"]) == ("RESOURCE_EXHAUSTED", "5")

    for session in sessions:
        assert http.put(f"{session}/frames/0", content=pictures()[0]).status_code == 200
        http.delete(session)
