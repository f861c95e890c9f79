import asyncio
import json

import pytest

from maskstream.errors import (
    ConflictError,
    FrameConflictError,
    InputError,
    InvalidImageError,
    InvalidPromptError,
    ResultsExpiredError,
    SessionEndedError,
)
from maskstream.options import Prompt, SessionOptions, SessionUpdate
from maskstream.sessions import Sessions
from maskstream.sessions.frames import BACKLOG_FRAMES
from maskstream.settings import Settings
from tests.sessions.helpers import ids, of_type, pieces, png, results, run_live, until, video
from tests.support.toy import toy_clip, toy_engine
from tests.support.workers import running_worker

pytestmark = pytest.mark.parametrize("store", ["redis"], indirect=True)


async def test_every_frame_gets_its_record_between_start_and_end(sessions, worker, images):
    records = await run_live(sessions, images, fps=10)
    frames = of_type("frame", records)
    assert records[0] == {"type": "start", "width": 160, "height": 120, "expressions": [], "labels": [], "prompts": 0}
    assert [(frame["index"], frame["time"]) for frame in frames] == [(index, index / 10) for index in range(40)]
    assert sorted(ids(frames[-1])) == sorted(end["id"] for end in of_type("track_end", records)) == [1, 2]
    assert records[-1] == {"type": "end", "frames": 40, "warnings": []}


async def test_a_stream_is_the_same_alone_and_among_eight_others(sessions, worker, images):
    alone = await run_live(sessions, images[:20])
    others = [run_live(sessions, images[shift:][:20], expressions=["the red one"] * (shift % 2)) for shift in range(8)]
    among, *_ = await asyncio.gather(run_live(sessions, images[:20]), *others)
    assert among == alone


async def test_raw_rgb_gives_the_same_record_as_png(sessions, worker, images):
    raw, encoded = [await sessions.create("", SessionOptions()) for _ in range(2)]
    record = await raw.put_frame(0, images[0].tobytes(), raw_size=(120, 160))
    assert record == await encoded.put_frame(0, png(images[0]))


async def test_a_refused_frame_costs_the_session_nothing(sessions, worker, images):
    session = await sessions.create("", SessionOptions())
    first = await session.put_frame(0, png(images[0]), 1.0)
    for error, arguments in [
        (InvalidImageError, (1, png(images[1])[:-200])),
        (InvalidImageError, (1, b"")),
        (InvalidImageError, (1, bytes(10), None, (120, 160))),
        (InputError, (1, png(images[1]), 0.5)),
        (InputError, (1, png(images[1]), float("nan"))),
        (InputError, (-1, png(images[1]))),
        (FrameConflictError, (0, png(images[1]))),
        (FrameConflictError, (10**30, png(images[1]))),
    ]:
        with pytest.raises(error):
            await session.put_frame(*arguments)
    with pytest.raises(ConflictError):
        await session.put_video(pieces(video(images)))
    assert json.loads(await session.put_frame(1, png(images[1]), 1.04))["objects"]
    await session.end()
    await results(session)
    assert await session.put_frame(0, png(images[0])) == first
    with pytest.raises(SessionEndedError):
        await session.put_frame(2, png(images[2]))


async def test_sentences_change_in_mid_stream_and_ids_stay(sessions, worker, images):
    session = await sessions.create("", SessionOptions(expressions=["the red one"]))
    changes = {10: ["the blue one"], 20: ["the red one", "the blue one"]}
    for index, image in enumerate(images[:30]):
        if index in changes:
            await session.update(SessionUpdate(expressions=changes[index]))
        await session.send_frame(index, png(image))
    await session.end()
    records = await results(session)
    assert [(record["from_index"], record["active"]) for record in of_type("expressions", records)] == [
        (10, {"1": "the blue one"}),
        (20, {"1": "the blue one", "2": "the red one"}),
    ]
    frames = of_type("frame", records)
    (red,), (blue,) = ids(frames[9]), ids(frames[19])
    assert {found["id"]: found["expressions"] for found in frames[29]["objects"]} == {red: [2], blue: [1]}


