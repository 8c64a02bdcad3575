import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import urlsplit

from servers import running_server


def health(address):
    command = [sys.executable, "-c", "from edgepick_cli.health import main; main()", address]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_server_is_healthy_until_it_stops():
    with running_server("local") as server:
        address = urlsplit(server.metrics_url).netloc
        assert health(address) == (0, "")
    status, message = health(address)
    assert status == 1
    assert message.startswith(f"no server answers at {address}")


def test_a_server_that_is_draining_is_not_healthy():
    class Draining(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Draining) as server:
        Thread(target=server.handle_request, daemon=True).start()
        status, message = health(f"127.0.0.1:{server.server_port}")
    assert status == 1
    assert "is not serving (HTTP 503)" in message
