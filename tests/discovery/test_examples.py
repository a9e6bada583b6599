"""The examples and the manual's code run, and make their points."""

import re
from pathlib import Path

import pytest


def test_the_best_kinship_rules_hold_on_unseen_triples(data):
    from examples import kinship_rules

    results = kinship_rules.main()
    assert any(" and " in rule for rule, *_ in results)
    assert all(unseen > 0.6 for *_, unseen in results)


def test_the_papers_network_relies_on_lopsided_variables(tmp_path):
    pytest.importorskip("shap")
    from examples import reliance

    results = reliance.main(quick=True, plot=tmp_path / "picture.png")
    assert (
        results["mean |SHAP|", "lopsidedness among models"]
        > results["mean |SHAP|", "occurrences in the formula"]
    )
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_the_manuals_code_runs(tmp_path, monkeypatch, capsys):
    page = Path(__file__).parents[2] / "docs" / "discovery.md"
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)), {})
    assert "A -> B  # support 50, confidence 1" in capsys.readouterr().out
