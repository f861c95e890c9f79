"""The commands and environments of the chart and the Compose file, run from the images' installations."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile
from threading import Event

import httpx
import pytest
import yaml
from skimage import data

from maskstream import Client, MaskstreamError
from tests.client.clips import IMAGES
from tests.deploy.containers import Host, from_chart
from tests.deploy.manifests import CHART, ROOT, compose, pod, render
from tests.frontend.calls import logs
from tests.support.processes import Process, free_port, wait_for
from tests.video.kinds import still

PICTURES = [still(image) for image in IMAGES]


def picture(index):
    return PICTURES[index % len(PICTURES)]


class Release:
    """The chart with its default values, and toy models."""

    def __init__(self, host):
        self._host, self.objects = host, render({})
        probe = pod(self.objects["StatefulSet/redis"])["containers"][0]["readinessProbe"]["exec"]["command"]
        host.redis(from_chart(self.objects, "StatefulSet/redis"), probe)
        container = from_chart(self.objects, "Deployment/frontend")
        self.frontend = host.start("frontend", container)
        self.workers = [self.new_worker(), self.new_worker()]
        for process in (self.frontend, *self.workers):
            process.wait_ready()
        key = container["environment"]["MASKSTREAM_API_KEYS"]
        self.client = Client(self.frontend.url, grpc=self.frontend.grpc, api_key=key)

    def new_worker(self):
        return self._host.start("worker", from_chart(self.objects, "Deployment/worker"), toy=True)


@pytest.fixture(scope="module")
def release(images, tmp_path_factory):
    with Host(images, tmp_path_factory.mktemp("release")) as host:
        yield Release(host)


def test_the_compose_services_segment_a_video_with_real_models_and_no_internet(images, tmp_path):
    services, frames = compose(), tmp_path / "frames"
    frames.mkdir()
    for index in range(3):
        (frames / f"{index}.png").write_bytes(still(data.astronaut()[:, 4 * index :][:, :496]))
    with Host(images, tmp_path) as host:
        host.redis(services["redis"], services["redis"]["healthcheck"]["test"][1:])
        frontend = host.start("frontend", services["frontend"])
        prepare = host.start("worker", services["worker"] | {"command": ["prepare"]})
        assert prepare.popen.wait() == 0, prepare.output()
        offline = services["worker"]["environment"] | {"HF_HUB_OFFLINE": "1"}
        worker = host.start("worker", services["worker"] | {"environment": offline})
        for name, process in (("frontend", frontend), ("worker", worker)):
            process.wait_ready().execute(services[name]["healthcheck"]["test"][1:])
        results = list(Client(frontend.url).segment(frames, "the astronaut"))
    assert [[item.label for item in frame.objects] for frame in results] == [["astronaut"]] * 3


def test_the_charts_probes_answer_without_a_key_and_work_needs_one(release, tmp_path):
    for name, process in (("frontend", release.frontend), ("worker", release.workers[0])):
        container = pod(release.objects[f"Deployment/{name}"])["containers"][0]
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert httpx.get(process.url + container[probe]["httpGet"]["path"]).status_code == 200
    for index in range(5):
        (tmp_path / f"{index}.png").write_bytes(picture(index))
    assert [len(frame.objects) for frame in release.client.segment(tmp_path, "the red one")] == [1] * 5
    with pytest.raises(MaskstreamError, match="API key"):
        list(Client(release.frontend.url).segment(tmp_path))


def test_replacing_every_worker_under_live_streams_loses_no_frame_and_no_id(release):
    finished, filming, received = Event(), Event(), [[], [], []]

    def watch(frames):
        camera = map(picture, takewhile(lambda _: filming.wait() and not finished.wait(0.04), count()))
        for frame in release.client.stream(camera):
            frames.append(frame)

    def all_move_on():
        before = [len(frames) for frames in received]
        filming.set()
        wait_for(lambda: all(len(frames) > length + 20 for frames, length in zip(received, before, strict=True)))

    old = list(release.workers)
    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(watch, frames) for frames in received]
        try:
            for place, worker in enumerate(old):
                all_move_on()
                filming.clear()  # Frames would only slow the new worker's start.
                release.workers[place] = release.new_worker().wait_ready()
                filming.set()
                assert worker.terminate() == 0
            all_move_on()
        finally:
            finished.set()
            filming.set()
            for stream in streams:
                stream.result()

    undisturbed = list(release.client.stream(map(picture, range(max(map(len, received))))))
    assert {item.id for frame in undisturbed for item in frame.objects} == {1, 2}
    for frames in received:
        assert frames == undisturbed[: len(frames)]
    assert sum(worker.metric("maskstream_takeovers_total") for worker in release.workers) == 0

    def sessions(*processes):
        return {line.get("session") for process in processes for line in logs(process)}

    followed = sessions(release.frontend) & sessions(*old) & sessions(*release.workers)
    assert len(followed - {None}) == len(received)


def test_prometheus_loads_the_rules_and_every_query_names_exported_metrics(release, tmp_path):
    list(release.client.stream(map(picture, range(10))))
    rules = yaml.safe_load((CHART / "files/alerts.yml").read_text())["groups"][0]["rules"]
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [item["expr"] for item in rules + [target for panel in panels for target in panel["targets"]]]

    config = yaml.safe_load((ROOT / "docker/monitoring/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    targets = [process.url.removeprefix("http://") for process in (release.frontend, *release.workers)]
    del config["scrape_configs"][0]["dns_sd_configs"]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    (tmp_path / "alerts.yml").symlink_to(CHART / "files/alerts.yml")
    address = f"127.0.0.1:{free_port()}"
    prometheus = Process(["prometheus", f"--web.listen-address={address}"], tmp_path / "log")

    def ask(path, **parameters):
        answer = httpx.get(f"http://{address}/api/v1/{path}", params=parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    try:
        wait_for(lambda: "ready to receive" in prometheus.output() or not prometheus.alive, "Prometheus")
        assert prometheus.alive, prometheus.output()
        wait_for(lambda: len(ask("query", query="up == 1")["result"]) == len(targets), "a scrape of each process")
        assert len(ask("rules")["groups"][0]["rules"]) == len(rules)
        for query in queries:
            ask("query", query=query.replace("$__rate_interval", "1m").replace("$namespace", ".*"))
        # A counter with labels has no series before its first event, but it is declared.
        exported = {*ask("label/__name__/values"), *ask("metadata")}
    finally:
        prometheus.kill()
    assert set(re.findall(r"\b(?:maskstream|process)_\w+", " ".join(queries))) - exported == set()
