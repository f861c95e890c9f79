import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.video.kinds import encode
from tests.web.scene import scene

expect.set_options(timeout=60_000)


# Playwright keeps an event loop running while it is open, so it must close before another module's async tests.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    camera = tmp_path_factory.mktemp("camera") / "camera.y4m"
    images = scene(25)[0]
    camera.write_bytes(encode(images + images[::-1], "yuv4mpegpipe", "wrapped_avframe"))
    arguments = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
        "--disable-background-networking",
    ]
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=arguments)


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its security policy or loads anything from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 860}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults
