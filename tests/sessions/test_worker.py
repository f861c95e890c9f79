"""Workers in threads: hand-overs, upgrades, shared load and frames that raise."""

import asyncio
import json
import threading
import time
from unittest.mock import patch

import pytest

from maskstream import metrics
from maskstream.errors import ModelFailedError, UnavailableError
from maskstream.options import SessionOptions
from maskstream.sessions import Sessions
from maskstream.sessions.layout import SPEC
from maskstream.sessions.store import Change
from maskstream.settings import Settings
from maskstream.worker import Worker, file
from maskstream.worker.job import MAX_STRIKES
from maskstream_core.engine.support import prefetch
from maskstream_core.types import StateTooNewError
from tests.engine.driving import counting
from tests.sessions.helpers import (
    MAGENTA,
    anonymous,
    flat,
    ids,
    of_type,
    png,
    results,
    run_file,
    run_live,
    until,
    video,
)
from tests.support.toy import toy_engine
from tests.support.workers import running_worker

pytestmark = pytest.mark.parametrize("store", ["redis"], indirect=True)  # Only there can workers be several.


def handovers():
    return metrics.HANDOVERS.collect()[0].samples[0].value


async def test_a_stream_passes_from_worker_to_worker_unchanged(store, sessions, images):
    patient = Settings(lease=300)  # So that only a hand-over can pass it on.
    session = await sessions.create("", SessionOptions(expressions=["the red one"]))
    for start in range(0, 40, 10):
        with running_worker(store, toy_engine(), patient):
            for index in range(start, start + 10):
                await session.put_frame(index, png(images[index]))
    await session.end()
    with running_worker(store, toy_engine(), patient):
        assert anonymous(await results(session)) == await run_live(sessions, images, expressions=["the red one"])


async def test_ids_carry_on_after_a_model_upgrade_which_is_reported(store, sessions, settings, images):
    session = await sessions.create("", SessionOptions())
    with running_worker(store, toy_engine(), settings):
        before = [await session.put_frame(index, png(images[index])) for index in range(20)][-1]
    with running_worker(store, toy_engine(name="v2"), settings):
        after = [await session.put_frame(index, png(images[index])) for index in range(20, 40)][-1]
        await session.end()
        end = (await results(session))[-1]
    identities = [{(found["id"], found["label"]) for found in json.loads(line)["objects"]} for line in (before, after)]
    assert identities[0] == identities[1] != set()
    assert [warning["code"] for warning in end["warnings"]] == ["model_changed"]


@pytest.mark.parametrize("newer", ["state", "format"])
async def test_a_worker_too_old_for_a_session_leaves_it_to_another(store, sessions, settings, images, newer):
    session = await sessions.create("", SessionOptions())
    with running_worker(store, toy_engine(), settings):
        first = json.loads(await session.put_frame(0, png(images[0])))
    await session.send_frame(1, png(images[1]))

    def refuse(data):
        raise StateTooNewError

    old, spec, before = toy_engine(), store.read(session.id, [SPEC]).fields[SPEC], handovers()
    if newer == "state":
        old.restore = refuse
    else:
        store.apply(session.id, Change(put={SPEC: spec.replace(b'"format":1', b'"format":2')}))

    async def was_declined_often():
        return handovers() >= before + 3

    with running_worker(store, old, Settings(lease=1)):
        await until(was_declined_often)
        assert (await run_live(sessions, images[:3]))[-1]["frames"] == 3
    assert (await session.status()).frames == 1
    store.apply(session.id, Change(put={SPEC: spec}))
    with running_worker(store, toy_engine(), settings):
        assert ids(json.loads(await session.put_frame(1, png(images[1])))) == ids(first)


async def test_a_frame_that_raises_fails_only_its_own_session(sessions, worker, images):
    alone = await run_live(sessions, images)
    poisoned = [*images[:10], *[flat(MAGENTA)] * 5]
    *good, live, uploaded = await asyncio.gather(
        run_live(sessions, images),
        run_live(sessions, images),
        run_live(sessions, poisoned[:11]),
        run_file(sessions, video(poisoned)),
    )
    assert good == [alone, alone]
    assert of_type("frame", live) == of_type("frame", alone)[:10]
    assert live[-1]["code"] == uploaded[-1]["code"] == "model_failed"
    assert "frame 10" in live[-1]["message"]


async def test_a_passing_fault_changes_nothing(store, sessions, settings, images):
    engine = toy_engine()
    step, calls = engine.step, iter(range(10**6))

    def flaky(*arguments):
        if next(calls) in (7, 31):
            raise MemoryError
        return step(*arguments)

    with running_worker(store, engine, settings):
        expected = await run_live(sessions, images)
        engine.step = flaky
        assert await run_live(sessions, images) == expected


