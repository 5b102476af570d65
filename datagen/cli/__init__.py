"""The `datagen` command. Each subcommand is a thin shell on one public function, which it imports when it runs."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from datagen.cli.repeats import SingleFlagsCommand
from datagen.runtime.terminal import printable
from datagen_formats import __version__
from datagen_formats.errors import DatagenError

# Each is a module of this package, with a function of the same name.
COMMANDS = (
    "traces",
    "corpus",
    "questions",
    "distill",
    "filter",
    "validate",
    "convert",
    "compare",
    "show",
    "push",
    "train",
    "eval",
    "research",
)


def build_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in commands:
        app.command(name, cls=SingleFlagsCommand)(getattr(import_module(f"datagen.cli.{name}"), name))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports and the exit set off futile collections, and idle BLAS threads spin; each costs a short run dearly.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app = build_app([name for name in COMMANDS if name in arguments[:1]] or COMMANDS)
    log = logging.getLogger("datagen")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        app(list(arguments), prog_name="datagen")
    except DatagenError as error:
        log.error("error: %s", error)
        sys.exit(error.exit_code)
    except OSError as error:
        log.error("error: %s; fix that, then run the same command again", error)
        sys.exit(1)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Make verified training data that teaches language models to search.

    \b
    datagen traces --domain blocks
    datagen distill
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar swaps `sys.stderr` to keep notices above itself.
        print(printable(record.getMessage()), file=sys.stderr)
