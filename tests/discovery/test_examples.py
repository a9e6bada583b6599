"""The examples run, and make their points."""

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
