"""`surrolab serve`: DSCTool's web services on the loopback interface."""

from typing import Annotated

import typer


def serve(port: Annotated[int, typer.Option(min=0, max=65535, help="TCP port; 0 selects a free one.")] = 8000) -> None:
    """Serve DSCTool's web services on the loopback interface, without registration.

    \b
    Example: start the server, then use http://127.0.0.1:8000/dsc/service/ as a client's base URL.
      surrolab serve --port 8000
    """
    from surrolab.service.server import run_server

    run_server(
        port, lambda url, docs_url: typer.echo(f"Serving at {url} with documentation at {docs_url}. Ctrl+C stops it.")
    )
