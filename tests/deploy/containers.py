"""Containers as local processes. Only addresses and volumes change: each becomes one of this machine's own."""

import base64
import os
import re
import shutil
from pathlib import Path

from tests.deploy.manifests import pod, run
from tests.support.processes import ROOT, Service, free_port, wait_for

# What a container would get from its machine: the way to the model hub.
NETWORK = re.compile(r"HF_.*|.*_PROXY|SSL_CERT_.*|REQUESTS_CA_BUNDLE", re.IGNORECASE)


def from_chart(objects, workload):
    """A container's command and environment, with Secrets read and $(NAME) filled in as the kubelet does."""
    container, env = pod(objects[workload])["containers"][0], {}

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)

    for variable in container["env"]:
        if "value" in variable:
            env[variable["name"]] = expand(variable["value"])
        elif field := variable["valueFrom"].get("resourceFieldRef"):
            kind, resource = field["resource"].split(".")
            env[variable["name"]] = container["resources"][kind][resource]
        else:
            wanted = variable["valueFrom"]["secretKeyRef"]
            secret = objects[f"Secret/{wanted['name'].removeprefix('maskstream-')}"]
            env[variable["name"]] = base64.b64decode(secret["data"][wanted["key"]]).decode()
    return {"command": [*container.get("command", ()), *map(expand, container["args"])], "environment": env}


class Host:
    def __init__(self, images, folder):
        self._images, self._folder, self._processes = images, folder, []
        self.redis_port = str(free_port())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            process.kill()

    def redis(self, container, probe):
        process = self._start(
            [shutil.which(container["command"][0]), *container["command"][1:], "--bind", "127.0.0.1"], container
        )
        wait_for(lambda: "Ready to accept connections" in process.output(), "Redis")
        assert process.execute(probe).strip() == "PONG"
        return process

    def start(self, name, container, *, toy=False):
        """Starts `frontend` or `worker` from its image, without waiting for it."""
        image = self._images[name]
        entry = [image.bin / "python", "-m", "tests.support.toy_cli"] if toy else [image.bin / image.entrypoint[-1][0]]
        variables = image.env | container["environment"] | ({"PYTHONPATH": str(ROOT)} if toy else {})
        process = self._start([*entry, *container["command"]], {"environment": variables}, image.bin)
        process.url = f"http://127.0.0.1:{process.local('8000' if name == 'frontend' else '9100')}"
        process.grpc = process.local("0.0.0.0:50051")
        return process

    def _start(self, command, container, programs=None):
        folder = self._folder / f"container-{len(self._processes)}"
        folder.mkdir()
        places = {port: str(free_port()) for port in ("8000", "50051", "9100")} | {
            "6379": self.redis_port,
            "0.0.0.0": "127.0.0.1",
            "/tmp": str(folder),
            "/data": str(folder),
            # The developer's cache stands in for a volume that has been used before.
            "/cache": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        }
        self._processes.append(Container(command, container.get("environment", {}), places, folder, programs))
        return self._processes[-1]


class Container(Service):
    def __init__(self, command, variables, places, folder, programs):
        self._places = places
        self.env = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
        self.env |= {name: self.local(value) for name, value in variables.items()}
        self.env |= {"TMPDIR": str(folder), "PATH": os.pathsep.join([str(programs or folder), os.environ["PATH"]])}
        super().__init__([command[0], *map(self.local, command[1:])], folder / "output.log", self.env)

    def local(self, text):
        text = re.sub(r"[\w-]+(?=:6379)", "127.0.0.1", text)
        return re.sub(r"^/\w+$|\b0\.0\.0\.0\b|\b\d+\b", lambda match: self._places.get(match[0], match[0]), text)

    def execute(self, command):
        """Runs a probe's command as if inside the container."""
        return run(*map(self.local, command), env=self.env)
