"""A small HTTP server, for metrics and probes and for the console."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from morelike.core.errors import FailedPreconditionError

_TIMEOUT_SECONDS = 30
_HEADER_BYTES = 64 * 1024


class Tls(NamedTuple):
    """PEM files."""

    certificate: Path
    key: Path


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def cannot_listen(host: str, port: int, flag: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"cannot listen on {endpoint(host, port)}: it is in use, or not an address of this "
        f"machine; choose another {flag}"
    )


class WebServer:
    """Answers from when it is made until `close`. `flag` is the option that sets its port."""

    def __init__(
        self,
        application: WSGIApplication,
        host: str,
        port: int,
        flag: str,
        threads: int = 4,
        body_bytes: int = 1,
        tls: Tls | None = None,
    ) -> None:
        self._server = server = wsgi.Server(
            (host, port),
            application,
            numthreads=threads,
            server_name="morelike",
            request_queue_size=128,
            timeout=_TIMEOUT_SECONDS,
            shutdown_timeout=1,
        )
        server.max_request_body_size, server.max_request_header_size = body_bytes, _HEADER_BYTES
        server.error_log = lambda *_, **__: None  # It reports each connection that a peer drops.
        if tls:
            server.ssl_adapter = BuiltinSSLAdapter(*map(str, tls))
        try:
            server.prepare()
        except OSError:
            raise cannot_listen(host, port, flag) from None
        self.url = f"http{'s' if tls else ''}://{endpoint(host, server.bind_addr[1])}"
        threading.Thread(target=server.serve, daemon=True).start()

    def close(self) -> None:
        self._server.stop()


def with_probes(metrics: WSGIApplication, is_ready: threading.Event) -> WSGIApplication:
    """/livez answers while the process does, and /readyz while it can serve."""

    def application(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if (path := environ["PATH_INFO"]) not in ("/livez", "/readyz"):
            return metrics(environ, start)
        status = "200 OK" if path == "/livez" or is_ready.is_set() else "503 Service Unavailable"
        start(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    return application
