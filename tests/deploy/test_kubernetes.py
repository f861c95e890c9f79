"""The chart against a real API server. There are no nodes, so no pod runs."""

import json
import secrets
import subprocess

import pytest
import trustme

from tests.deploy.manifests import BUILT_IN_VARIANTS, CHART, run, template
from tests.support.processes import Process, free_port, wait_for


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    """The flags that point kubectl or helm at this server, and never at one of the developer's."""
    folder = tmp_path_factory.mktemp("kubernetes")
    authority, token, port = trustme.CA(), secrets.token_hex(), free_port()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    flags = ["--kubeconfig", folder / "config"]

    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = ["etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}"]
    server = [
        "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        "--tls-cert-file=cert.pem",
        "--tls-private-key-file=key.pem",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=test",
        "--service-account-key-file=key.pem",
        "--service-account-signing-key-file=key.pem",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    processes = [Process(command, folder / f"{command[0]}.log") for command in (etcd, server)]

    def is_ready():
        assert all(process.alive for process in processes), [process.output() for process in processes]
        return subprocess.run(["kubectl", *flags, "get", "--raw=/readyz"], capture_output=True).returncode == 0

    try:
        wait_for(is_ready, "the API server", timeout=180)
        yield flags
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("variant", BUILT_IN_VARIANTS)
def test_the_server_accepts_the_chart_with_strict_validation_and_restricted_pods(kubeconfig, variant):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": variant, "labels": labels}}
    manifest = json.dumps(namespace) + "\n" + template(BUILT_IN_VARIANTS[variant], variant)
    strictly = ["--server-side", "--validate=strict", "--warnings-as-errors"]
    applied = run("kubectl", *kubeconfig, "apply", *strictly, "-f", "-", input="---\n" + manifest)
    assert "deployment.apps/maskstream-worker" in applied


def test_an_upgrade_keeps_the_key_and_the_password_that_the_chart_made(kubeconfig):
    def upgrade(*flags):
        run("helm", *kubeconfig, "upgrade", "--install", "live", CHART, "-n", "upgrade", "--create-namespace", *flags)
        names = ["live-maskstream-auth", "live-maskstream-redis"]
        found = json.loads(run("kubectl", *kubeconfig, "-n", "upgrade", "get", "secret", *names, "-o", "json"))
        return [secret["data"] for secret in found["items"]]

    assert upgrade() == upgrade("--set", "image.tag=next")
