"""`study` and `reproduce`."""

import typer

app = typer.Typer()
