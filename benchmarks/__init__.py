"""Tollens beside its peers. Run each module from the repository root: `python -m benchmarks.NAME`."""
