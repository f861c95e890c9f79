import json
import tomllib

import pytest
import yaml

from maskstream.sessions.redis_store import QUEUE
from tests.deploy.manifests import CHART, OPERATORS, VARIANTS, compose, pod, render, run
from tests.support.processes import ROOT


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_chart_passes_lint(variant):
    run("helm", "lint", "--strict", CHART, "-f", "-", input=json.dumps(VARIANTS[variant]))
    assert "Deployment/worker" in render(VARIANTS[variant])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"workers": {"replicas": 2}}, "workers"),
        ({"frontend": {"replicas": "two"}}, "replicas"),
        ({"redis": {"bundled": {"enabled": False}}}, "redis.external.existingSecret"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"ingress": {"enabled": True, "host": "a.example", "grpcHost": "b.example"}}, "ingress.tlsSecret"),
    ],
)
def test_wrong_values_are_refused_by_name(values, cause):
    with pytest.raises(AssertionError, match=f"Error(?s:.*){cause}"):
        render(values)


def test_a_gpu_worker_asks_for_a_gpu_and_tolerates_its_taint():
    worker = pod(render(VARIANTS["gpu"])["Deployment/worker"])
    assert worker["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert worker["containers"][0]["image"] == "images.example/maskstream-worker-cuda:1"
    assert [toleration["key"] for toleration in worker["tolerations"]] == ["spot", "nvidia.com/gpu"]


def test_keda_owns_the_replicas_and_scales_from_zero_on_the_queues_length():
    objects = render(OPERATORS)
    scaler = objects["ScaledObject/worker"]["spec"]
    assert "replicas" not in objects["Deployment/worker"]["spec"]
    assert scaler["minReplicaCount"] == 0
    assert scaler["triggers"][0]["metadata"]["stream"] == QUEUE
    assert "consumerGroup" not in scaler["triggers"][0]["metadata"]
    assert "keda" in json.dumps(objects["NetworkPolicy/redis"]["spec"]["ingress"])


def test_a_large_number_reaches_the_environment_as_digits():
    container = pod(render(VARIANTS["bare"])["Deployment/frontend"])["containers"][0]
    assert {"name": "MASKSTREAM_MAX_UPLOAD_BYTES", "value": "2147483648"} in container["env"]


def test_the_chart_and_the_compose_file_name_this_release():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert {service["image"].partition(":")[2] for service in compose("gpu").values() if "build" in service} == {
        version
    }
