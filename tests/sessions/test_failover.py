"""Real processes and a real Redis, killed in mid-work. The records must equal those of an undisturbed run."""

import asyncio
import signal
from types import SimpleNamespace

import httpx
import psutil
import pytest

from maskstream import AsyncClient
from maskstream.errors import SessionLostError
from maskstream.sessions import Sessions, open_store
from maskstream.sessions.embedded_store import EmbeddedStore
from maskstream.settings import Settings
from tests.sessions.helpers import CYAN, anonymous, flat, of_type, png, run_file, run_live, until, video
from tests.support.processes import wait_for
from tests.support.toy import toy_engine
from tests.support.workers import running_worker

SENTENCES = ["the red one", "the blue one"]


@pytest.fixture(scope="module")
def undisturbed(images):
    async def run(sessions):
        live = await run_live(sessions, images, expressions=SENTENCES)
        return {"live": live, "file": await run_file(sessions, video(images), expressions=SENTENCES)}

    with EmbeddedStore() as store, running_worker(store, toy_engine(), Settings()):
        return asyncio.run(run(Sessions(store, Settings())))


@pytest.fixture(scope="module")
def fleet(module_cluster, tmp_path_factory):
    redis, trap = module_cluster.redis("--appendonly", "yes"), tmp_path_factory.mktemp("trap") / "trap"
    workers = [module_cluster.worker(redis.url, lease=1, wait=False, env={"TOY_TRAP": str(trap)}) for _ in range(2)]
    frontends = [module_cluster.frontend(redis.url, wait=False) for _ in range(2)]
    with open_store(Settings(redis_url=redis.url)) as store:
        sessions = Sessions(store, Settings())
        yield SimpleNamespace(redis=redis, trap=trap, workers=workers, frontends=frontends, sessions=sessions)


@pytest.fixture(autouse=True)
def everyone_up(fleet):
    for process in restart_dead([fleet.redis, *fleet.workers, *fleet.frontends]):
        process.wait_ready()


def restart_dead(processes):
    for process in processes:
        if not process.alive:
            process.start()
    return processes


def run(fleet, images, stage):
    if stage == "live":
        return run_live(fleet.sessions, images, expressions=SENTENCES)
    return run_file(fleet.sessions, video(images), expressions=SENTENCES)


async def stream(fleet, images, halfway):
    """Through the client and gRPC, calling `halfway` in a thread once half of the records are in."""
    client, records = AsyncClient(grpc=[frontend.grpc for frontend in fleet.frontends]), []
    async for record in client.stream(map(png, images), *SENTENCES).records():
        records.append(record.model_dump(mode="json"))
        if record.type == "frame" and record.index == 10:
            await asyncio.to_thread(halfway)
    return anonymous(records)


@pytest.mark.parametrize(("stage", "frame"), [("live", 20), ("track", 20), ("select", 0), ("render", 20)])
async def test_a_killed_worker_changes_nothing(fleet, images, undisturbed, stage, frame):
    fleet.trap.write_text(f"{stage} {frame} {signal.SIGKILL}")
    assert await run(fleet, images, stage) == undisturbed["live" if stage == "live" else "file"]
    assert sorted(worker.alive for worker in fleet.workers) == [False, True]


@pytest.mark.parametrize(("stage", "frame"), [("live", 20), ("track", 20), ("select", 0), ("render", 20)])
async def test_a_stalled_worker_that_wakes_can_write_nothing(fleet, images, undisturbed, stage, frame):
    def count(message):
        return sum(worker.output().count(message) for worker in fleet.workers)

    async def is_taken_over():
        states = {psutil.Process(worker.pid).status() for worker in fleet.workers}
        return psutil.STATUS_STOPPED in states and count("taken over") > taken

    taken, fenced = count("taken over"), count("another worker's")
    fleet.trap.write_text(f"{stage} {frame} {signal.SIGSTOP}")
    records = asyncio.create_task(run(fleet, images, stage))
    await until(is_taken_over)
    for worker in fleet.workers:
        worker.signal(signal.SIGCONT)
    assert await records == undisturbed["live" if stage == "live" else "file"]
    wait_for(lambda: count("another worker's") > fenced, "the stalled worker to be fenced off")


