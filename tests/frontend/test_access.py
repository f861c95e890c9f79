import json
import logging
import ssl

import grpc
import httpx
import pytest
import trustme

from maskstream.access import check_exposure
from maskstream.errors import InputError
from maskstream.logs import JsonFormatter
from maskstream.settings import Settings
from tests.frontend.calls import (
    END,
    KEY,
    OTHER_KEY,
    Rpc,
    answer,
    bearer,
    client,
    frames,
    logs,
    open_session,
    problem,
    records,
    segment,
    unfinished,
    video,
)
from tests.support.processes import free_port, wait_for

WRONG = [{}, bearer("wrong"), bearer(KEY[:-1]), bearer(f"{KEY},{OTHER_KEY}"), {"authorization": KEY}]


def api_routes(service):
    paths = httpx.get(f"{service.url}/openapi.json", timeout=60).json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods if path.startswith("/v1")]


@pytest.mark.parametrize("headers", WRONG)
def test_every_route_wants_the_key_before_the_body(guarded, headers):
    for method, path in api_routes(guarded):
        with unfinished(guarded, method, path, headers | {"content-length": "1000"}) as connection:
            response = answer(connection)
        problem(response, 401, "unauthenticated")
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("method", ["Track", "Segment"])
@pytest.mark.parametrize("headers", WRONG)
def test_grpc_wants_the_key_before_any_message(guarded_channel, method, headers):
    rpc = Rpc(guarded_channel, method, headers=headers)
    assert ([record["code"] for record in rpc.rest()], rpc.status) == (["unauthenticated"], "UNAUTHENTICATED")


def test_probes_and_pages_need_no_key(guarded):
    for path in ("/healthz", "/readyz", "/metrics", "/docs", "/", "/static/main.js"):
        assert httpx.get(guarded.url + path, timeout=60).status_code == 200


def test_a_session_does_not_exist_for_another_key(guarded, guarded_channel):
    with client(guarded, headers=bearer()) as mine, client(guarded, headers=bearer(OTHER_KEY)) as theirs:
        session, namesake = open_session(mine, name="gate"), open_session(theirs, name="gate")
        identifier = session.rpartition("/")[2]
        for method, path in api_routes(guarded):
            if "{id}" in path:
                problem(theirs.request(method, path.format(id=identifier, index=0)), 404, "session_not_found")
        rpc = Rpc(guarded_channel, "Track", {"resume": {"session": identifier}}, headers=bearer(OTHER_KEY))
        assert rpc.finish()[0]["code"] == "session_not_found"
        assert mine.delete(session).status_code == theirs.delete(namesake).status_code == 204
    assert any(line.get("session") == identifier and line.get("code") == "ok" for line in logs(guarded))
    assert "secret-key" not in guarded.output()


def test_logs_hide_secrets_that_a_library_quotes():
    formatter = JsonFormatter(Settings(api_keys=KEY, redis_url="redis://:p%40ss-word@127.0.0.1"))
    error = ValueError("AUTH p@ss-word")
    record = logging.makeLogRecord({"msg": f"{KEY}\np%40ss-word", "exc_info": (ValueError, error, None)})
    line = json.loads(formatter.format(record))
    assert (line["message"], line["exception"]) == ("***\n***", "ValueError: AUTH ***")


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://elsewhere.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": "http://["},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example"},
        {"host": "rebound.example:8000", "origin": "http://rebound.example:8000", "sec-fetch-site": "same-origin"},
        {"host": "localhost.rebound.example"},
    ],
)
def test_a_keyless_service_takes_nothing_from_other_websites(service, headers):
    with client(service, headers=headers) as http:
        problem(segment(http), 403, "forbidden")
        problem(http.get("/v1/models"), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "frontend", "api.default.svc", "masks.example.com"])
def test_a_keyless_service_serves_its_own_page(http, host):
    headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    assert http.post("/v1/sessions", headers=headers).status_code == 201


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_listening_beyond_loopback_needs_keys_or_the_operators_word(host):
    with pytest.raises(InputError, match="MASKSTREAM_ALLOW_NO_KEYS"):
        check_exposure(Settings(host=host))
    for settings in (Settings(host=host, api_keys=KEY), Settings(host=host, allow_no_keys=True), Settings(host="::1")):
        check_exposure(settings)


def test_tls_on_both_protocols_and_to_redis(cluster, tmp_path):
    authority, port = trustme.CA(), free_port()
    issued = authority.issue_cert("127.0.0.1")
    ca, cert, key = (tmp_path / name for name in ("ca.pem", "cert.pem", "key.pem"))
    for pem, path in ((authority.cert_pem, ca), (issued.cert_chain_pems[0], cert), (issued.private_key_pem, key)):
        pem.write_to_path(path)
    tls = ["--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"]
    cluster.redis("--requirepass", "redis-secret", *tls)
    redis_url = f"rediss://:redis-secret@127.0.0.1:{port}/0?ssl_ca_certs={ca}"
    service = cluster.serve(redis_url, tls_cert=cert, tls_key=key, wait=False)
    wait_for(lambda: "models loaded" in service.output())

    with pytest.raises(httpx.TransportError):
        httpx.get(f"{service.url}/healthz")
    service.url = service.url.replace("http:", "https:")
    with client(service, verify=ssl.create_default_context(cafile=ca)) as http:
        expected = frames(records(segment(http)))
    with grpc.secure_channel(service.grpc, grpc.ssl_channel_credentials(ca.read_bytes())) as channel:
        assert frames(Rpc(channel, "Segment", {"chunk": video()}, END).finish()) == expected
    assert len(expected) == 12
    assert "redis-secret" not in service.output()
