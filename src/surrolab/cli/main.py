"""The `surrolab` command."""

import io
import sys

import typer

from surrolab.cli.compare import compare
from surrolab.cli.init import init
from surrolab.cli.landscape import landscape
from surrolab.cli.optimize import optimize
from surrolab.cli.run import run
from surrolab.cli.serve import serve
from surrolab.cli.status import status
from surrolab.cli.suggest import suggest
from surrolab.cli.trees import trees

app = typer.Typer(
    help="Surrogate-based optimization of expensive problems. Each command has --help with an example.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"ignore_unknown_options": True})(run)
for command in (init, optimize, status, suggest, trees, landscape, compare, serve):
    app.command()(command)


def main() -> None:
    """Run a command. Invalid input ends in one message, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an unencodable character must not abort the output
    try:
        app()
    except (ValueError, OSError) as error:
        from surrolab.core import InputError

        if not isinstance(error, InputError | OSError):
            raise
        sys.exit(f"Error: {error}")
