"""The contract that both stores keep."""

import io
import random
import time

import pytest

from maskstream.errors import OverloadedError, UnavailableError
from maskstream.sessions.blob import Blob
from maskstream.sessions.layout import CHUNK_BYTES
from maskstream.sessions.redis_store import QUEUE, RedisStore
from maskstream.sessions.store import FENCE, Change, Claim, Span
from tests.support.processes import free_port, wait_for


def create(store, session="s", *, owner="o", name="", ttl=60, most=10, most_owned=10):
    return store.create(session, {"a": b"1"}, owner=owner, name=name, ttl=ttl, most=most, most_owned=most_owned)


def entries(store, start=0, limit=100):
    return store.read("s", [], [Span("list", start, limit)]).spans[0]


def beat(store, worker, held, lease=60, load=0):
    return store.heartbeat(worker, held, load=load, lease=lease, models=b"models")


def test_fields_hold_any_bytes_and_can_be_unset(store):
    create(store)
    assert store.apply("s", Change(put={"a": None, "b": bytes(range(256)), "c": b""}))
    assert store.read("s", ["a", "b", "c"]).fields == {"b": bytes(range(256)), "c": b""}


@pytest.mark.parametrize("expect", [{"a": b"2"}, {"a": None}, {"b": b""}])
def test_a_change_that_expects_something_else_does_nothing(store, expect):
    create(store)
    change = Change(expect, put={"a": b"3"}, append={"list": [(0, b"x")]}, queued=5, enqueue=True)
    assert not store.apply("s", change)
    assert (store.read("s", ["a"]).fields, entries(store)) == ({"a": b"1"}, [])
    assert (store.overview().queue_length, store.overview().queued_bytes) == (0, 0)


def test_lists_keep_large_keys_and_skip_repeats(store):
    create(store)
    large = 2**60 + 1
    for _ in range(2):
        store.apply("s", Change(append={"list": [(0, b"a"), (7, b"b"), (large, b"c")]}))
    assert entries(store) == [(0, b"a"), (7, b"b"), (large, b"c")]
    assert entries(store, 1, 1) == [(7, b"b")]
    assert entries(store, large + 1) == []
    store.apply("s", Change(trim={"list": 7, "absent": 3}))
    assert entries(store) == [(7, b"b"), (large, b"c")]
    store.apply("s", Change(clear=["list"], append={"list": [(0, b"again")]}))
    assert entries(store) == [(0, b"again")]


@pytest.mark.parametrize("how", ["delete", "expire"])
def test_a_session_that_is_gone_leaves_nothing_and_cannot_be_revived(store, how):
    create(store, name="name")
    store.apply("s", Change(append={"list": [(0, b"x")]}, queued=9, enqueue=True))
    store.delete("s") if how == "delete" else store.apply("s", Change(ttl=0.01))
    wait_for(lambda: store.read("s", []) is None)
    assert not store.apply("s", Change(append={"list": [(1, b"y")]}))
    assert store.claim("w", b"f", 60) is None
    overview = store.overview("o")
    assert (overview.sessions, overview.owned, overview.queue_length, overview.queued_bytes) == (0, 0, 0, 0)
    assert create(store, "other", name="name") == "other"
    assert create(store) == "s"
    assert entries(store) == []


def test_a_name_finds_its_session_even_when_the_store_is_full(store):
    create(store, name="camera")
    assert create(store, "other", name="camera", most=1) == "s"
    assert store.read("other", []) is None


def test_only_unfinished_sessions_count_against_the_limits(store):
    create(store)
    with pytest.raises(OverloadedError, match="max_sessions_per_key"):
        create(store, "t", most_owned=1)
    create(store, "t", owner="another", most_owned=1)
    with pytest.raises(OverloadedError, match=r"\(max_sessions\)"):
        create(store, "u", owner="third", most=2)
    store.apply("s", Change(finish=True, ttl=100))
    assert create(store, "u", most=2, most_owned=1) == "u"
    assert 90 < store.read("s", []).ttl <= 100


def test_bytes_are_reserved_before_they_are_kept(store):
    create(store), create(store, "t")
    store.apply("t", Change(queued=3 * 2**30, budget=2**32))
    with pytest.raises(OverloadedError, match="max_queued_bytes"):
        store.apply("s", Change(append={"list": [(0, b"x")]}, queued=2**30 + 1, budget=2**32))
    assert entries(store) == []
    store.apply("t", Change(finish=True))
    assert store.apply("s", Change(queued=2**32, budget=2**32))
    assert store.overview().queued_bytes == 2**32


def test_sessions_are_dealt_once_each_in_order_and_stay_queued_until_finished(store):
    for session in "st":
        create(store, session)
        store.apply(session, Change(enqueue=True))
    time.sleep(0.02)
    assert store.claim("w", b"f", 60) == Claim("s", takeover=False)
    overview = store.overview()
    assert (overview.queue_length, overview.waiting) == (2, 1)
    assert 0.01 < overview.oldest_wait < 60
    assert store.claim("v", b"g", 60) == Claim("t", takeover=False)
    assert store.claim("w", b"h", 60) is None
    store.apply("s", Change({FENCE: b"f"}, finish=True))
    assert (store.overview().queue_length, store.overview().waiting) == (1, 0)