async def test_a_call_whose_reply_is_lost_takes_effect_once(store, sessions, worker, images):
    expected = await run_live(sessions, images[:6])
    apply, calls = store.apply, iter(range(10**6))

    def forgetful(*arguments):
        applied = apply(*arguments)
        if next(calls) % 4 == 0:
            raise UnavailableError("The connection broke.")
        return applied

    store.apply = forgetful
    assert await run_live(sessions, images[:6]) == expected


async def test_a_new_worker_gets_its_share_of_running_streams(store, sessions, settings, images):
    engine, seen = toy_engine(), threading.Event()
    streams = [await sessions.create("", SessionOptions()) for _ in range(8)]

    async def feed(session):
        index = 0
        while not seen.is_set():
            await session.put_frame(index, png(images[index % 40]))
            index += 1

    with running_worker(store, toy_engine(delay=0.05), settings):
        await asyncio.gather(*(session.put_frame(0, png(images[0])) for session in streams))
        with running_worker(store, engine, settings):
            engine.observer = lambda name, value: seen.set()
            await asyncio.wait_for(asyncio.gather(*map(feed, streams)), 60)


async def test_a_worker_whose_model_hangs_gives_up_and_another_goes_on(store, images):
    settings, hung, release = Settings(lease=0.5, hang_timeout=0.2), toy_engine(), threading.Event()
    hung.step = lambda *arguments: release.wait()
    session = await Sessions(store, settings).create("", SessionOptions())
    await session.send_frame(0, png(images[0]))
    with pytest.raises(ModelFailedError, match="hung"):
        await asyncio.to_thread(Worker(store, hung, settings).run)
    with running_worker(store, toy_engine(), Settings(lease=0.5)):
        assert json.loads(await session.put_frame(0, png(images[0])))["index"] == 0
    release.set()


async def test_steady_work_is_no_hang_however_long_a_frame_takes(store, sessions, images):
    engine = toy_engine()
    predict = engine.models.mask_model.predict
    engine.models.mask_model.predict = lambda *arguments: (time.sleep(0.012), predict(*arguments))[1]
    boxes = [{"box": [0, 0, 60 + number / 4, 60]} for number in range(256)]
    with running_worker(store, engine, Settings(lease=0.5, hang_timeout=1.5)) as worker:
        session = await sessions.create("", SessionOptions(prompts=boxes))
        frame = json.loads(await asyncio.wait_for(session.put_frame(0, png(images[0])), 60))
        assert worker.ready.is_set()
    assert [len(found["prompts"]) for found in frame["objects"]] == [256, 0]


@pytest.mark.parametrize("failing", ["selector.choose", "appearance.embed_crops", "mask_model.memorize"])
async def test_a_file_that_fails_again_and_again_ends_wherever_that_is(store, sessions, settings, clip, failing):
    """The failure comes after steps that go well, each of which has a turn of its own."""
    engine, failures = toy_engine(), []
    model, method = failing.split(".")

    def fail(*arguments):
        failures.append(arguments)
        raise RuntimeError

    setattr(getattr(engine.models, model), method, fail)
    with running_worker(store, engine, settings), patch.object(file, "TURN_SECONDS", 0):
        records = await asyncio.wait_for(run_file(sessions, clip, expressions=["the leftmost red"]), 60)
    assert records[-1]["code"] == "model_failed"
    # A few calls are made at a time.
    assert len(failures) <= (1 + MAX_STRIKES) * (1 + engine.parallelism)


async def test_a_file_that_is_handed_over_during_select_keeps_what_it_has_done(store, sessions, settings, clip):
    sentences, engine = [f"the leftmost red one, {number}" for number in range(12)], toy_engine()
    calls, run = counting(engine.models), engine.run

    def evicted(*arguments):
        for step in run(*arguments):
            if step.stage == "select":
                worker._send_away(*worker._turns.held())
            yield step

    with running_worker(store, engine, settings) as worker, patch.object(file, "TURN_SECONDS", 0):
        expected, before = await run_file(sessions, clip, expressions=sentences), handovers()
        undisturbed, engine.run = calls.copy(), evicted
        calls.clear()
        with patch.object(prefetch, "_MOST_THREADS", 0):
            assert await asyncio.wait_for(run_file(sessions, clip, expressions=sentences), 60) == expected
    assert handovers() >= before + len(sentences)
    assert calls == undisturbed
