import pytest

from tests.deploy.images import Image, copy_context, pins


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """The frontend is installed from nothing. The worker borrows each pinned package that is already at hand."""
    folder = tmp_path_factory.mktemp("images")
    context = copy_context(tmp_path_factory.mktemp("context"))
    Image("wheel", folder / "wheel").build(context)
    frontend = Image("frontend", folder / "frontend").build(context)
    worker = Image("worker-cpu", folder / "worker")
    pinned = pins("frontend.txt", "worker.txt")
    for source in (frontend, None):
        worker.borrow(lambda name, version: pinned.get(name) == version, source)
    return {"frontend": frontend, "worker": worker.build(context)}
