"""The proto, the OpenAPI schema and the manual say what the code does."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from maskstream.errors import error_types
from maskstream.options import SessionOptions, SessionUpdate
from maskstream.records import RECORD, Record, SessionStatus
from maskstream.rpc.messages import options_message, to_options, to_record, to_response, to_update, update_message
from maskstream.settings import Settings
from maskstream.v1 import segmenter_pb2 as pb
from maskstream_core.types import Notice
from tests.frontend.calls import open_session, pictures, video
from tests.support.processes import ROOT

RECORD_TYPES = get_args(get_args(Record)[0])
CHECKS = [not_a_server_error, checks.status_code_conformance, checks.content_type_conformance]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_the_proto_passes_buf():
    buf = Path(sys.executable).with_name("buf")
    subprocess.run([buf, "lint", "proto"], cwd=ROOT, check=True)
    subprocess.run([buf, "format", "--diff", "--exit-code", "proto"], cwd=ROOT, check=True)


def test_the_generated_code_is_fresh(tmp_path):
    outputs = [f"--{kind}_out={tmp_path}" for kind in ("python", "pyi", "grpc_python")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, "proto/maskstream/v1/segmenter.proto"]
    subprocess.run(protoc, cwd=ROOT, check=True)
    generated = list(tmp_path.rglob("*.py*"))
    assert len(generated) == 3
    for fresh in generated:
        assert fresh.read_text() == (ROOT / "service" / fresh.relative_to(tmp_path)).read_text(), "Run `make proto`."


def test_options_cross_the_wire_unchanged():
    assert set(pb.Options.DESCRIPTOR.fields_by_name) == set(SessionOptions.model_fields)
    prompts = [{"frame": 0, "box": [0, 0, 9, 9]}, {"points": [{"x": 0, "y": 0}, {"x": 1, "y": 2, "inside": False}]}]
    for options in (SessionOptions(), SessionOptions(expressions=["één"], prompts=prompts, latest_only=True, end=0.1)):
        assert to_options(options_message(options)) == options
    for update in (SessionUpdate(expressions=[]), SessionUpdate(prompts=prompts)):
        assert to_update(update_message(update)) == update


@pytest.mark.parametrize("kind", RECORD_TYPES)
def test_every_record_has_an_example_that_crosses_the_wire_unchanged(http, kind):
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    assert {"$ref": f"#/components/schemas/{kind.__name__}"} in schemas["Record"]["oneOf"]
    (example,) = schemas[kind.__name__]["examples"]
    record = RECORD.validate_python(example)
    assert (
        to_record(to_response(record, pb.SegmentResponse if record.type == "progress" else pb.TrackResponse)) == record
    )
    assert f'{{"type": "{record.type}"' in page("http")


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_generated_request_is_a_server_error(service, http, mode):
    for operation in schemathesis.openapi.from_url(f"{service.url}/openapi.json").get_all_operations():

        @given(case=operation.ok().as_strategy(mode), real=st.booleans())
        @settings(max_examples=15, suppress_health_check=list(HealthCheck))
        def check(case, real):
            if real:
                make_real(case, http)
            case.call_and_validate(checks=CHECKS, timeout=60)

        if mode.is_positive or operation.ok().body or operation.ok().query:
            check()


def make_real(case, http):
    """A made-up id never gets past 404, nor made-up bytes past the decoder."""
    if "{id}" in case.path:
        session = open_session(http)
        case.path_parameters["id"] = session.rpartition("/")[2]
    if case.path.endswith(("results", "preview")):
        http.put(f"{session}/video", content=video(2)).raise_for_status()
    elif "frames" in case.path:
        case.body = pictures()[0]
    elif isinstance(case.body, dict) and "video" in case.body:
        case.body["video"] = video(2)


def test_the_manual_lists_every_route_option_and_status_field(http):
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            assert (f"`{method.upper()} {path}" if path.startswith("/v1") else f"{path}`") in page("http")
    for name in [*SessionOptions.model_fields, *SessionStatus.model_fields]:
        assert f"`{name}`" in page("http")


def test_the_manual_lists_every_error_and_warning():
    rows = re.findall(r"^\| `(\w+)` \| (\d+) \| (\w+) \| (\d) \|", page("errors"), re.MULTILINE)
    assert rows == [(kind.code, str(kind.http_status), kind.grpc_status, str(kind.exit_code)) for kind in error_types()]
    for code in get_args(Notice.__annotations__["code"]):
        assert f"| `{code}` |" in page("errors")


def test_the_manual_lists_every_setting_with_its_default():
    rows = dict(re.findall(r"^\| `MASKSTREAM_(\w+)` \| `?(.*?)`? ?\|", page("settings"), re.MULTILINE))
    assert set(rows) == {name.upper() for name in Settings.model_fields}
    assert Settings(**{name.lower(): default for name, default in rows.items() if default}) == Settings()
