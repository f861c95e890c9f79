"""Plain HTTP and gRPC calls, made as any outside program would make them."""

import http.client
import json
import queue
from contextlib import closing, contextmanager, suppress
from functools import cache

import grpc
import httpx

from maskstream.rpc.messages import to_record
from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterStub
from tests.video.kinds import clip, encode, still

KEY, OTHER_KEY = "first-secret-key", "second-secret-key"


def bearer(key=KEY):
    return {"authorization": f"Bearer {key}"}


@cache
def video(count=12):
    images = clip(12)[0]
    return encode(((images + images[::-1]) * count)[:count])


@cache
def pictures():
    return [still(image) for image in clip(12)[0]]


def red_box(index=0):
    rows, columns = clip(12)[1][index].nonzero()
    return [int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1]


def client(service, **options):
    return httpx.Client(base_url=service.url, timeout=60, **options)


def segment(http, data=None, **fields):
    return http.post("/v1/segment", files={"video": video() if data is None else data}, data=fields)


def open_session(http, **options):
    response = http.post("/v1/sessions", json=options)
    assert response.status_code == 201, response.text
    return response.headers["location"]


def records(response):
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.text.splitlines()]


def frames(records):
    return [record for record in records if record["type"] == "frame"]


def labels(frame):
    return {item["label"] for item in frame["objects"]}


def problem(response, status, code):
    assert response.headers["content-type"] == "application/problem+json", response.text
    document = response.json()
    assert (response.status_code, document["status"], document["code"]) == (status, status, code), document
    return document


def logs(process):
    """Without a last line that is still being written."""
    return [json.loads(line) for line in process.output().split("\n")[:-1]]


@contextmanager
def unfinished(service, method, path, headers, body=b""):
    """A request whose body is not all sent. Gives the connection."""
    with closing(http.client.HTTPConnection(httpx.URL(service.url).netloc.decode(), timeout=60)) as connection:
        connection.putrequest(method, path, skip_host="host" in headers)
        for name, value in headers.items():
            connection.putheader(name, value)
        connection.endheaders(body)
        yield connection


def answer(connection):
    response = connection.getresponse()
    return httpx.Response(response.status, headers=response.getheaders(), content=response.read())


class Rpc:
    """One gRPC call, to which requests are given as dicts and from which records come as they do over HTTP."""

    def __init__(self, channel, method, *requests, headers=None):
        self._kind, self._requests = getattr(pb, f"{method}Request"), queue.SimpleQueue()
        self.send(*requests)
        send = getattr(SegmenterStub(channel), method)
        self.call = send(iter(self._requests.get, None), metadata=tuple((headers or {}).items()), timeout=120)

    def send(self, *requests):
        for request in requests:
            self._requests.put(self._kind(**request))

    def close(self):
        self._requests.put(None)

    def read(self):
        response = next(self.call)
        return response.opened if response.WhichOneof("record") == "opened" else _plain(response)

    def finish(self):
        """Closes the input, and gives the records that remain."""
        self.close()
        return self.rest()

    def rest(self):
        found = []
        with suppress(grpc.RpcError):
            found.extend(_plain(response) for response in self.call if to_record(response))
        self.close()
        return found

    @property
    def status(self):
        return self.call.code().name

    @property
    def trailers(self):
        return dict(self.call.trailing_metadata())


def _plain(response):
    return to_record(response).model_dump(mode="json")


def frame(number, **fields):
    return {"frame": {"image": pictures()[number], **fields}}


END = {"end": {}}
