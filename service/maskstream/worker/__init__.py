"""The worker: it holds the models, and takes up any session from the store. Importing it loads no torch."""

from maskstream.worker.local import LocalService
from maskstream.worker.worker import Worker, load_worker

__all__ = ["LocalService", "Worker", "load_worker"]
