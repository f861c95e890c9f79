import json
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from maskstream import processes
from maskstream.errors import InputError
from maskstream.settings import Settings
from tests.frontend.calls import END, Rpc, client, frame, logs, open_session, pictures, problem, segment, video
from tests.support.processes import Cluster, wait_for


class GatedCluster(Cluster):
    def command(self, *arguments, python):
        return [python, "-m", "tests.frontend.gated_cli", *arguments]


@pytest.fixture
def gated(tmp_path_factory):
    with GatedCluster(tmp_path_factory.mktemp("gated")) as cluster:
        yield cluster


def probes(process):
    return [httpx.get(f"{process.url}/{path}", timeout=60).status_code for path in ("healthz", "readyz")]


def grpc_health(service):
    with grpc.insecure_channel(service.grpc) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    return health.ServingStatus.Name(health.status)


@contextmanager
def streaming(http, count):
    with http.stream("POST", "/v1/segment", files={"video": video(count)}) as response:
        found = map(json.loads, response.iter_lines())
        assert next(found)["type"] == "start"
        yield found


def test_serve_is_alive_while_models_load_and_ready_after(gated, tmp_path):
    service = gated.serve(wait=False, worker_timeout=0.2, env={"GATE": tmp_path / "gate"})
    wait_for(lambda: "loading the models" in service.output())

    assert (probes(service), grpc_health(service)) == ([200, 503], "NOT_SERVING")
    with client(service) as http:
        response = segment(http)
    problem(response, 503, "no_worker")
    assert int(response.headers["retry-after"]) > 0

    (tmp_path / "gate").touch()
    service.wait_ready()
    assert grpc_health(service) == "SERVING"
    service.signal(signal.SIGINT)
    assert service.popen.wait(60) == 0
    assert {line["level"] for line in logs(service)} == {"info"}


def test_a_worker_answers_probes_and_can_be_stopped_while_models_load(gated, tmp_path, redis_url):
    worker = gated.worker(redis_url, wait=False, env={"GATE": tmp_path / "gate"})
    wait_for(lambda: "loading the models" in worker.output())
    assert probes(worker) == [200, 503]
    assert worker.metric("process_resident_memory_bytes") > 0
    assert worker.terminate() == 0


def test_a_model_that_cannot_be_loaded_ends_the_process_with_its_message(gated, tmp_path):
    (tmp_path / "gate").write_text("The model a/b is not there.")
    service = gated.serve(wait=False, env={"GATE": tmp_path / "gate"})
    assert service.popen.wait(60) == 1
    assert service.output().endswith("error: The model a/b is not there.\n")
    assert "Traceback" not in service.output()


def test_a_frontend_is_ready_while_the_store_answers_and_logs_name_the_session(cluster):
    redis = cluster.redis()
    frontend = cluster.frontend(redis.url)
    assert "libtorch" not in Path(f"/proc/{frontend.pid}/maps").read_text()
    worker = cluster.worker(redis.url)
    with client(frontend) as http:
        session = open_session(http)
        assert http.put(f"{session}/frames/0", content=pictures()[0]).status_code == 200
    for process in (frontend, worker):
        assert session.rpartition("/")[2] in {line.get("session") for line in logs(process)}
    assert worker.terminate() == 0

    redis.kill()
    assert (probes(frontend), grpc_health(frontend)) == ([200, 503], "NOT_SERVING")
    redis.start()
    frontend.wait_ready()


def test_sigterm_sends_resumable_streams_away_and_lets_other_requests_finish(cluster, redis_url):
    service, worker = cluster.frontend(redis_url, wait=False, drain_timeout=100), cluster.worker(redis_url, delay=0.05)
    with client(service.wait_ready()) as http, grpc.insecure_channel(service.grpc) as channel:
        track = Rpc(channel, "Track", {"options": {}}, frame(0))
        results = f"/v1/sessions/{track.read().session}/results"
        upload = Rpc(channel, "Segment", {"chunk": video()})
        wait_for(lambda: service.metric("maskstream_sessions_total") == 2)
        with http.stream("GET", results) as following, streaming(http, 48) as found:
            service.signal(signal.SIGTERM)

            assert (track.rest()[-1]["code"], track.status) == ("unavailable", "UNAVAILABLE")
            assert json.loads(following.read().splitlines()[-1])["code"] == "unavailable"
            assert (probes(service), grpc_health(service)) == ([200, 503], "NOT_SERVING")
            problem(http.post("/v1/sessions"), 503, "unavailable")
            assert list(found)[-1] == {"type": "end", "frames": 48, "warnings": []}
        upload.send(END)
        assert (upload.finish()[-1]["type"], upload.status) == ("end", "OK")
    assert service.popen.wait(60) == worker.terminate() == 0
    assert {line["level"] for line in logs(service)} == {"info"}


@pytest.mark.parametrize(("drain_timeout", "signals"), [(0, 1), (600, 2)])
def test_requests_that_outlast_the_drain_are_told_and_erased(cluster, redis_url, shared_redis, drain_timeout, signals):
    service = cluster.serve(redis_url, delay=0.2, drain_timeout=drain_timeout)
    with client(service) as http, grpc.insecure_channel(service.grpc) as channel, streaming(http, 2000) as found:
        rpc = Rpc(channel, "Segment", {"chunk": video(2000)}, END)
        its_keys = f"*{rpc.read()['session']}*"
        assert shared_redis.client.keys(its_keys)
        for _ in range(signals):
            service.signal(signal.SIGTERM)
            wait_for(lambda: "stopping" in service.output())
        assert list(found)[-1]["code"] == rpc.finish()[-1]["code"] == "unavailable"
    assert service.popen.wait(60) == 0
    assert not shared_redis.client.keys(its_keys)


@pytest.mark.parametrize(("port", "protocol"), [("--http-port", "HTTP"), ("--grpc-port", "gRPC")])
def test_a_port_is_never_shared(cluster, port, protocol):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        second = cluster.start("serve", port, taken.getsockname()[1], http_port=0, grpc_port=0)
        assert second.popen.wait(60) == 2
    assert f"error: Cannot listen for {protocol}" in second.output()


@pytest.mark.parametrize(
    ("start", "settings", "cause"),
    [
        (processes.frontend, {}, "--redis-url"),
        (processes.worker, {}, "--redis-url"),
        (processes.worker, {"redis_url": "127.0.0.1:1"}, "must look like"),
        (processes.worker, {"redis_url": "redis://:pa/ss@127.0.0.1:1"}, "percent-encoded"),
        (processes.serve, {"tls_cert": __file__}, "both"),
        (processes.serve, {"tls_cert": __file__, "tls_key": __file__}, "not a PEM certificate"),
    ],
)
def test_bad_settings_are_named_before_anything_starts(start, settings, cause):
    with pytest.raises(InputError, match=cause):
        start(Settings(**settings))
