"""Ownership, names, limits and expiry."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from maskstream.errors import (
    ConflictError,
    LimitError,
    NoWorkerError,
    OverloadedError,
    SessionLostError,
    SessionNotFoundError,
    UnknownLabelError,
)
from maskstream.options import SessionOptions, SessionUpdate
from maskstream.sessions import Sessions
from maskstream.sessions.embedded_store import EmbeddedStore
from maskstream.settings import Settings
from tests.sessions.helpers import pieces, png, results, until, video
from tests.support.toy import toy_engine
from tests.support.workers import running_worker


async def test_a_session_exists_only_for_its_owner(sessions):
    session = await sessions.create("ann", SessionOptions(name="door"))
    assert (await sessions.get("ann", session.id)).id == session.id
    for owner, name in [("bob", session.id), ("ann", session.id[:8] + "0" * 32), ("ann", "*"), ("ann", "")]:
        with pytest.raises(SessionNotFoundError) as caught:
            await sessions.get(owner, name)
        assert caught.value.code == "session_not_found"
    assert (await sessions.create("bob", SessionOptions(name="door"))).id != session.id
    with EmbeddedStore() as fresh, pytest.raises(SessionLostError):
        await Sessions(fresh, Settings()).get("ann", session.id)


async def test_a_name_resumes_its_session_and_no_option_is_ignored_silently(sessions):
    options = SessionOptions(name="door", profile="fast", expressions=["a"])
    first = await sessions.create("", options)
    await first.update(SessionUpdate(expressions=["b"]))
    for again in options, SessionOptions(name="door"):
        resumed = await sessions.create("", again)
        assert resumed.id == first.id
        assert (await resumed.status()).expressions == {1: "b"}
    await sessions.create("", SessionOptions(name="door", expressions=["c"]))
    assert (await first.status()).expressions == {2: "c"}
    with pytest.raises(ConflictError, match="profile"):
        await sessions.create("", SessionOptions(name="door", profile="accurate"))


@pytest.mark.parametrize(
    ("limit", "options"),
    [
        ("max_expressions", {"expressions": ["a"] * 33}),
        ("max_expression_length", {"expressions": ["a" * 301]}),
        ("max_prompts", {"prompts": [{"box": (0, 0, 1, 1)}] * 257}),
        ("max_retention", {"retention": 1e300}),
    ],
)
async def test_options_past_a_limit_are_refused_by_its_name(sessions, limit, options):
    with pytest.raises(LimitError, match=limit):
        await sessions.create("", SessionOptions(**options))


@pytest.mark.parametrize("limit", ["max_pixels", "max_frame_bytes"])
async def test_a_frame_past_a_limit_is_refused_by_its_name(store, images, limit):
    session = await Sessions(store, Settings(**{limit: 100})).create("", SessionOptions())
    with pytest.raises(LimitError) as caught:
        await session.send_frame(0, png(images[0]))
    assert caught.value.details == {"limit": limit}


async def test_a_full_service_refuses_new_work_and_finishes_what_it_has(store, settings, images, clip):
    sessions = Sessions(store, Settings(max_sessions=3, max_queued_bytes=len(clip) + len(png(images[0]))))
    live, file, late = [await sessions.create("", SessionOptions()) for _ in range(3)]
    await live.send_frame(0, png(images[0]))
    await file.put_video(pieces(clip))
    for refused in (
        sessions.create("", SessionOptions()),
        sessions.admit(""),
        late.put_video(pieces(clip)),
        late.send_frame(0, png(images[0])),
    ):
        with pytest.raises(OverloadedError):
            await refused
    with running_worker(store, toy_engine(), settings):
        assert await live.put_frame(1, png(images[1]))
        assert (await results(file))[-1]["type"] == "end"
    await sessions.admit("", 100)


async def test_labels_are_checked_by_the_worker_until_one_has_published_its_own(store, sessions, settings, images):
    early = await sessions.create("", SessionOptions(labels=["persn"]))
    with pytest.raises(NoWorkerError):
        await sessions.models()
    with running_worker(store, toy_engine(), settings), pytest.raises(UnknownLabelError, match="'person'"):
        await early.put_frame(0, png(images[0]))
    assert "person" in (await sessions.models()).labels
    with pytest.raises(UnknownLabelError, match="'person'"):
        await sessions.create("", SessionOptions(labels=["persn"]))


async def test_the_wait_for_a_worker_is_bounded_and_the_work_is_kept(store, settings, images):
    session = await Sessions(store, Settings(worker_timeout=0.2)).create("", SessionOptions())
    for request in session.put_frame(0, png(images[0])), results(session):
        with pytest.raises(NoWorkerError):
            await request
    assert (await session.status()).next_index == store.overview().queue_length == 1


async def test_waiting_in_the_queue_is_not_idleness(store, sessions, settings, images):
    clip = video(images[:5])
    idle, queued = [await sessions.create("", SessionOptions(retention=1.5)) for _ in range(2)]
    await queued.put_video(pieces(clip))

    async def is_gone(session):
        return store.read(session.id, []) is None

    await until(lambda: is_gone(idle))
    assert (await queued.status()).expires_at > datetime.now(UTC) + timedelta(hours=23)
    with running_worker(store, toy_engine(), settings):
        assert (await results(queued))[-1]["frames"] == 5
    kept = store.read(queued.id, [])
    assert kept is None or kept.ttl <= 1.5


async def test_a_session_with_no_input_ends_without_a_worker(sessions):
    session = await sessions.create("", SessionOptions())
    await session.end()
    await session.end()
    assert await results(session) == [{"type": "end", "frames": 0, "warnings": []}]


async def test_deleting_a_session_closes_the_results_that_are_being_followed(sessions, worker, images):
    session = await sessions.create("", SessionOptions())
    await session.put_frame(0, png(images[0]))
    reader = session.results()
    await anext(reader)
    last = asyncio.ensure_future(anext(reader))
    await session.delete()
    assert b'"code":"session_not_found"' in await last
