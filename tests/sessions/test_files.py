import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

from maskstream.errors import (
    ConflictError,
    InvalidPromptError,
    InvalidVideoError,
    LimitError,
    SenderStalledError,
    SessionEndedError,
)
from maskstream.options import SessionOptions
from maskstream.records import FrameRecord
from maskstream.sessions import Sessions
from maskstream.sessions.layout import CHUNK_BYTES, LOG, VIDEO
from maskstream.sessions.store import Span
from maskstream.settings import Settings
from maskstream.worker import file
from maskstream_core.types import Output
from tests.sessions.helpers import ids, of_type, pieces, png, results, run_file, until, video
from tests.support.toy import toy_engine
from tests.support.workers import running_worker

pytestmark = pytest.mark.parametrize("store", ["embedded"], indirect=True)


def endless(run, *arguments):
    """A file's job that never gets past its first step."""
    step = replace(next(run(*arguments)), output=Output())
    while True:
        time.sleep(0.01)
        yield step


async def test_a_file_with_a_sentence_goes_through_three_stages_without_its_caller(store, sessions, worker, clip):
    made = await sessions.create("", SessionOptions(expressions=["the red one"]))
    await made.put_video(pieces(clip))
    session = await sessions.get("", made.id)
    records = await results(session)
    frames = of_type("frame", records)
    assert list(dict.fromkeys(record["stage"] for record in of_type("progress", records))) == [
        *("track", "select", "render")
    ]
    assert [frame["index"] for frame in frames] == list(range(40))
    assert {found["label"] for frame in frames for found in frame["objects"]} == {"person"}
    assert await results(session, 30) == [records[0], *records[records.index(frames[29]) + 1 :]]
    assert await results(session, 10**30) == [records[0], records[-1]]
    status = await session.status()
    assert (status.state, status.frames, status.progress.done, status.progress.total) == ("done", 40, 40, 40)
    assert store.read(session.id, [], [Span(LOG, 0)]).spans == [[]]
    assert (await asyncio.to_thread((await session.video()).probe)).width == 160
    with pytest.raises(SessionEndedError):
        await session.put_video(pieces(clip))


async def test_options_narrow_a_file(sessions, worker, clip):
    frames = of_type("frame", await run_file(sessions, clip, start=0.4, end=1.2, max_fps=5, labels=[" DOG "]))
    assert [(frame["index"], frame["time"]) for frame in frames] == [(10, 0.4), (15, 0.6), (20, 0.8), (25, 1.0)]
    assert {found["label"] for frame in frames for found in frame["objects"]} == {"dog"}
    assert not any(map(ids, of_type("frame", await run_file(sessions, clip, min_score=1))))


async def test_polygons_cover_the_same_pixels_as_rle(sessions, worker, clip):
    rle, polygons = [
        FrameRecord(**of_type("frame", await run_file(sessions, clip, masks=form, end=0.2))[-1]).objects
        for form in ("rle", "polygons")
    ]
    assert all(found.mask.polygons for found in polygons)
    assert [found.mask.rle() for found in polygons] == [found.mask for found in rle] != []


async def test_a_refused_file_leaves_nothing_and_the_session_can_try_again(store, worker, clip):
    session = await Sessions(store, Settings(max_upload_bytes="2MiB", stall_timeout=0.2)).create("", SessionOptions())

    async def unending():
        while True:
            yield bytes(100_000)

    async def stalled():
        yield bytes(CHUNK_BYTES)
        await asyncio.Event().wait()

    for error, arguments in [
        (InvalidVideoError, [pieces(b"not a video" * 100_000)]),
        (InvalidVideoError, [pieces(b"")]),
        (LimitError, [unending()]),
        (LimitError, [stalled(), 3 * 2**20]),
        (SenderStalledError, [stalled()]),
    ]:
        with pytest.raises(error):
            await session.put_video(*arguments)
        assert store.read(session.id, [], [Span(VIDEO, 0)]).spans == [[]]
        assert (store.overview().queued_bytes, store.overview().queue_length) == (0, 0)
    await session.put_video(pieces(clip))
    assert (await results(session))[-1]["frames"] == 40


