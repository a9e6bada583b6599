import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tollens.core.estimates import proportion
from tollens.studies.display import percent
from tollens.studies.paper.phase import matched_difference
from tollens.studies.results import COLUMNS
from tollens.studies.summaries import Mean, Summary


def summary(perfect, positives=None):
    result = Summary()
    for flag, count in zip(perfect, positives or [9] * len(perfect), strict=True):
        result.add(dict.fromkeys(COLUMNS) | {"status": "ok", "perfect": flag, "positives": count})
    return result


@pytest.mark.parametrize(("successes", "cases"), [(0, 7), (3, 10), (100, 100)])
def test_a_proportion_has_wilsons_interval(successes, cases):
    expected = stats.binomtest(successes, cases).proportion_ci(method="wilson")
    assert proportion(successes, cases)[1:] == pytest.approx(tuple(expected), abs=1e-6)


@given(st.lists(st.integers(1, 500), min_size=2, max_size=30))
def test_running_figures_equal_numpys(values):
    mean = Mean()
    for value in values:
        mean.add(value)
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if np.ptp(values) else 0
    assert mean.estimate == pytest.approx(np.mean(values) + np.array([0, -margin, margin]))
    assert mean.least == min(values)
    assert summary([0] * len(values), values).median_positives == np.median(values)


def test_one_perfect_formula_still_has_an_interval():
    mean = Mean()
    mean.add(1.0, cases=1000)
    assert mean.estimate == pytest.approx(proportion(1000, 1000))


def test_only_a_perfect_score_shows_as_100():
    assert [percent(share, 2) for share in (1, 0.99999, 0.5, None)] == ["100.00", "99.99", "50.00", None]


def test_matching_removes_a_difference_that_the_strata_explain():
    easy = summary([1] * 9 + [0]), summary([1] * 90 + [0] * 10)
    hard = summary([1] * 10 + [0] * 90), summary([1] + [0] * 9)
    value, low, high = matched_difference([easy, hard, (Summary(), summary([1]))])
    assert low < value == pytest.approx(0) and high > 0
    assert matched_difference([(hard[0], easy[1])]).value == pytest.approx(0.8)
