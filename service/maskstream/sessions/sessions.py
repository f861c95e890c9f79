"""Where sessions are made and found. A session belongs to its owner, and to anyone else it does not exist."""

import asyncio
import hashlib
import logging
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from maskstream import metrics
from maskstream.errors import ConflictError, NoWorkerError, UnavailableError
from maskstream.options import SessionOptions, SessionUpdate, match_labels
from maskstream.records import Models
from maskstream.sessions.focus import check_focus
from maskstream.sessions.handle import Handle
from maskstream.sessions.layout import INTAKE, OUTCOME, SPEC, Focus, Intake, Outcome, Spec
from maskstream.sessions.link import Link, not_found
from maskstream.sessions.session import Session
from maskstream.sessions.store import Change, Store, overloaded
from maskstream.sessions.upload import check_room
from maskstream.settings import Settings

logger = logging.getLogger(__name__)

_ID = re.compile(r"[0-9a-f]{40}")  # The store's epoch, then 128 random bits.
ONE_SHOT_TTL = 60.0


class Sessions:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._link = Link(store)
        self._settings = settings

    async def create(self, owner: str, options: SessionOptions) -> Session:
        """Make a session, or resume the one to which this owner gave the same name."""
        return await self._create(owner, options, one_shot=False)

    @asynccontextmanager
    async def one_shot(self, owner: str, options: SessionOptions) -> AsyncIterator[Session]:
        """A session that is erased, which stops its work, when the block is left or soon after this process dies."""
        session = await self._create(owner, options.model_copy(update={"name": None}), one_shot=True)
        renewal = asyncio.create_task(self._renew(session.id))
        try:
            yield session
        finally:
            renewal.cancel()
            await self._link.clean_up(partial(self._store.delete, session.id))

    async def get(self, owner: str, session: str) -> Session:
        if not _ID.fullmatch(session):
            raise not_found()
        snapshot = await self._link.call(self._store.read, session, [SPEC])
        if snapshot is None:
            raise await self._link.missing(session)
        spec = Spec.model_validate_json(snapshot.fields[SPEC])
        if spec.owner != owner:
            raise not_found()
        return Session(Handle(self._link, self._settings, session, spec))

    async def admit(self, owner: str, size: int | None = None) -> None:
        """Refuse a new session with a file of this size at once if it would be refused later."""
        await check_room(self._link, self._settings, size or 0)
        overview = await self._link.call(self._store.overview, owner)
        if overview.owned >= self._settings.max_sessions_per_key:
            raise overloaded("max_sessions_per_key")
        if overview.sessions >= self._settings.max_sessions:
            raise overloaded("max_sessions")

    async def models(self) -> Models:
        published = (await self._link.call(self._store.overview)).models
        if published is None:
            raise NoWorkerError("No worker has loaded its models yet.")
        return Models.model_validate_json(published)

    async def ready(self) -> bool:
        """Whether the store answers. Workers may be none: the queue is what starts them."""
        with suppress(UnavailableError):
            return bool(await self._link.call(self._store.overview))
        return False

    async def refresh_metrics(self) -> None:
        try:
            overview = await self._link.call(self._store.overview)
        except UnavailableError:
            metrics.STORE_UP.set(0)
            return
        metrics.STORE_UP.set(1)
        metrics.QUEUE_LENGTH.set(overview.queue_length)
        metrics.QUEUE_WAITING.set(overview.waiting)
        metrics.QUEUE_AGE.set(overview.oldest_wait)
        metrics.QUEUED_BYTES.set(overview.queued_bytes)
        metrics.WORKERS.set(overview.workers)

    async def _create(self, owner: str, options: SessionOptions, *, one_shot: bool) -> Session:
        settings, focus = self._settings, Focus.at_first(options)
        check_focus(focus, settings)
        settings.check("max_retention", options.retention or 0, "seconds of retention")
        overview = await self._link.call(self._store.overview)
        if overview.models and options.labels:  # Until a worker has published its labels, the worker checks them.
            match_labels(options.labels, Models.model_validate_json(overview.models).labels)
        spec = Spec(
            owner=owner,
            options=options,
            max_objects=settings.max_objects,
            max_pixels=settings.max_pixels,
            max_frames=settings.max_frames,
            window=settings.live_window,
            retention=options.retention or settings.retention,
            idle_timeout=settings.idle_timeout,
            one_shot=one_shot,
        )
        intake = Intake(focus=focus, next_expression=len(focus.expressions))
        fresh = overview.epoch + secrets.token_hex(16)
        made = await self._link.call(
            self._store.create,
            fresh,
            {SPEC: spec.dump(), INTAKE: intake.dump(), OUTCOME: Outcome().dump()},
            owner=owner,
            name=hashlib.sha256(f"{owner}\0{options.name}".encode()).hexdigest() if options.name else "",
            ttl=spec.ttl("idle") or ONE_SHOT_TTL,
            most=settings.max_sessions,
            most_owned=settings.max_sessions_per_key,
        )
        if made != fresh:
            return await self._resume(owner, made, options)
        metrics.SESSIONS.inc()
        logger.info("Session created", extra={"session": made})
        return Session(Handle(self._link, settings, made, spec))

    async def _resume(self, owner: str, session_id: str, options: SessionOptions) -> Session:
        """Other sentences replace the session's own. No other option can change, and none is ignored silently."""
        session = await self.get(owner, session_id)
        asked = options.model_dump(exclude_defaults=True)
        differing = [name for name in asked if getattr(options, name) != getattr(session.options, name)]
        if fixed := [name for name in differing if name != "expressions"]:
            raise ConflictError(f"The session of this name has another {' and '.join(fixed)}. Choose a new name.")
        if differing:
            await session.update(SessionUpdate(expressions=options.expressions))
        return session

    async def _renew(self, session: str) -> None:
        while True:
            await asyncio.sleep(ONE_SHOT_TTL / 6)
            with suppress(UnavailableError):
                await self._link.call(self._store.apply, session, Change(ttl=ONE_SHOT_TTL))
