"""Shares with their confidence intervals."""

import math
from typing import NamedTuple

Z = 1.959964  # every interval is at 95%


class Estimate(NamedTuple):
    """A value and its 95% confidence interval; NaN where there are no data."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def proportion(successes: float, cases: float) -> Estimate:
    """Wilson's interval, which stays honest at 0% and 100%."""
    if not cases:
        return Estimate()
    share = successes / cases
    centre = (successes + Z**2 / 2) / (cases + Z**2)
    margin = Z * math.sqrt(cases * share * (1 - share) + Z**2 / 4) / (cases + Z**2)
    return Estimate(share, max(centre - margin, 0), min(centre + margin, 1))
