"""The web monitor: one page, its static files and the JSON that it shows."""

import hmac
import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from thresher._monitor import views
from thresher._monitor.history import History, NotFound
from thresher.errors import InputError

_STATIC = Path(__file__).with_name("static")
_LOCAL_NAMES = ("127.0.0.1", "localhost", "[::1]")
_MOST_ATTEMPTS = 1000
_HEADERS = {
    # The page builds its elements one by one. This has the browser refuse any attempt to parse text as markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def serve(listener: socket.socket, folder: str, *, token: str | None = None, run: str | None = None) -> None:
    """Until interrupted. With a `run`, the front page leads to that run's current job."""
    app = application(History(folder), token, run)
    config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def accompany() -> None:
    """The program of a `listening.Companion`."""

    def leave_with_driver() -> None:
        os.read(0, 1)
        os._exit(0)

    descriptor, folder, run = sys.argv[1:]
    threading.Thread(target=leave_with_driver, daemon=True).start()
    serve(socket.socket(fileno=int(descriptor)), folder, run=run)


def application(history: History, token: str | None, run: str | None) -> Starlette:
    reading = threading.Lock()

    def api(path: str, view: Callable[[History, Request], object]) -> Route:
        def answer(request: Request) -> Response:
            with reading:
                try:
                    return _json(view(history, request))
                except InputError as error:
                    raise HTTPException(404 if isinstance(error, NotFound) else 422, str(error)) from None

        return Route(f"/api/{path}", answer)

    def page(request: Request) -> Response:
        if run and request.url.path == "/":
            return RedirectResponse(f"/runs/{run}/current")
        return FileResponse(_STATIC / "index.html")

    routes = [
        api("", _about),
        api("jobs", _jobs),
        api("jobs/{job}", lambda history, request: views.detail(*history.job(request.path_params["job"]))),
        api("jobs/{job}/timeline", lambda history, request: views.timeline(*history.job(request.path_params["job"]))),
        api("jobs/{job}/attempts", _attempts),
        api("jobs/{job}/attempts/{attempt:int}", _attempt),
        *(Route(path, page) for path in ("/", "/jobs", "/jobs/{job}", "/runs/{run}", "/runs/{run}/current")),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    guard = Middleware(BaseHTTPMiddleware, dispatch=_Guard(token))
    return Starlette(routes=routes, middleware=[guard], exception_handlers={HTTPException: _refusal})


class _Guard:
    """With a token, every request needs it. Without one, the Host header has to name this machine.

    That is what stops a web page elsewhere from reading the monitor by pointing its own name at 127.0.0.1. Any port
    is accepted, so that a tunnel works.
    """

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = self._check(request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _check(self, request: Request) -> Response | None:
        if not self._token:
            host = request.headers.get("host", "").lower()
            name, _, port = host.rpartition(":")
            if (name if port.isdecimal() else host) in _LOCAL_NAMES:
                return None
            return PlainTextResponse("This monitor answers only as 127.0.0.1 or localhost.\n", 403)
        # Cookies are shared between the ports of a host, and each monitor there has its own token.
        cookie = f"thresher-{request.scope['server'][1]}"
        if self._matches(request.query_params.get("token")):
            if request.url.path.startswith("/api/"):
                return None
            # The token leaves the address bar, and so the browser's history.
            response = RedirectResponse("/" + request.url.path.lstrip("/\\"), 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._matches(bearer) or self._matches(request.cookies.get(cookie)):
            return None
        text = "This monitor needs its token. Open the link that `thresher ui` printed.\n"
        return PlainTextResponse(text, 401, {"WWW-Authenticate": "Bearer"})

    def _matches(self, given: str | None) -> bool:
        return bool(given and self._token and hmac.compare_digest(ascii(given), ascii(self._token)))


def _about(history: History, request: Request) -> object:
    return {"folder": history.folder, "jobs": len(history.jobs()), "unreadable_logs": history.problems}


def _jobs(history: History, request: Request) -> object:
    jobs = history.jobs(request.query_params.get("run"))
    if state := _choice(request, "state", views.STATES):
        jobs = [job for job in jobs if job["state"] == state]
    if words := request.query_params.get("search", "").casefold().split():
        jobs = [job for job in jobs if _mentions(job, words)]
    return jobs[_number(request, "offset") :][: _number(request, "limit")]


def _mentions(job: views.Json, words: list[str]) -> bool:
    text = " ".join(str(job[field]) for field in ("id", "name", "app_name", "site")).casefold()
    return all(word in text for word in words)


def _attempts(history: History, request: Request) -> object:
    limit = _number(request, "limit")
    if limit and limit > _MOST_ATTEMPTS:
        raise HTTPException(400, f"limit is at most {_MOST_ATTEMPTS}; use offset for the rest")
    return views.attempts(
        *history.job(request.path_params["job"]),
        stage=_number(request, "stage"),
        only=_choice(request, "only", (*views.OUTCOMES, "failures", "logs")),
        order=_choice(request, "order", ("started", "slowest")) or "started",
        offset=_number(request, "offset") or 0,
        limit=100 if limit is None else limit,
    )


def _attempt(history: History, request: Request) -> object:
    number = request.path_params["attempt"]
    if not (found := views.attempt(*history.job(request.path_params["job"]), number)):
        raise NotFound(f"this job has no attempt {number}")
    return found


def _number(request: Request, name: str) -> int | None:
    if (text := request.query_params.get(name)) is None:
        return None
    if not text.isdecimal() or len(text) > 18:
        raise HTTPException(400, f"{name} must be a whole number, zero or more")
    return int(text)


def _choice(request: Request, name: str, choices: Sequence[str]) -> str | None:
    if (text := request.query_params.get(name)) and text not in choices:
        raise HTTPException(400, f"{name} must be one of {', '.join(choices)}")
    return text


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _json({"error": error.detail}, error.status_code)


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, as users' text may hold lone surrogates, which UTF-8 cannot."""
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")
