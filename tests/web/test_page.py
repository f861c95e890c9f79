import base64
import io
import json
import re

import cv2
import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from maskstream.exports import FORMATS
from maskstream.exports.overlay import colour
from tests.video import kinds
from tests.video.kinds import encode
from tests.web.scene import scene

IMAGES, MASKS = scene(30)


@pytest.fixture(scope="module")
def service(module_cluster):
    return module_cluster.serve()


def choose(page, data, name="clip.mp4"):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": data})


def finished(page, text):
    expect(page.locator("#status")).to_have_text(text)
    expect(page.locator("#canvas")).to_be_visible()


def expect_only_the_red_shape(page):
    expect(page.locator("#tracks label:has(:checked)")).to_have_text([re.compile("person")])
    finished(page, re.compile("in 30 frames"))


def seek(page, time):
    page.evaluate(
        """time => new Promise(resolve => {
            document.getElementById("video").requestVideoFrameCallback(() => setTimeout(resolve));
            Object.assign(document.getElementById("seek"), { value: time }).dispatchEvent(new Event("input"));
        })""",
        time,
    )


def assert_covered(page, mask):
    """No plain red shows, and the red shape has the first id's tint."""
    address = page.evaluate("document.getElementById('canvas').toDataURL()")
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"))
    picture = cv2.resize(picture, mask.shape[::-1], interpolation=cv2.INTER_AREA).astype(int)
    plain = np.median(IMAGES[0][MASKS[0]], axis=0)
    assert (np.abs(picture - plain).max(axis=2) < 30).sum() < 0.02 * mask.sum()
    assert np.median(picture[mask], axis=0) == pytest.approx(0.6 * plain + 0.4 * np.array(colour(1)), abs=20)


def click_on(page, mask):
    ys, xs = np.nonzero(mask)
    box = page.locator("#canvas").bounding_box()
    page.click("#canvas", position={"x": xs.mean() / 320 * box["width"], "y": ys.mean() / 240 * box["height"]})


def save(page, format):
    with page.expect_download() as download:
        page.click(f"#downloads [value={format}]")
    return download.value


def test_a_blur_on_weak_evidence_is_saved_with_its_times(page, service):
    page.goto(service.url)
    images = [image.copy() for image in IMAGES]
    for image in images:
        image[-30:-10, 10:30] = (0, 190, 0)  # The toy detector is unsure of a dull colour.
    choose(page, encode(images))
    finished(page, "2 objects in 30 frames.")
    save(page, "blur")
    expect(page.locator("#warning")).to_contain_text("weak evidence in these seconds, so watch them: 0.0-1.2")


