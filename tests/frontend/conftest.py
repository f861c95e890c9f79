import grpc
import pytest

from tests.frontend.calls import KEY, OTHER_KEY, client
from tests.support.processes import Cluster


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("frontend")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def service(shared_cluster):
    """`maskstream serve` with its defaults."""
    return shared_cluster.serve(allowed_hosts="Masks.Example.com")


@pytest.fixture(scope="package")
def guarded(shared_cluster):
    """A slow service with keys and low limits."""
    return shared_cluster.serve(
        delay=0.05,
        api_keys=f"{KEY}, {OTHER_KEY}",
        max_upload_bytes="2MiB",
        max_frame_bytes="1MiB",
        max_queued_bytes="3MiB",
        max_sessions_per_key=3,
        stall_timeout=2,
        log_level="DEBUG",
    )


@pytest.fixture
def http(service):
    with client(service) as http:
        yield http


@pytest.fixture
def channel(service):
    with grpc.insecure_channel(service.grpc) as channel:
        yield channel


@pytest.fixture
def guarded_channel(guarded):
    with grpc.insecure_channel(guarded.grpc) as channel:
        yield channel
