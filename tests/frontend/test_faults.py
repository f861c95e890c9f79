"""What needs a fault or a constant changed inside the frontend, so that it runs in the test's own process."""

import asyncio

import grpc
import httpx
import pytest

from maskstream.frontend import Frontend
from maskstream.http import server
from maskstream.http.app import create_app
from maskstream.rpc.server import serve_grpc
from maskstream.sessions import Sessions, open_store
from maskstream.settings import Settings
from tests.frontend.calls import Rpc, problem


@pytest.fixture
def frontend():
    settings = Settings(grpc_port=0)
    with open_store(settings) as store:
        yield Frontend(Sessions(store, settings), settings, lambda: True)


async def test_an_unforeseen_error_reaches_the_log_but_not_the_caller(frontend, monkeypatch, caplog):
    async def fail(*arguments):
        raise RuntimeError("inner workings")

    monkeypatch.setattr(frontend.sessions, "create", fail)
    async with server.serve_http(create_app(frontend), "127.0.0.1", 0) as port, serve_grpc(frontend) as grpc_port:
        response = await asyncio.to_thread(httpx.post, f"http://127.0.0.1:{port}/v1/sessions", timeout=60)
        with grpc.insecure_channel(f"127.0.0.1:{grpc_port}") as channel:
            rpc = Rpc(channel, "Track", {"options": {}})
            (record,) = await asyncio.to_thread(rpc.finish)
            status = await asyncio.to_thread(lambda: (rpc.status, rpc.call.details()))

    detail = problem(response, 500, "internal")["detail"]
    assert "inner workings" not in detail
    assert status == ("INTERNAL", detail) == ("INTERNAL", record["message"])
    assert caplog.text.count("RuntimeError: inner workings") == 2


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHost: loc"])
async def test_a_connection_that_stalls_before_its_request_is_closed(frontend, monkeypatch, sent):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.1)
    async with server.serve_http(create_app(frontend), "127.0.0.1", 0) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        assert await asyncio.wait_for(reader.read(), 60) == b""
        writer.close()