async def test_a_second_upload_takes_the_place_of_one_that_hangs(store, sessions, worker, clip):
    session, go_on = await sessions.create("", SessionOptions()), asyncio.Event()

    async def hanging():
        yield bytes(CHUNK_BYTES)
        await go_on.wait()
        yield bytes(CHUNK_BYTES)

    async def has_begun():
        return store.overview().queued_bytes

    first = asyncio.create_task(session.put_video(hanging()))
    await until(has_begun)
    await session.put_video(pieces(clip))
    go_on.set()
    with pytest.raises(ConflictError):
        await first
    assert (await results(session))[-1]["frames"] == 40


async def test_a_file_of_several_chunks_arrives_whole(sessions):
    noise = video(list(np.random.default_rng(0).integers(0, 256, (5, 400, 400, 3), np.uint8)))
    session = await sessions.create("", SessionOptions())
    await session.put_video(pieces(noise, 700_001))
    assert len(noise) > 2 * CHUNK_BYTES
    assert (await session.video()).open().read() == noise


async def test_a_prompt_outside_a_file_is_refused_before_any_record(sessions, clip):
    with pytest.raises(InvalidPromptError):
        await run_file(sessions, clip, prompts=[{"points": [{"x": 5, "y": 121}]}])


async def test_a_caller_who_hangs_up_on_a_one_shot_stops_the_work(store, sessions, settings, clip):
    engine, begun, closed = toy_engine(), threading.Event(), threading.Event()
    run, jobs = engine.run, []

    def watched(*arguments):
        try:
            begun.set()
            yield from endless(run, *arguments)
        finally:
            closed.set()

    # Held here, the job is closed only if the worker closes it.
    engine.run = lambda *arguments: jobs.append(watched(*arguments)) or jobs[-1]
    with running_worker(store, engine, settings):
        request = asyncio.create_task(run_file(sessions, clip))
        assert await asyncio.to_thread(begun.wait, 60)
        request.cancel()
        await asyncio.wait([request])
        overview = store.overview()
        assert (overview.sessions, overview.queue_length, overview.queued_bytes) == (0, 0, 0)
        assert await asyncio.to_thread(closed.wait, 60)


async def test_the_engine_may_read_the_video_and_the_log_while_turns_commit(store, sessions, settings, clip, caplog):
    engine = toy_engine()
    run = engine.run

    def reading(state, video, log, *rest):
        def read():
            while not done.is_set():
                next(video(0))
                entries = list(log(0))
                assert entries == written[: len(entries)]

        done, written = threading.Event(), []
        with ThreadPoolExecutor(1) as thread:
            reader = thread.submit(read)
            try:
                for step in run(state, video, log, *rest):
                    written += step.entries
                    yield step
            finally:
                done.set()
            reader.result()

    with running_worker(store, engine, settings), patch.object(file, "TURN_SECONDS", 0):
        expected = await run_file(sessions, clip, expressions=["the red one"])
        engine.run, apply = reading, store.apply
        store.apply = lambda *arguments: (apply(*arguments), time.sleep(0.005))[0]  # The reply takes a while.
        with caplog.at_level("INFO", "maskstream.worker.job"):
            assert await run_file(sessions, clip, expressions=["the red one"]) == expected
    assert [record.message for record in caplog.records if record.name == "maskstream.worker.job"] == []


async def test_long_files_do_not_starve_a_live_stream(store, sessions, settings, images, clip):
    engine = toy_engine()
    engine.run = partial(endless, engine.run)
    expected = ["running"] * 2 * engine.parallelism + ["queued"]

    async def all_that_fit_are_running():
        return [(await session.status()).state for session in files] == expected

    with running_worker(store, engine, settings):
        files = [await sessions.create("", SessionOptions()) for _ in expected]
        for session in files:
            await session.put_video(pieces(clip))
        await until(all_that_fit_are_running)
        live = await sessions.create("", SessionOptions())
        for index, image in enumerate(images[:20]):
            await live.put_frame(index, png(image))
        assert await all_that_fit_are_running()
