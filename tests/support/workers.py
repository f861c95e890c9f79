"""A worker in a thread of the test's own process."""

import threading
from contextlib import contextmanager

from maskstream.worker import Worker


@contextmanager
def running_worker(store, engine, settings):
    worker = Worker(store, engine, settings)
    thread = threading.Thread(target=worker.run, daemon=True)
    thread.start()
    try:
        assert worker.ready.wait(60)
        yield worker
    finally:
        worker.stop()
        thread.join()
