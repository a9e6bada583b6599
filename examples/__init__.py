"""Runnable examples. From the repository root: `python -m examples.NAME`, or `python examples/NAME.py`."""

import sys
from pathlib import Path

# A script sees the files beside it. This lets an imported example find `common` in the same way.
sys.path.append(str(Path(__file__).parent))
