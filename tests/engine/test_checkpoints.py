"""Fetching a checkpoint from a hub."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def test_a_timeout_of_years_still_reaches_the_hub(tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            """It lists one file."""
            body = b'{"id": "a/b", "sha": "%s", "siblings": [{"rfilename": "model.safetensors"}]}' % (b"0" * 40)
            if "/tree/" in self.path:
                body = b'[{"type": "file", "path": "model.safetensors", "size": 1, "oid": "0"}]'
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": str(10**9),
        }
        code = "from maskstream_core.checkpoints import find; find('a/b', 'mask_model')"
        subprocess.run([sys.executable, "-c", code], env=os.environ | settings, capture_output=True)
        hub.shutdown()
    assert asked == [f"/a/b/resolve/{'0' * 40}/model.safetensors"]
