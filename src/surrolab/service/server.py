"""The HTTP server of the web service, on the loopback interface only."""

import contextlib
import socket
from collections.abc import Callable

from surrolab.core import InputError


def run_server(port: int, on_listening: Callable[[str, str], None]) -> None:
    """Serve on `port` (0 for any free port) until interrupted.

    `on_listening` receives the base URL of the endpoints and the URL of their documentation once the port is bound.
    """
    try:
        import uvicorn

        from surrolab.service.app import BASE_PATHS, app
    except ModuleNotFoundError as error:
        raise InputError(f"The service requires {error.name}: pip install 'surrolab[service]'.") from None
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    on_listening(f"{origin}{BASE_PATHS[0]}/", f"{origin}/docs")
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
