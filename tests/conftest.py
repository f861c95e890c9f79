import os
import signal

import pytest
from hypothesis import settings

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.labels import COCO_LABELS
from maskstream_core.language.parsing import Parser
from maskstream_core.language.reading import Language
from maskstream_core.weights import SHIPPED
from tests.support.processes import Cluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The developer's own settings must not point the tests at a real service.
for variable in [name for name in os.environ if name.startswith("MASKSTREAM_")]:
    del os.environ[variable]

# A shell starts background jobs with SIGINT ignored, and the processes that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("redis")) as cluster:
        yield cluster.redis()


@pytest.fixture
def redis_url(shared_redis):
    """An empty Redis. A test that stops or configures one starts its own with `cluster.redis()`."""
    shared_redis.client.flushall()
    return shared_redis.url


@pytest.fixture(scope="session")
def text_folder():

    return find(ModelConfig.text_model, "text_model").folder


@pytest.fixture(scope="session")
def language(text_folder):
    """The shipped reader and the real text encoder."""

    return Language(text_folder, SHIPPED)


@pytest.fixture(scope="session")
def parser(language):

    return Parser(language, COCO_LABELS)
