"""The `tollens` command: options, progress and exit codes. Each command calls one public function.

Commands import what they call inside their bodies, so that `--help` loads no heavy library.
"""

import sys

import typer

from tollens.cli import discovery, formulas, studies, tables
from tollens.core.errors import LimitError, TollensError

app = typer.Typer(
    help="Train networks with logical rules, and test what they learned.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo() -> None:
    """Train with rules, guarantee them and study a formula, on built-in data."""
    from tollens.demo import demo

    for text in demo():
        print(text, flush=True)


for group in (tables, formulas, studies, discovery):
    app.add_typer(group.app)


def main() -> None:
    """Run the command line, turning each of our errors into one message and its exit code."""
    try:
        app(prog_name="tollens")
    except TollensError as error:
        print(f"tollens: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except MemoryError:
        print("tollens: out of memory", file=sys.stderr)
        sys.exit(LimitError.exit_code)
