"""A web server on loopback that answers as a test tells it to."""

import http.server
import threading
from contextlib import contextmanager, suppress


@contextmanager
def serving(handler):
    """Gives the server's URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def answering(answer):
    """A handler for `answer(request)`, which gives a status, headers and a body. The request has a `body` too."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body * (self.command != "HEAD"))

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    return Handler


def ranged(request, data, **headers):
    """The answer of a server that heeds ranges."""
    start, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
    if not (piece := data[start : last + 1]):
        return 416, {}, b""
    return 206, {"Content-Range": f"bytes {start}-{start + len(piece) - 1}/{len(data)}", **headers}, piece
