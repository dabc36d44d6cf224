"""Plain HTTP for machines that watch the service: metrics, liveness and readiness."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from adr.client.wire import split_address
from adr.service.addresses import check_address
from adr.service.monitoring.metrics import Metrics

_PATIENCE = 5.0


class Monitor:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self.ready = False
        self.answers: Callable[[float], bool] = lambda _: True
        """Tells whether the controller answers within so many seconds, once there is one."""

    @contextlib.contextmanager
    def serving(self, address: str) -> Iterator[str]:
        """Yield the address, with the port that was bound."""
        page, host = self._page, split_address(address)[0]

        class Handler(BaseHTTPRequestHandler):
            timeout = _PATIENCE

            def do_GET(self) -> None:
                status, body = page(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        class Server(socketserver.ThreadingTCPServer):
            address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
            allow_reuse_address = daemon_threads = True

            def handle_error(self, *_: object) -> None:
                pass  # A client that hung up.

        with Server((host.strip("[]"), check_address(address, "--metrics")), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
            try:
                yield f"{host}:{server.server_address[1]}"
            finally:
                server.shutdown()

    def _page(self, path: str) -> tuple[HTTPStatus, bytes]:
        if path not in ("/metrics", "/livez", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"Pages: /metrics, /livez, /readyz\n"
        if path == "/readyz" and not self.ready:
            return HTTPStatus.SERVICE_UNAVAILABLE, b"starting or stopping\n"
        if not self.answers(_PATIENCE):
            return HTTPStatus.SERVICE_UNAVAILABLE, b"the controller does not answer\n"
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(self._metrics.registry)
        return HTTPStatus.OK, b"ok\n"
