"""Who may read the monitor: only a request that proves it has the token.

A browser sends a host's cookies to all its ports, and so to any other user's server on 127.0.0.1. The cookie therefore
opens only the page and its static files, which hold nothing of any run. To read `/api/` the page uses a session key,
which it is handed in exchange for the token and keeps in storage that belongs to one port. Unlike a chosen token, the
key is worthless to whoever takes the port after this server.
"""

import hmac
import secrets

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

_REFUSAL = (
    "This monitor needs its token. Open the link that Thresher printed, or add its token=... to this address. "
    "A program sends the header Authorization: Bearer TOKEN."
)
_HEADERS = {
    # The page builds its elements one by one. This has the browser refuse any attempt to parse text as markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware. It sets `request.state.session_key`, which is empty unless the request has the token."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._session_key = secrets.token_urlsafe()
        self._cookie = secrets.token_urlsafe()

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        cookie_name = f"thresher-{request.scope['server'][1]}"
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer if scheme.lower() == "bearer" else ""
        has_token = _same(request.query_params.get("token", ""), self._token) or _same(bearer, self._token)
        request.state.session_key = self._session_key if has_token else ""
        if request.scope["path"].startswith("/api"):
            allowed = has_token or _same(bearer, self._session_key)
            response = await call_next(request) if allowed else JSONResponse({"error": _REFUSAL}, 401)
        elif has_token:
            response = await call_next(request)
            response.set_cookie(cookie_name, self._cookie, httponly=True, samesite="lax")
        elif _same(request.cookies.get(cookie_name, ""), self._cookie):
            response = await call_next(request)
        else:
            response = PlainTextResponse(f"{_REFUSAL}\n", 401)
        if response.status_code == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        response.headers.update(_HEADERS)
        return response


def _same(given: str, secret: str) -> bool:
    return bool(given) and hmac.compare_digest(ascii(given), ascii(secret))
