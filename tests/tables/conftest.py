import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tollens.cli import main
from tollens.tables import training

MODEL_V1 = Path(__file__).parent / "model_v1"
RULES = """\
amount > limit -> review
review -> not fast
region = "North" and report is missing -> tier != "gold"
[vip] tier = "gold" -> fast
[soft] region = "South" -> fast
"""


def claims(rows, seed):
    """A made-up table that obeys RULES."""
    rng = np.random.default_rng(seed)
    amount, limit = rng.uniform(0, 100, rows).round(2), rng.choice([50, 80], rows)
    region, report = rng.choice(["North", "South", "Île"], rows), rng.choice(["yes", None], rows)
    review = amount > limit
    fast = ~review & (amount < 45)
    gold = fast & (amount < 20) & ~((region == "North") & pd.isna(report))
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(rows)],
            "amount": amount,
            "limit": limit,
            "region": region,
            "report": report,
            "review": np.where(review, "Yes", "No"),
            "fast": fast.astype(int),
            "tier": np.where(gold, "gold", np.where(review, "bronze", "silver")),
        }
    )


@pytest.fixture(scope="package", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_LEAST_BUDGET", 60)
        patch.setattr(training, "_MAX_EPOCHS", 1)
        yield


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in a scratch folder: its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["tollens", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return call
