import pytest

from maskstream.sessions import Sessions, open_store
from maskstream.settings import Settings
from tests.sessions.helpers import video
from tests.support.toy import toy_clip, toy_engine
from tests.support.workers import running_worker


@pytest.fixture(params=["embedded", "redis"])
def store(request):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    with open_store(Settings(redis_url=url)) as store:
        yield store


@pytest.fixture
def settings():
    return Settings(lease=2)


@pytest.fixture
def sessions(store, settings):
    return Sessions(store, settings)


@pytest.fixture
def worker(store, settings):
    with running_worker(store, toy_engine(), settings) as worker:
        yield worker


@pytest.fixture(scope="session")
def images():
    return toy_clip(40)[0]


@pytest.fixture(scope="session")
def clip(images):
    return video(images)
