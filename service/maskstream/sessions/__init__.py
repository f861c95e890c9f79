"""The one session API that HTTP, gRPC and the command line adapt, and the stores beneath it."""

from maskstream.sessions.embedded_store import EmbeddedStore
from maskstream.sessions.session import Session
from maskstream.sessions.sessions import Sessions
from maskstream.sessions.store import Store
from maskstream.settings import Settings

__all__ = ["Session", "Sessions", "Store", "open_store"]


def open_store(settings: Settings) -> Store:
    """Redis if a URL is set. It need not be up yet."""
    if not settings.redis_url:
        return EmbeddedStore()
    from maskstream.sessions.redis_store import RedisStore

    return RedisStore(settings.redis_url.get_secret_value())
