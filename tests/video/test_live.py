import socket
import threading

import pytest

from maskstream.errors import InvalidVideoError
from maskstream.video import is_live, live_frames
from tests.video.kinds import overlap, red, sample


def test_a_network_feed_gives_its_frames_and_reports_its_end():
    expected, frames = sample("interlaced.ts"), []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def send():
            with server.accept()[0] as connection:
                connection.sendall(expected.data)

        threading.Thread(target=send, daemon=True).start()
        with pytest.raises(InvalidVideoError, match="stopped sending"):
            frames.extend(live_frames(f"tcp://127.0.0.1:{server.getsockname()[1]}"))
    assert all(overlap(red(frame.image), mask) > 0.85 for frame, mask in zip(frames, expected.masks, strict=True))


def test_an_error_does_not_repeat_the_cameras_password():
    with socket.socket() as closed, pytest.raises(InvalidVideoError, match="Cannot open rtsp://127") as caught:
        closed.bind(("127.0.0.1", 0))
        next(live_frames(f"rtsp://admin:hunter2@127.0.0.1:{closed.getsockname()[1]}/live?token=hunter2"))
    assert "hunter2" not in str(caught.value)


def test_a_folder_named_like_a_camera_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert is_live("0")
    (tmp_path / "0").mkdir()
    assert not is_live("0")
