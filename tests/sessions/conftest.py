import pytest

from maskstream.sessions import open_store
from maskstream.settings import Settings


@pytest.fixture(params=["embedded", "redis"])
def store(request):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    with open_store(Settings(redis_url=url)) as store:
        yield store
