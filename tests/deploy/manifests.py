"""The chart and the Compose file, as their own tools render them."""

import json
import os
import subprocess

import yaml

from tests.support.processes import ROOT

CHART = ROOT / "deploy/maskstream"

BUILT_IN_VARIANTS = {
    "default": {},
    "gpu": {
        "worker": {
            "gpu": {"enabled": True, "runtimeClassName": "nvidia"},
            "cache": {"existingClaim": "models"},
            "tolerations": [{"key": "spot", "operator": "Exists"}],
        },
        "image": {"prefix": "images.example/maskstream", "tag": "1", "pullSecrets": [{"name": "pull"}]},
    },
    "external": {
        "redis": {"bundled": {"enabled": False}, "external": {"existingSecret": "store"}},
        "auth": {"existingSecret": "keys"},
        "networkPolicy": {"callers": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]},
    },
    "ingress": {
        "ingress": {"enabled": True, "host": "masks.example", "grpcHost": "grpc.masks.example", "tlsSecret": "tls"},
        "monitoring": {"dashboard": True},
        "redis": {"bundled": {"existingSecret": "password", "storageClassName": "fast"}},
    },
    "bare": {
        "auth": {"enabled": False},
        "ingress": {"enabled": True, "host": "masks.example"},
        "networkPolicy": {"enabled": False},
        "disruptionBudgets": {"enabled": False},
        "env": {"MASKSTREAM_MAX_UPLOAD_BYTES": 2**31, "MASKSTREAM_LOG_LEVEL": "debug"},
    },
}
OPERATORS = {
    "autoscaling": {"enabled": True},
    "monitoring": {"serviceMonitor": True, "alerts": True, "labels": {"release": "prometheus"}},
}
VARIANTS = BUILT_IN_VARIANTS | {
    "operators": OPERATORS,
    "external-operators": BUILT_IN_VARIANTS["external"] | OPERATORS,
}


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def template(values, namespace="default"):
    return run("helm", "template", "maskstream", CHART, "-n", namespace, "-f", "-", input=json.dumps(values))


def render(values):
    """Each object by its kind and the end of its name, as in `Deployment/worker`."""
    objects = filter(None, yaml.safe_load_all(template(values)))
    return {f"{item['kind']}/{item['metadata']['name'].removeprefix('maskstream-')}": item for item in objects}


def pod(workload):
    return workload["spec"]["template"]["spec"]


def compose(*profiles, **variables):
    flags = [f"--profile={profile}" for profile in profiles]
    command = ["docker-compose", "--env-file", os.devnull, *flags, "config", "--format", "json"]
    return json.loads(run(*command, cwd=ROOT, env=os.environ | variables))["services"]
