"""`count`, `sample` and `generate`."""

import typer

app = typer.Typer()