def test_a_silent_worker_loses_its_session_and_can_write_nothing(store):
    create(store)
    store.apply("s", Change(enqueue=True))
    store.claim("w", b"old", 60)
    assert wait_for(lambda: store.claim("v", b"new", 0.05)) == Claim("s", takeover=True)
    assert not store.apply("s", Change({FENCE: b"old"}, put={"a": b"stale"}))
    assert beat(store, "w", {"s": b"old"}).lost == ["s"]
    assert beat(store, "v", {"s": b"new"}).lost == []


def test_a_heartbeat_keeps_the_lease(store):
    create(store)
    store.apply("s", Change(enqueue=True))
    store.claim("w", b"f", 60)
    time.sleep(0.5)
    beat(store, "w", {"s": b"f"})
    assert store.claim("v", b"g", 0.5) is None


def test_a_session_that_is_handed_over_is_free_at_once(store):
    create(store)
    store.apply("s", Change(enqueue=True))
    store.claim("w", b"f", 60)
    store.apply("s", Change({FENCE: b"f"}, enqueue=True))
    assert not store.apply("s", Change({FENCE: b"f"}))
    assert store.overview().queue_length == 1
    assert store.claim("v", b"g", 60) == Claim("s", takeover=False)


def test_workers_see_each_other_while_they_live(store):
    assert store.overview().models is None
    beat(store, "w", {}, load=3)
    assert beat(store, "v", {}).peers == [3]
    beat(store, "w", {}, lease=0)
    assert (store.overview().workers, store.overview().models) == (1, b"models")


def test_listeners_hear_their_own_topics(store):
    heard = []
    store.subscribe(["results"], lambda *news: heard.append(news))
    create(store)
    store.apply("s", Change(notify="inputs", enqueue=True))
    wait_for(lambda: store.apply("s", Change(notify="results")) and ("results", "s") in heard)
    assert {topic for topic, _ in heard} == {"results"}


def test_a_blob_reads_like_a_file(store):
    chance = random.Random(0)
    data = chance.randbytes(2 * CHUNK_BYTES + 100)
    create(store)
    store.apply("s", Change(append={"video": [(n, data[n * CHUNK_BYTES :][:CHUNK_BYTES]) for n in range(3)]}))
    blob = io.BufferedReader(Blob(len(data), lambda span: store.read("s", [], [span]).spans[0]))
    assert blob.read() == data
    for start in [CHUNK_BYTES - 3, len(data) - 5, len(data) + 5, *chance.sample(range(len(data)), 5)]:
        blob.seek(start)
        assert blob.read(70_000) == data[start : start + 70_000]
    assert blob.seek(-10, io.SEEK_END) == len(data) - 10


def test_every_redis_key_has_a_ttl_and_none_outlasts_its_session(redis_url, shared_redis):
    client = shared_redis.client
    with RedisStore(redis_url) as store:
        create(store, "gone", name="name")
        store.apply("gone", Change(append={"list": [(0, b"x")]}, queued=1, enqueue=True))
        store.claim("w", b"f", 60), beat(store, "w", {"gone": b"f"}), store.overview()
        assert client.xlen(QUEUE) == 1
        assert {key: client.pttl(key) for key in client.scan_iter() if client.pttl(key) <= 0} == {}
        store.delete("gone")
    assert sorted(key.decode().partition(":")[2] for key in client.scan_iter()) == [
        *("epoch", "models", "queue", "queued", "workers")
    ]
    assert (client.xlen(QUEUE), client.hgetall("maskstream:queued")) == (0, {b"total": b"0"})


def test_a_full_redis_refuses_input_but_takes_the_commits_that_empty_it(cluster):
    server = cluster.redis("--maxmemory", "20mb", "--maxmemory-policy", "noeviction")
    with RedisStore(server.url) as store:
        create(store)
        with pytest.raises(OverloadedError, match="store_space"):
            for number in range(30):
                store.apply("s", Change(append={"video": [(number, bytes(2**20))]}, queued=1, budget=2**40))
        assert 5 < number < 16
        assert store.apply("s", Change(append={"list": [(0, bytes(15 * 2**20))]}))
        with pytest.raises(OverloadedError, match="store_space"):
            create(store, "t")
        assert len(entries(store)) == 1
        store.delete("s")
        # Redis frees deleted values in the background.
        wait_for(lambda: server.client.info("memory")["used_memory"] < 10 * 2**20)
        assert create(store, "t") == "t"


def test_a_redis_password_works_and_stays_out_of_errors(cluster, caplog):
    port = cluster.redis("--requirepass", "right-secret").port
    with RedisStore(f"redis://:right-secret@127.0.0.1:{port}") as store:
        assert create(store) == "s"
    for address in port, free_port():
        with (
            RedisStore(f"redis://:wrong-secret@127.0.0.1:{address}") as store,
            pytest.raises(UnavailableError) as caught,
        ):
            store.overview()
        assert "secret" not in str(caught.value) + caplog.text
