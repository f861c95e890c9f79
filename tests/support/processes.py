"""Real Redis servers and real maskstream processes, on loopback ports, for tests and benchmarks."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import redis

ROOT = Path(__file__).parents[2]
# Below the range from which the system draws the ports of outgoing connections, one of which could otherwise take a
# port before its server has bound it, or while that server restarts.
_ports = iter(random.SystemRandom().sample(range(12_000, 32_000), 20_000))
# Making a client reads every certificate authority, which costs more than the pause between two polls.
_probes = httpx.Client(timeout=30, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def free_port():
    for port in _ports:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free")


def wait_for(condition, what="the condition", timeout=60):
    """Returns the first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.03)
    return value


class Process:
    def __init__(self, command, log, env=None):
        self._command, self._log, self._env = [str(part) for part in command], log, env
        self.start()

    def start(self):
        """Also starts it again after it has ended, on the same ports."""
        with self._log.open("ab") as log:
            self.popen = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env, cwd=self._log.parent)

    @property
    def pid(self):
        return self.popen.pid

    @property
    def alive(self):
        return self.popen.poll() is None

    def output(self):
        return self._log.read_text()

    def signal(self, number):
        self.popen.send_signal(number)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def terminate(self):
        """Returns the exit code."""
        self.signal(signal.SIGTERM)
        return self.popen.wait(60)

    def wait_ready(self):
        def is_ready():
            assert self.alive, f"{self._command} ended:\n{self.output()}"
            return self._answers()

        wait_for(is_ready, self._command, timeout=600)
        return self


class Redis(Process):
    def __init__(self, folder, *arguments):
        server = shutil.which("redis-server")
        assert server, "redis-server is not on the PATH; `make test` installs one"
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", folder, *arguments]
        super().__init__([server, *options], folder / "redis.log")

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Service(Process):
    """`url` is its HTTP address (a worker's serves metrics and health), and `grpc` is `host:port`."""

    url = grpc = None

    def metric(self, name):
        """The sum of a metric's samples."""
        lines = _probes.get(f"{self.url}/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))

    def _answers(self):
        with suppress(httpx.TransportError):
            return _probes.get(f"{self.url}/readyz").status_code == 200


class Cluster:
    """Starts processes, and kills them all on leaving its block.

    Keyword arguments are settings, as in `cluster.serve(api_keys="a,b")`, or else `delay` and `name` for the toy
    engine, `wait=False` to return before it is ready, and `env` for other variables.
    """

    def __init__(self, folder, *, toy=True):
        self._folder, self._toy, self._processes = folder, toy, []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            process.kill()

    def redis(self, *arguments):
        """Arguments go to the server, as in `cluster.redis("--appendonly", "yes")`."""
        self._processes.append(Redis(self._new_folder(), *arguments))
        return self._processes[-1].wait_ready()

    def serve(self, redis_url=None, **settings):
        return self._listen("serve", *(["--redis-url", redis_url] if redis_url else []), **settings)

    def frontend(self, redis_url, **settings):
        return self._listen("frontend", "--redis-url", redis_url, **settings)

    def worker(self, redis_url, *, wait=True, **settings):
        port = free_port()
        worker = self.start("worker", "--redis-url", redis_url, "--metrics-port", port, **settings)
        worker.url = f"http://127.0.0.1:{port}"
        return worker.wait_ready() if wait else worker

    def start(self, *arguments, python=sys.executable, **settings):
        """Any command line, without waiting for it."""
        command = self.command(*arguments, python=python)
        self._processes.append(Service(command, self._new_folder() / "output.log", environment(**settings)))
        return self._processes[-1]

    def command(self, *arguments, python=sys.executable):
        launch = ["-m", "tests.support.toy_cli"] if self._toy else ["-c", "from maskstream.cli import main; main()"]
        return [python, *launch, *map(str, arguments)]

    def _listen(self, *arguments, wait=True, **settings):
        http, grpc = free_port(), free_port()
        service = self.start(*arguments, "--http-port", http, "--grpc-port", grpc, **settings)
        service.url, service.grpc = f"http://127.0.0.1:{http}", f"127.0.0.1:{grpc}"
        return service.wait_ready() if wait else service

    def _new_folder(self):
        folder = self._folder / f"process-{len(self._processes)}"
        folder.mkdir()
        return folder


def environment(*, delay=0, name=None, env=None, **settings):
    """This process's variables, but with only these settings."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("MASKSTREAM_")}
    toy = {"PYTHONPATH": str(ROOT), "TOY_DELAY": str(delay)} | ({"TOY_NAME": name} if name else {})
    return inherited | toy | {f"MASKSTREAM_{key.upper()}": str(value) for key, value in settings.items()} | (env or {})