def test_a_dropped_video_is_tracked_and_downloads_in_each_format(page, service):
    page.goto(service.url)
    dropped = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], "my <b>clip.mp4"));
            return transfer;
        }""",
        base64.b64encode(encode(IMAGES, sound=("aac", np.zeros(57_600)))).decode(),
    )
    page.dispatch_event("#welcome", "drop", {"dataTransfer": dropped})

    finished(page, "2 objects in 30 frames.")
    expect(page.locator("#source-name")).to_have_text("my <b>clip.mp4")
    expect(page.locator("#tracks label")).to_have_text([re.compile(r"(person|bicycle) \d")] * 2)

    page.get_by_role("checkbox", name="bicycle").uncheck()
    files = {format: save(page, format) for format in FORMATS}

    assert all(file.suggested_filename.endswith(FORMATS[format].suffix) for format, file in files.items())
    assert [each["name"] for each in json.loads(files["coco"].path().read_bytes())["categories"]] == ["person"]
    for format in ("mp4", "matte", "blur"):
        played = page.evaluate(
            """async text => {
                const video = Object.assign(document.createElement("video"), { muted: true, playbackRate: 4 });
                video.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(text), c => c.charCodeAt(0))]));
                await video.play();
                await new Promise((resolve, reject) => Object.assign(video, { onended: resolve, onerror: reject }));
                return [video.videoWidth, video.videoHeight, video.duration, video.webkitAudioDecodedByteCount > 0];
            }""",
            base64.b64encode(files[format].path().read_bytes()).decode(),
        )
        assert played == [320, 240, pytest.approx(1.2, abs=0.03), True]


@pytest.mark.parametrize("kind", ["uneven and late", "turned", "unplayable"])
def test_a_sentences_masks_are_in_step_with_the_video(page, service, kind):
    # Every third frame, so that masks which are one frame off leave red showing.
    images, masks, times = IMAGES[::3], MASKS[::3], kinds.steady(10)
    if kind == "uneven and late":
        times = [0, 0.02, 0.1, 0.12, 0.3, 0.34, 0.5, 0.9, 0.94, 1.0]
        data = encode(images, times=[time + 3 for time in times])
    elif kind == "turned":
        stored = [np.ascontiguousarray(np.rot90(image, -1)) for image in images]
        data = encode(stored, prepare=lambda stream: stream.set_display_rotation(90))
    else:
        data = encode(images, "mov", "prores_ks", pixels="yuv422p10le", sound=("aac", np.zeros(19_200)))
    page.goto(service.url)
    page.fill("#sentence", "the red one")
    choose(page, data)
    finished(page, "1 object in 10 frames.")

    assert_covered(page, masks[0])
    for index in (6, 3, 8):
        seek(page, times[index])
        assert_covered(page, masks[index])


def test_a_click_tracks_the_object_and_erases_the_run_before(page, service):
    page.goto(service.url)
    with page.expect_response("**/v1/sessions") as first:
        choose(page, encode(IMAGES))
    finished(page, "2 objects in 30 frames.")
    seek(page, 0.4)

    with page.expect_request_finished(lambda request: request.method == "DELETE"):
        click_on(page, MASKS[10])

    expect_only_the_red_shape(page)
    seek(page, 0.8)
    assert_covered(page, MASKS[20])
    assert httpx.get(f"{service.url}/v1/sessions/{first.value.json()['id']}").status_code == 404
    page.get_by_role("checkbox", name="bicycle").check()
    with page.expect_request(re.compile("format=blur.*ids=")):  # Without ids, only what was clicked on is blurred.
        save(page, "blur")
    expect(page.locator("#warning")).to_be_empty()
    page.get_by_role("button", name="Remove the click at 0:00.4").click()
    expect(page.locator("#picks button")).to_have_count(0)
    expect(page.locator("#tracks :checked")).to_have_count(2)


def test_it_works_by_keyboard_at_phone_width(page, service):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    page.set_viewport_size({"width": 360, "height": 740})
    file = {"name": "long name " * 20, "mimeType": "video/mp4", "buffer": encode(IMAGES)}
    page.on("filechooser", lambda chooser: chooser.set_files(file))
    page.goto(service.url)
    tab_to("#choose")
    page.keyboard.press("Enter")
    finished(page, "2 objects in 30 frames.")

    tab_to("#canvas")
    ys, xs = np.nonzero(MASKS[0])
    for share, keys in ((xs.mean() / 320, ("ArrowLeft", "ArrowRight")), (ys.mean() / 240, ("ArrowUp", "ArrowDown"))):
        for _ in range(round(abs(share - 0.5) / 0.02)):
            page.keyboard.press(keys[int(share > 0.5)])
    page.keyboard.press("Enter")
    expect_only_the_red_shape(page)
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    tab_to("[value=mot]")
    with page.expect_download():
        page.keyboard.press("Enter")

    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_camera_streams_live_and_takes_a_new_sentence(page, service):
    page.goto(service.url)
    page.fill("#sentence", "the red one")
    page.click("#camera")
    expect(page.locator("#tracks label")).to_have_text([re.compile("person")])

    page.fill("#sentence", "the yellow one")
    page.keyboard.press("Enter")
    expect(page.locator("#tracks label")).to_have_text([re.compile("person"), re.compile("bicycle")])
    page.click("#stop")

    finished(page, re.compile(r"2 objects in \d+ frames"))
    expect(page.locator("[value=blur]")).to_be_disabled()
    assert json.loads(save(page, "ndjson").path().read_text().splitlines()[-1])["type"] == "end"
    assert page.evaluate("document.getElementById('video').srcObject.active") is False


def test_errors_and_warnings_are_plain_text(page, service):
    page.goto(service.url)
    choose(page, b"Dear reader,\n" * 100)
    expect(page.get_by_role("alert")).to_contain_text("not a video")

    choose(page, kinds.cut_off("matroska"))
    expect(page.get_by_role("alert")).to_contain_text("cut off")
    expect(page.get_by_role("checkbox", name="person")).to_be_visible()

    page.fill("#sentence", "the <img src=x> green one")
    choose(page, encode(IMAGES[:12]))
    expect(page.locator("#warning")).to_contain_text("<img src=x>")
    page.click("[value=blur]")
    expect(page.get_by_role("alert")).to_contain_text("Nothing matched sentence 0: the <img src=x> green one")


def test_it_asks_for_a_key_and_says_when_the_service_is_gone(page, cluster):
    service = cluster.serve(api_keys="open-sesame-0123456789")
    page.goto(service.url)
    for key, hint in (("wrong", "Ask whoever"), ("open-sesame-0123456789", "not accepted")):
        expect(page.get_by_role("dialog")).to_contain_text(hint)
        page.fill("#key", key)
        page.keyboard.press("Enter")
    choose(page, encode(IMAGES[:12], "avi"))
    finished(page, "2 objects in 12 frames.")
    assert save(page, "mot").path().read_text().startswith("1,")

    service.kill()
    page.get_by_role("button", name="Segment").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