async def test_a_terminated_worker_hands_over_without_a_takeover(fleet, cluster, images, undisturbed):
    url, trap = f"{fleet.redis.url}/1", {"TOY_TRAP": str(fleet.trap)}
    workers = [cluster.worker(url, lease=600, delay=0.02, wait=False, env=trap) for _ in range(2)]
    for worker in workers:
        worker.wait_ready()
    with open_store(Settings(redis_url=url)) as store:
        fleet.trap.write_text(f"live 10 {signal.SIGTERM}")
        assert await run_live(Sessions(store, Settings()), images, expressions=SENTENCES) == undisturbed["live"]
    (leaver,) = wait_for(lambda: [worker for worker in workers if not worker.alive])
    assert leaver.popen.returncode == 0
    assert "handed over" in leaver.output()


async def test_a_frame_that_kills_workers_fails_its_own_session_alone(fleet, images, undisturbed):
    poisoned = run_live(fleet.sessions, [*images[:10], flat(CYAN)], expressions=SENTENCES)
    work = asyncio.gather(poisoned, run(fleet, images, "live"), run(fleet, images, "live"), run(fleet, images, "track"))
    while not (await asyncio.wait([work], timeout=0.1))[0]:
        restart_dead(fleet.workers)
    bad, *good = work.result()
    assert good == [undisturbed["live"], undisturbed["live"], undisturbed["file"]]
    assert of_type("frame", bad) == of_type("frame", undisturbed["live"])[:10]
    assert bad[-1]["code"] == "model_failed"


async def test_grpc_and_http_give_the_same_records(fleet, images, undisturbed):
    assert await stream(fleet, images, lambda: None) == undisturbed["live"]
    async with httpx.AsyncClient(timeout=60) as http:
        urls = [f"{frontend.url}/v1/sessions" for frontend in fleet.frontends]
        session = (await http.post(urls[0], json={"expressions": SENTENCES})).json()["id"]
        frames = [
            (await http.put(f"{urls[index % 2]}/{session}/frames/{index}", content=png(image))).json()
            for index, image in enumerate(images)
        ]
    assert frames == of_type("frame", undisturbed["live"])


async def test_the_client_resumes_through_another_frontend(fleet, images, undisturbed):
    def kill_the_one_in_use():
        (frontend,) = [one for one, made in zip(fleet.frontends, before, strict=True) if sessions_made(one) > made]
        frontend.kill()

    def sessions_made(frontend):
        return frontend.metric("maskstream_sessions_total")

    before = list(map(sessions_made, fleet.frontends))
    assert await stream(fleet, images, kill_the_one_in_use) == undisturbed["live"]


async def test_streams_go_on_after_redis_is_killed_and_restarted(fleet, images, undisturbed):
    def restart():
        fleet.redis.kill()
        fleet.redis.start()

    assert await stream(fleet, images, restart) == undisturbed["live"]


async def test_streams_go_on_after_redis_forgets_its_last_writes(fleet, images, undisturbed):
    def restart_earlier():
        (log,) = fleet.redis.folder.glob("appendonlydir/*.incr.aof")
        fleet.redis.kill()
        written = log.read_bytes()
        # Back to before the frame with index 8 arrived.
        log.write_bytes(written[: written.rindex(b"*1\r\n$5\r\nMULTI", 0, written.rindex(png(images[8])))])
        fleet.redis.start()

    assert await stream(fleet, images, restart_earlier) == undisturbed["live"]


async def test_lost_data_is_reported_and_the_service_goes_on(fleet, images, undisturbed):
    with pytest.raises(SessionLostError):
        await stream(fleet, images, fleet.redis.client.flushall)
    assert await stream(fleet, images, lambda: None) == undisturbed["live"]
