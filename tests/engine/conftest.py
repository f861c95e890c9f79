import pytest


@pytest.fixture(scope="module")
def engine():
    """With the published weights."""
    from maskstream_core.config import ModelConfig
    from maskstream_core.loading import load_engine

    return load_engine(ModelConfig(device="cpu"))
