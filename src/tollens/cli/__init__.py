"""The `tollens` command: options, progress and exit codes. Each command calls one public function.

Commands import what they call inside their bodies, so that `--help` loads no heavy library.
"""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from tollens.cli import discovery, formulas, studies, tables
from tollens.core.errors import LimitError, TollensError

app = typer.Typer(
    help="Train networks with logical rules, and test what they learned.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tollens"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo() -> None:
    """Train with rules, guarantee them and study a formula, on built-in data."""
    from tollens.demo import demo

    for text in demo():
        print(text, flush=True)


for group in (tables, formulas, studies, discovery):
    app.add_typer(group.app)


def main() -> None:
    """Run the command line, turning each failure into one message and its exit code."""
    gc.set_threshold(100_000)  # collections during imports, and the one at exit, take a fifth of a short run
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C, so that scratch files are removed
    try:
        try:
            app(prog_name="tollens")
        finally:
            print(end="", flush=True)  # a full disk is reported here, and not at exit
    except TollensError as error:
        _fail(error, error.exit_code)
    except MemoryError:
        _fail("out of memory", LimitError.exit_code)
    except OSError as error:  # standard output is full or closed, say
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(error, TollensError.exit_code)
    finally:
        gc.freeze()


def _fail(cause: object, exit_code: int) -> None:
    print(f"tollens: {cause}", file=sys.stderr)
    sys.exit(exit_code)
