import json

from packaging.utils import canonicalize_name

from tests.deploy.images import pins


def installed(image):
    packages = json.loads(image.run("pip", "list", "--format=json", "--exclude=pip", "--exclude=maskstream"))
    return {canonicalize_name(package["name"]): package["version"] for package in packages}


def test_the_frontend_has_its_pins_and_no_torch(images):
    assert installed(images["frontend"]) == pins("frontend.txt")
    assert not {"torch", "transformers"} & pins("frontend.txt").keys()


def test_the_worker_needs_nothing_that_is_not_pinned(images):
    images["worker"].run("pip", "check")
    assert installed(images["worker"]).items() <= pins("frontend.txt", "worker.txt").items(), "run docker/pin.py"
