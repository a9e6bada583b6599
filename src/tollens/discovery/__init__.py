"""Learning the constraints themselves: audit a model, extract its formula, mine rules from data."""

from tollens.discovery.auditing import audit
from tollens.discovery.exact import Comparison
from tollens.discovery.extraction import Extraction, extract
from tollens.discovery.findings import Audit
from tollens.discovery.first_order import RankedRule, Ranking, rank_rules
from tollens.discovery.mining import Mined, MinedRule, mine
from tollens.discovery.training import Refinement, refine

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
