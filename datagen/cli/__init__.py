"""The `datagen` command. Each subcommand is a thin shell on one public function, which it imports when it runs."""

import atexit
import gc
import inspect
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from datagen.runtime.terminal import log, printable
from datagen_formats import __version__
from datagen_formats.errors import DatagenError, UsageError

# Each command is a function of the same name, in this module of the package.
COMMANDS = {
    "traces": "traces",
    "corpus": "corpus",
    "questions": "questions",
    "distill": "distill",
    "filter": "distill",
    "mix": "mix",
    "validate": "dataset",
    "convert": "dataset",
    "compare": "compare",
    "show": "dataset",
    "push": "dataset",
    "train": "models",
    "eval": "models",
    "research": "distill",
    "serve": "serve",
}
_COMMANDS_ON_TRACES = ("traces", "mix", "filter", "validate", "convert", "compare", "show", "push", "train", "eval")


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in commands:
        command = getattr(import_module(f"datagen.cli.{COMMANDS[name]}"), name)
        app.command(name, cls=_SingleFlagsCommand)(_with_plugins(command) if name in _COMMANDS_ON_TRACES else command)
    return app


def _with_plugins(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flag `--plugin`, whose puzzles are added before the command runs."""

    def run(plugin: list[str] | None = None, **arguments: Any) -> None:
        for source in plugin or ():
            from datagen.lintree.puzzles.registry import add_puzzle

            add_puzzle(source)
        command(**arguments)

    signature = inspect.signature(command)
    option = typer.Option(metavar="FILE.py", help="Load your own puzzles from this file; repeatable.")
    annotation = Annotated[list[str] | None, option]
    flag = inspect.Parameter("plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), flag])  # type: ignore[attr-defined]
    run.__doc__, run.__annotations__ = command.__doc__, command.__annotations__ | {"plugin": annotation}
    return run


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A `DatagenError` or an `OSError` becomes one line on stderr and an exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
        # A short run would spend much of its time on garbage collections that free nothing, during the imports and at
        # the exit, and on idle BLAS threads that spin.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app = build_app([name for name in COMMANDS if name in arguments[:1]] or COMMANDS)
    log.handlers, log.propagate = [_StderrHandler()], False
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


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # `sys.stderr` is looked up each time, since a progress bar replaces it to keep notices above itself.
        print(printable(record.getMessage()), file=sys.stderr)


class _SingleFlagsCommand(TyperCommand):
    """A command that refuses a flag given twice, where the parser would silently keep the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not parameter.multiple:
                names = " or ".join([*parameter.opts, *parameter.secondary_opts])
                raise UsageError(f"{names} is given {times} times, and takes one value; give it once")
        return super().parse_args(ctx, args)
