"""Sends damaged videos over HTTP and gRPC while a good stream runs, through a frontend, Redis and a worker.

    python -m benchmarks.damaged_videos --count 1000

Fails if a process ends, a request hangs or meets an error that is not the caller's, or the good stream's records
differ from those of an undisturbed run.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, takewhile
from pathlib import Path

import grpc
import httpx

from maskstream.errors import InputError, error_types
from tests.frontend.calls import END, Rpc, client, open_session, pictures, records, segment
from tests.support.processes import Cluster
from tests.video.kinds import KINDS, sample

ACCEPTABLE = {"end", *(kind.code for kind in error_types(InputError))} - {"sender_stalled"}


def damaged(number):
    """The same file for the same number."""
    chance = random.Random(number)
    data = bytearray(sample(chance.choice(list(KINDS))).data)
    at, length = chance.randrange(len(data)), chance.randint(1, max(1, len(data) // 4))
    match chance.choice(["cut", "gap", "zeros", "noise", "bits", "header"]):
        case "cut":
            del data[at:]
        case "gap":
            del data[at : at + length]
        case "zeros":
            data[at : at + length] = bytes(length)
        case "noise":
            data[at : at + length] = chance.randbytes(length)
        case "bits":
            for _ in range(chance.randint(1, 50)):
                data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        case "header":
            for _ in range(chance.randint(1, 8)):
                data[chance.randrange(min(len(data), 600))] = chance.choice([0, 127, 128, 255])
    return bytes(data)


def send(http, channel, number):
    """How the call closed, and the seconds that it took."""
    data, started = damaged(number), time.perf_counter()
    sentences = ["the red one"] * (number % 4 < 2)
    try:
        if number % 2:
            response = segment(http, data, expression=sentences)
            last = response.json() if response.is_error else records(response)[-1]
        else:
            options = {"options": {"expressions": sentences}}
            last = ([{}, *Rpc(channel, "Segment", options, {"chunk": data}, END).finish()])[-1]
        outcome = last.get("code") or ("end" if last.get("type") == "end" else "unclosed")
    except httpx.TransportError as error:
        outcome = type(error).__name__
    if outcome not in ACCEPTABLE:
        print(f"video {number}: {outcome}", file=sys.stderr)
    return outcome, time.perf_counter() - started


def good_stream(http, indexes):
    session, there_and_back = open_session(http), cycle(pictures() + pictures()[::-1])
    found = [http.put(f"{session}/frames/{index}", content=next(there_and_back)).json() for index in indexes]
    http.delete(session)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000, help="how many damaged videos to send")
    parser.add_argument("--senders", type=int, default=4, help="how many to send at once")
    parser.add_argument("--real", action="store_true", help="use the real models in place of the toy ones")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=not arguments.real) as cluster:
        redis = cluster.redis()
        frontend, worker = cluster.frontend(redis.url), cluster.worker(redis.url)
        with (
            client(frontend) as http,
            grpc.insecure_channel(frontend.grpc) as channel,
            ThreadPoolExecutor(arguments.senders) as pool,
        ):
            sent = [pool.submit(send, http, channel, number) for number in range(arguments.count)]
            disturbed = good_stream(http, takewhile(lambda _: not all(each.done() for each in sent), count()))
            undisturbed = good_stream(http, range(len(disturbed)))
        outcomes, seconds = zip(*(each.result() for each in sent), strict=True)
        report = {
            "outcomes": Counter(outcomes),
            "slowest_seconds": round(max(seconds), 1),
            "processes_alive": frontend.alive and worker.alive,
            "good_frames": sum(record["type"] == "frame" for record in disturbed),
            "good_records_unchanged": disturbed == undisturbed,
            "bytes_left_queued": frontend.metric("maskstream_queued_bytes"),
        }
    print(json.dumps(report))
    sys.exit(not (set(outcomes) <= ACCEPTABLE and report["processes_alive"] and report["good_records_unchanged"]))


if __name__ == "__main__":
    main()
