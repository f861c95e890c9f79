"""Real processes fail under a client, which must give the records of an undisturbed run."""

import signal

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskstream import Client
from maskstream.client import connection
from maskstream.client.results import Cursor
from maskstream.errors import SessionLostError, UnavailableError
from maskstream.records import FrameRecord, StartRecord, TrackEndRecord
from tests.client.clips import box_of, save_video, sway
from tests.support.processes import wait_for


class Deployment:
    def __init__(self, cluster, trap):
        self.trap = trap
        self.redis = cluster.redis()
        self.frontends = [cluster.frontend(self.redis.url, wait=False) for _ in range(2)]
        self.worker = cluster.worker(self.redis.url, env={"TOY_TRAP": str(trap)})

    def client(self, **arguments):
        for frontend in self.frontends:
            if not frontend.alive:
                frontend.start()
        for frontend in self.frontends:
            frontend.wait_ready()
        return Client([one.url for one in self.frontends], grpc=[one.grpc for one in self.frontends], **arguments)

    def restart_redis(self):
        """It comes back with its last snapshot, and has forgotten all since."""
        self.redis.kill()
        self.redis.start()


@pytest.fixture(scope="module")
def deployment(module_cluster, tmp_path_factory):
    return Deployment(module_cluster, tmp_path_factory.mktemp("trap") / "trap")


def without_session(results, disturbances=None):
    """The records that do not depend on timing. Each disturbance happens when its frame arrives."""
    records = []
    for record in results.records():
        if record.type != "progress":
            records.append(record.model_dump(exclude={"session"}))
        if record.type == "frame" and record.index in (disturbances or ()):
            disturbances[record.index]()
    return records


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_stream_resumes_through_another_frontend(deployment, stop):
    client = deployment.client()
    expected = without_session(client.stream(map(sway, range(40))))
    disturbances = {10: getattr(deployment.frontends[0], stop)}
    assert without_session(client.stream(map(sway, range(40))), disturbances) == expected


def test_a_file_resumes_through_another_frontend(deployment, tmp_path, caplog):
    def kill_while_the_worker_waits():
        wait_for(lambda: psutil.Process(deployment.worker.pid).status() == psutil.STATUS_STOPPED)
        deployment.frontends[0].kill()
        deployment.worker.signal(signal.SIGCONT)

    client, video = deployment.client(), save_video(tmp_path / "clip.mp4", 40)
    deployment.trap.write_text(f"render 20 {signal.SIGSTOP}")
    disturbed = without_session(client.segment(video), {0: kill_while_the_worker_waits})
    assert "Trying again" in caplog.text
    assert disturbed == without_session(client.segment(video))


def test_a_frontend_that_freezes_is_given_up(deployment, monkeypatch):
    client, frozen = deployment.client(), deployment.frontends[0]
    monkeypatch.setattr(connection, "SILENCE", 2)
    try:
        records = without_session(client.stream(map(sway, range(40))), {5: lambda: frozen.signal(signal.SIGSTOP)})
    finally:
        frozen.signal(signal.SIGCONT)
    assert [record["index"] for record in records if record["type"] == "frame"] == list(range(40))


def test_frames_and_updates_that_redis_forgot_are_sent_again(deployment):
    def run(disturbances):
        with deployment.client().session() as session:
            for index in range(40):
                if index in (10, 20):
                    session.update("the blue one", prompts=[{"box": box_of("red", index)}])
                disturbances.get(index, lambda: None)()
                yield session.track(sway(index))

    assert list(run({10: deployment.redis.client.save, 30: deployment.restart_redis})) == list(run({}))


def test_a_prompt_whose_fate_is_unknown_counts_once(deployment):
    with deployment.client().session() as session:
        session.track(sway(0))
        session.update(prompts=[{"box": box_of("red", 1)}])
        deployment.client()
        deployment.frontends[0].terminate()
        assert [number for item in session.track(sway(1)).objects for number in item.prompts] == [0]


def test_a_store_that_lost_its_data_gives_session_lost(deployment):
    with pytest.raises(SessionLostError):
        without_session(deployment.client().stream(map(sway, range(1000))), {5: deployment.redis.client.flushall})


def test_patience_runs_out(deployment):
    def kill_all():
        for frontend in deployment.frontends:
            frontend.kill()

    with pytest.raises(UnavailableError, match="Cannot reach"):
        without_session(deployment.client(patience=0.3).stream(map(sway, range(1000))), {5: kill_all})


@given(st.lists(st.booleans(), max_size=30), st.lists(st.integers(0, 30), max_size=10))
def test_wherever_connections_break_each_record_is_given_once(kinds, breaks):
    start = StartRecord(session="a", width=1, height=1, expressions=[])
    records = [
        FrameRecord(index=place, time=0, objects=[])
        if is_frame
        else TrackEndRecord(id=place, label="", first=0, last=0)
        for place, is_frame in enumerate(kinds)
    ]
    cursor, given_out = Cursor(), []
    for length in (*breaks, None):
        given_out += filter(cursor.advance, [start, *records[cursor.next_index :]][:length])
    assert given_out == [start, *records]
