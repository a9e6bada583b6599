"""What a newcomer types, and what the answer tells them."""

import re

import numpy as np
import pandas as pd
import pytest

from tollens import InputError, RuleClassifier
from tollens.tables import check_file


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        ("[sotf] male -> heavy", "did you mean [soft]?"),
        ("Mass (g) > 5000 -> heavy", "`backticks`"),
        ("species = Gentoo -> heavy", 'write "Gentoo"'),
        ("laid >= 01.11.2007", "YYYY-MM-DD"),
        ("laid > 2008 -> heavy", "'2008' is not a date"),
        ("if male then heavy", "'A -> B'"),
    ],
)
def test_a_slip_gets_a_hint(rule, hint, tmp_path):
    (tmp_path / "t.csv").write_text("species,Mass (g),laid,male,heavy\nGentoo,5100,2007-11-11,1,1\n")
    (tmp_path / "t.rules").write_text(rule)
    with pytest.raises(InputError, match=re.escape(hint)):
        check_file(tmp_path / "t.csv", tmp_path / "t.rules")


def test_padded_row_numbers_do_not_give_sorted_targets_away():
    X = pd.DataFrame({"bird": [f"{row:03}" for row in range(30)], "size": np.arange(30) % 7})
    model = RuleClassifier("male or not male").fit(X, pd.DataFrame({"male": np.arange(30) < 15}))
    assert model.summary_["notes"] == ["Not used, since it is an id or never varies: bird."]
