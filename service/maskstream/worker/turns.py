"""Who runs next: sessions with work take turns, first come first served, on a few threads."""

import threading
import time

from maskstream import metrics
from maskstream.worker.job import Job


class Turns:
    """The jobs that a worker holds. It has a thread more than files may use, so a live frame never waits for a file."""

    def __init__(self, parallelism: int) -> None:
        self.threads = parallelism + 1
        self._file_threads = parallelism
        self._open_files = 2 * parallelism  # Further files wait unopened, which bounds the decoders' memory.
        lock = threading.RLock()
        self._changed = threading.Condition(lock)  # For the threads.
        self._emptied = threading.Condition(lock)
        self._held: dict[str, Job] = {}
        self._ready: dict[Job, float] = {}  # Since when, oldest first.
        self._running: dict[Job, float] = {}
        self._woken: set[Job] = set()  # While running.
        self._alone = False  # Whether the one running turn must stay the only one.
        self._closed = False

    def held(self) -> list[Job]:
        with self._changed:
            return list(self._held.values())

    def waiting(self) -> list[Job]:
        with self._changed:
            return list(self._ready)

    def longest_silence(self) -> float:
        """Seconds for which some running turn has given no sign of life."""
        with self._changed:
            now = time.monotonic()
            return now - min((max(began, job.lease.last_used) for job, began in self._running.items()), default=now)

    def add(self, job: Job) -> None:
        with self._changed:
            if former := self._held.get(job.lease.session):
                self.drop(former)
            self._held[job.lease.session] = job
            self.wake(job.lease.session)

    def drop(self, job: Job) -> None:
        """Let go of a session that is no longer this worker's. It gets one more turn, in which to stop its work."""
        with self._changed:
            if self._held.get(job.lease.session) is job:
                del self._held[job.lease.session]
                job.lease.lost = job.leaving = True
                self._schedule(job)

    def wake(self, session: str) -> None:
        with self._changed:
            if job := self._held.get(session):
                self._schedule(job)

    def wait_until_empty(self, timeout: float) -> bool:
        with self._changed:
            return self._emptied.wait_for(lambda: not (self._held or self._ready or self._running), timeout)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def work(self) -> None:
        """The life of one thread."""
        while self._take_turn():
            pass

    def _take_turn(self) -> bool:
        with self._changed:
            while not (job := self._choose()):
                if self._closed:
                    return False
                self._changed.wait()
            self._running[job] = time.monotonic()
            metrics.TURN_WAIT_SECONDS.observe(self._running[job] - self._ready.pop(job))
            self._alone = job.needs_solitude
            if self._ready:
                self._changed.notify()
        following = job.turn()
        with self._changed:
            del self._running[job]
            self._alone = False
            if following == "finished":
                self._forget(job)
            elif following == "more" or job in self._woken:
                self._schedule(job)
            self._woken.discard(job)
        return True

    def _schedule(self, job: Job) -> None:
        if job in self._running:
            self._woken.add(job)
        else:
            self._ready.setdefault(job, time.monotonic())
            self._changed.notify()

    def _forget(self, job: Job) -> None:
        if self._held.get(job.lease.session) is job:
            del self._held[job.lease.session]
        self._changed.notify()
        self._emptied.notify()

    def _choose(self) -> Job | None:
        if self._closed or self._alone or not self._ready:
            return None
        running = sum(job.is_file for job in self._running)
        opened = running + sum(job.is_file and job.is_open for job in self._ready)
        for job in self._ready:
            has_room = running < self._file_threads and (job.is_open or opened < self._open_files)
            if has_room or job.leaving or not job.is_file:
                return None if job.needs_solitude and self._running else job
        return None
