"""Claims sessions, keeps their leases, shares the load with other workers, and hands everything over when stopped."""

import logging
import secrets
import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from maskstream import metrics
from maskstream.errors import ModelFailedError, UnavailableError
from maskstream.records import Models
from maskstream.sessions.store import Pulse, Store, Topic
from maskstream.settings import Settings
from maskstream.worker.job import Job
from maskstream.worker.lease import Lease, LeaseLostError
from maskstream.worker.turns import Turns

if TYPE_CHECKING:
    from maskstream_core.engine import Engine

logger = logging.getLogger(__name__)

_DRAIN_SECONDS = 20  # Turns still running after this are left to a takeover.
_COURTESY = 0.01  # How long a busier worker lets the others reach for a new session first.


def load_worker(store: Store, settings: Settings) -> Worker:
    """Load the models, which can take minutes."""
    from maskstream_core.loading import load_engine

    return Worker(store, load_engine(settings.models()), settings)


class Worker:
    def __init__(self, store: Store, engine: Engine, settings: Settings) -> None:
        self.ready = threading.Event()
        """Set while it takes work."""
        self._store = store
        self._engine = engine
        self._settings = settings
        self._name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._models = Models(checkpoints=engine.checkpoints, labels=list(engine.labels), device=engine.device)
        self._turns = Turns(engine.parallelism)
        self._beat_seconds = settings.lease / 10
        self._alarms: SimpleQueue[None] = SimpleQueue()  # Unlike an event, it is safe in a signal handler.
        self._stopping = False
        self._peers: list[int] = []
        engine.observer = metrics.observe_engine

    def run(self) -> None:
        """Work until `stop`. Raises if a model call hangs, after which the process must end."""
        for number in range(self._turns.threads):
            threading.Thread(target=self._turns.work, name=f"turns-{number}", daemon=True).start()
        self._store.subscribe(["inputs", "queue"], self._hear)
        try:
            while not self._stopping:
                next_beat = time.monotonic() + self._beat_seconds
                with suppress(UnavailableError):
                    self._beat()
                    self.ready.set()
                    self._claim_until(next_beat)
                self._sleep_until(next_beat)
                if self._turns.longest_silence() > self._settings.hang_timeout:
                    raise ModelFailedError(f"A model call has hung for {self._settings.hang_timeout:g} s.")
        finally:
            self.ready.clear()
            self._drain()

    def stop(self) -> None:
        self._stopping = True
        self._alarms.put(None)

    def _hear(self, topic: Topic, session: str | None) -> None:
        if topic == "queue":
            if self._alarms.empty():
                self._alarms.put(None)
        else:
            for name in [session] if session else [job.lease.session for job in self._turns.held()]:
                self._turns.wake(name)

    def _beat(self) -> None:
        jobs = self._turns.held()
        pulse = self._announce(jobs, self._settings.lease)
        self._peers, lost = pulse.peers, set(pulse.lost)
        for job in jobs:
            if job.lease.session in lost:
                self._turns.drop(job)
            elif job.too_new:
                self._send_away(job)
            elif job.is_due_to_rest:
                self._turns.wake(job.lease.session)
        metrics.FILE_SESSIONS.set(sum(job.is_file for job in jobs))
        metrics.LIVE_SESSIONS.set(sum(not job.is_file for job in jobs))
        # A worker that has just been added gets its share of the streams already under way.
        waiting = [job for job in self._turns.waiting() if not job.is_due_to_rest]
        for job in waiting[: (self._lead() // 2 + 3) // 4]:
            self._send_away(job)

    def _announce(self, jobs: list[Job], lease: float) -> Pulse:
        held = {job.lease.session: job.lease.fence for job in jobs}
        models = self._models.model_dump_json().encode()
        return self._store.heartbeat(self._name, held, load=self._load(), lease=lease, models=models)

    def _load(self) -> int:
        return sum(not job.resting for job in self._turns.held())

    def _lead(self) -> int:
        """How many more busy sessions it holds than the least loaded of the others."""
        return max(0, self._load() - min(self._peers)) if self._peers else 0

    def _claim_until(self, deadline: float) -> None:
        while not self._stopping and time.monotonic() < deadline:
            if self._lead():
                time.sleep(_COURTESY)
            fence = secrets.token_hex(16).encode()
            claim = self._store.claim(self._name, fence, self._settings.lease)
            if claim:
                self._take(Lease(self._store, claim.session, fence), takeover=claim.takeover)
            else:
                self._alarmed(deadline)

    def _take(self, lease: Lease, *, takeover: bool) -> None:
        logger.info("Session taken over" if takeover else "Session taken up", extra={"session": lease.session})
        metrics.TAKEOVERS.inc(takeover)
        with suppress(LeaseLostError):
            self._turns.add(Job(self._engine, lease, takeover=takeover))

    def _alarmed(self, deadline: float) -> bool:
        with suppress(Empty):
            self._alarms.get(timeout=max(0, deadline - time.monotonic()))
            return True
        return False

    def _sleep_until(self, deadline: float) -> None:
        while not self._stopping and self._alarmed(deadline):
            pass

    def _send_away(self, job: Job) -> None:
        job.leaving = True
        self._turns.wake(job.lease.session)

    def _drain(self) -> None:
        for job in self._turns.held():
            self._send_away(job)
        hung = self._turns.longest_silence() > self._settings.hang_timeout
        deadline = time.monotonic() + (self._settings.lease if hung else _DRAIN_SECONDS)
        with suppress(UnavailableError):
            # With a lease of nothing, it keeps its sessions but no longer counts as a worker to send others to.
            self._announce(self._turns.held(), 0)
            while not self._turns.wait_until_empty(self._beat_seconds) and time.monotonic() < deadline:
                self._announce(self._turns.held(), 0)
        self._turns.close()
