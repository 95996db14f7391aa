"""ASGI middleware that denies other origins and other local users access to the project."""

import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mmspl.annotate.address import generate_token

_LOOPBACK_HOSTS = ('127.0.0.1', 'localhost')
_RESPONSE_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'Cache-Control': 'no-cache',
}


class AuthMiddleware:
    """Serves an application below ``/<token>/``, to same-origin requests only.

    The token is in the path because browsers would send a cookie to every port of the host.

    Args:
        app: The application.
        token: The project's secret.

    Attributes:
        one_time_token: A token that redirects to the page once, or None after that. It is passed on
            the browser's command line, which other users can read.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self.one_time_token: str | None = generate_token()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one HTTP request, and add the security headers to its response."""

        async def send_with_headers(message: Message) -> None:
            if message['type'] == 'http.response.start':
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._check_request(scope) or self._app
        await app({**scope, 'root_path': f'/{self._token}'}, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> Response | None:
        """Return a rejection or a redirect, or None if the application should respond."""
        headers = Headers(scope=scope)
        if not _is_same_origin_on_loopback(headers):
            return PlainTextResponse(
                'Only same-origin requests to a loopback host are accepted.', HTTPStatus.FORBIDDEN
            )
        request_token, separator, _ = scope['path'][1:].partition('/')
        if self.one_time_token and _is_same_token(request_token, self.one_time_token):
            self.one_time_token = None
            return RedirectResponse(f'/{self._token}/')
        if not _is_same_token(request_token, self._token):
            return PlainTextResponse(
                'Open the whole address that mmspl annotate printed.', HTTPStatus.FORBIDDEN
            )
        # The page's relative URLs need the trailing slash.
        return None if separator else RedirectResponse(f'/{self._token}/')


def _is_same_origin_on_loopback(headers: Headers) -> bool:
    host = headers.get('host', '')
    hostname = host.partition(':')[0]  # Any port is valid, because a tunnel may change it.
    return hostname in _LOOPBACK_HOSTS and headers.get('origin') in (None, f'http://{host}')


def _is_same_token(actual: str, expected: str) -> bool:
    """Compare in constant time."""
    return secrets.compare_digest(actual.encode(), expected.encode())