async def test_a_prompt_in_mid_stream_is_tracked_and_one_outside_the_frame_is_refused(sessions, worker):
    images, masks = toy_clip(20)
    session = await sessions.create("", SessionOptions(expressions=["the red one"]))
    for index, image in enumerate(images):
        if index == 10:
            with pytest.raises(InvalidPromptError, match="outside the 160x120 frame"):
                await session.update(SessionUpdate(prompts=[Prompt(box=(10, 10, 161, 50))]))
            rows, columns = masks[10]["blue"].nonzero()
            await session.update(SessionUpdate(prompts=[{"points": [{"x": columns.mean(), "y": rows.mean()}]}]))
        record = json.loads(await session.put_frame(index, png(image)))
        assert [found["label"] for found in record["objects"] if found["prompts"] == [0]] == ["dog"] * (index >= 10)


async def test_a_fast_sender_is_slowed_and_loses_nothing(store, sessions, settings, images):
    session = await sessions.create("", SessionOptions())
    for index in range(BACKLOG_FRAMES):
        await session.send_frame(index, png(images[index]))
    blocked = asyncio.create_task(session.send_frame(BACKLOG_FRAMES, png(images[BACKLOG_FRAMES])))
    assert not (await asyncio.wait([blocked], timeout=0.2))[0]
    assert (await session.status()).state == "queued"
    with running_worker(store, toy_engine(), settings):
        await blocked
        await session.end()
        assert len(of_type("frame", await results(session))) == BACKLOG_FRAMES + 1


async def test_latest_only_never_slows_the_sender_and_reports_each_drop(store, sessions, settings, images):
    session = await sessions.create("", SessionOptions(latest_only=True))
    for index, image in enumerate(images):
        if index == 5:
            await session.update(SessionUpdate(expressions=["the red one"]))
        await session.send_frame(index, png(image))
    await session.end()
    assert store.overview().queued_bytes == len(png(images[-1]))
    with running_worker(store, toy_engine(), settings):
        records = await results(session)
    assert [record["index"] for record in of_type("dropped", records)] == list(range(39))
    assert [record["index"] for record in of_type("frame", records)] == [39]
    assert of_type("expressions", records)[0]["from_index"] == 5


async def test_a_range_and_a_lower_rate_report_the_live_frames_that_they_skip(sessions, worker, images):
    records = await run_live(sessions, images[:30], start=0.2, end=1.0, max_fps=5)
    assert [frame["index"] for frame in of_type("frame", records)] == [5, 10, 15, 20]
    assert len(of_type("dropped", records)) == 26


async def test_old_records_leave_the_window(store, worker):
    images, _ = toy_clip(60)
    session = await Sessions(store, Settings(live_window=32)).create("", SessionOptions())
    for index, image in enumerate(images):
        await session.put_frame(index, png(image))
    await session.end()
    await results(session, 60)
    first = (await session.status()).first_available
    assert 0 < first <= 60 - 32
    with pytest.raises(ResultsExpiredError) as caught:
        await results(session, first - 1)
    assert caught.value.details == {"first_available": first}
    records = await results(session, first)
    assert [frame["index"] for frame in of_type("frame", records)] == list(range(first, 60))
    assert (records[0]["type"], records[-1]["type"]) == ("start", "end")


async def test_a_slow_reader_slows_its_own_sending_instead_of_losing_records(store, worker, images):
    session = await Sessions(store, Settings(live_window=32)).create("", SessionOptions())

    async def send():
        for index, image in enumerate(images * 2):
            await session.send_frame(index, png(image))
        await session.end()

    sending, reader = asyncio.create_task(send()), session.results()
    lines = await anext(reader)
    assert not (await asyncio.wait([sending], timeout=0.7))[0]
    assert (await session.status()).next_index <= 32
    lines += b"".join([more async for more in reader])
    assert lines.count(b'"type":"frame"') == 80


async def test_an_abandoned_stream_expires_and_frees_its_worker(store, worker, images):
    session = await Sessions(store, Settings(idle_timeout=1)).create("", SessionOptions())
    await session.put_frame(0, png(images[0]))
    assert store.overview().queue_length == 1

    async def is_gone():
        return store.overview().queue_length == 0

    await until(is_gone)
    assert store.read(session.id, []) is None
    assert store.overview().queued_bytes == 0
