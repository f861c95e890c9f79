import pytest

from maskstream import Client
from tests.client.clips import save_video


@pytest.fixture(scope="module")
def service(module_cluster):
    return module_cluster.serve()


@pytest.fixture
def client(service):
    return Client(service.url, grpc=service.grpc)


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "clip.mp4")
