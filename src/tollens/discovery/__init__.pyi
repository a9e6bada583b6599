from .auditing import audit
from .exact import Comparison
from .extraction import Extraction, extract
from .findings import Audit
from .first_order import RankedRule, Ranking, rank_rules
from .mining import Mined, MinedRule, mine
from .training import Refinement, refine

__all__ = [
    "Audit",
    "Comparison",
    "Extraction",
    "Mined",
    "MinedRule",
    "RankedRule",
    "Ranking",
    "Refinement",
    "audit",
    "extract",
    "mine",
    "rank_rules",
    "refine",
]
