"""A gateway in front of a test's own S3 server, which notes each request and can refuse some."""

import http.client
from contextlib import ExitStack, closing
from typing import NamedTuple
from urllib.parse import urlsplit

from support.web import answering, serving
from thresher._settings import Settings

_CODES = {403: "AccessDenied", 404: "NoSuchUpload", 500: "InternalError", 503: "SlowDown"}


class Request(NamedTuple):
    method: str
    path: str
    size: int


class Gateway(ExitStack):
    """`before` and `after` are given each request, and may return a status with which to refuse it.

    The server never sees a request that `before` refuses, and has carried out one that `after` does.
    """

    def __init__(self, endpoint, before=lambda _: None, after=lambda _: None):
        super().__init__()
        self._target, self._before, self._after, self.requests = urlsplit(endpoint).netloc, before, after, []
        self._url = self.enter_context(serving(answering(self._answer)))

    def settings(self, **options):
        options["endpoint"] = self._url
        return Settings({f"spark.hadoop.fs.s3a.{name.replace('_', '.')}": value for name, value in options.items()})

    def _answer(self, asked):
        self.requests.append(request := Request(asked.command, asked.path, len(asked.body)))
        if not (refusal := self._before(request)):
            with closing(http.client.HTTPConnection(self._target)) as connection:
                connection.request(asked.command, asked.path, asked.body, dict(asked.headers))
                answer = connection.getresponse()
                body = answer.read()
            if not (refusal := self._after(request)):
                return answer.status, {**answer.headers, "Transfer-Encoding": None, "Date": None}, body
        return refusal, {}, f"<Error><Code>{_CODES[refusal]}</Code></Error>".encode()
