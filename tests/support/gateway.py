"""A gateway in front of a test's own S3 server, which notes each request and can refuse some."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from thresher._settings import Settings

_CODES = {403: "AccessDenied", 404: "NoSuchUpload", 500: "InternalError", 503: "SlowDown"}


class Request(NamedTuple):
    method: str
    path: str
    size: int


class Gateway(ThreadingHTTPServer):
    """`before` and `after` are given each request, and may return a status with which to refuse it.

    The server never sees a request that `before` refuses, and has carried out one that `after` does.
    """

    def __init__(self, endpoint, before=lambda _: None, after=lambda _: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.before, self.after, self.requests = urlsplit(endpoint).netloc, before, after, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def settings(self, **options):
        options["endpoint"] = f"http://127.0.0.1:{self.server_port}"
        return Settings({f"spark.hadoop.fs.s3a.{name.replace('_', '.')}": value for name, value in options.items()})

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(request := Request(self.command, self.path, len(body)))
        if not (refusal := self.server.before(request)):
            connection = http.client.HTTPConnection(self.server.target)
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            status, headers, body = answer.status, dict(answer.headers), answer.read()
            connection.close()
            refusal = self.server.after(request)
        if refusal:
            status, headers, body = refusal, {}, f"<Error><Code>{_CODES[refusal]}</Code></Error>".encode()
        headers.pop("Transfer-Encoding", None)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
