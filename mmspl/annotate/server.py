"""The HTTP server of an open project."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from mmspl.annotate.address import open_listener
from mmspl.annotate.auth_middleware import AuthMiddleware
from mmspl.annotate.routes import ErrorFormatter, create_app
from mmspl.annotate.session import Session


class PageServer(uvicorn.Server):
    """A server that listens from its construction, and responds during ``run([listener])``.

    Args:
        session: The open project.
        port: The port. By default, the project's last or any free one.
        format_error: Formats the errors that the page displays.

    Attributes:
        listener: The listening socket.
        address: Its port and the project's token.
        auth: The middleware around the application.
    """

    def __init__(
        self, session: Session, port: int | None = None, format_error: ErrorFormatter = str
    ) -> None:
        self.listener, self.address = open_listener(session.paths, port)
        self.auth = AuthMiddleware(create_app(session, format_error), self.address.token)
        config = uvicorn.Config(
            self.auth,
            lifespan='off',
            ws='none',
            log_config=None,
            log_level='critical',
            # The response for a paused video stays open, and would otherwise block Ctrl+C.
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)


def serve_page(
    session: Session,
    on_listening: Callable[[str], object],
    port: int | None = None,
    open_browser: bool = True,
    format_error: ErrorFormatter = str,
) -> None:
    """Start the background tasks, and serve the page until Ctrl+C.

    Args:
        session: The open project.
        on_listening: Called with the page's URL once the port is open.
        port: The port. By default, the project's last or any free one.
        open_browser: Open the page in the default browser.
        format_error: Formats the errors that the page displays.
    """
    server = PageServer(session, port, format_error)
    on_listening(server.address.format_url())
    if open_browser:
        one_time_url = server.address.format_url(server.auth.one_time_token)
        threading.Thread(target=webbrowser.open, args=[one_time_url], daemon=True).start()
    session.start_background_tasks()
    with suppress(KeyboardInterrupt):
        server.run([server.listener])
