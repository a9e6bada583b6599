"""`rank_rules`: which first-order rules are true of a theory's predicates, learned or given."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from heapq import nlargest
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, final

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tollens.core.errors import InputError, LimitError, suggest
from tollens.discovery.wording import check_counts
from tollens.report import Table
from tollens.syntax import parse_formula, show, show_name, tree

if TYPE_CHECKING:
    from tollens.theory import Theory

MAX_CELLS = 200_000_000  # of the truth tables of all the predicates
MAX_WORK = 2e12  # multiplications, for the chains
_LEAST_WORK = 1e6  # what a pair of relations costs, however small they are
_SPARSE = 0.01  # the share of true pairs below which sparse products are quicker

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class RankedRule:
    """A candidate and its truth in the product logic.

    Attributes:
        rule: its text.
        truth: as `Theory.query` gives it. A rare premise makes it near 1 whatever the conclusion.
        support: the premise's truth, summed over all choices of the variables; for generated rules.
        confidence: the truth where the premise holds: the conclusion's mean, weighted by the premise.
    """

    rule: str
    truth: float
    confidence: float
    support: float | None = None


@final
@dataclass(frozen=True, repr=False)
class Ranking(Sequence[RankedRule]):
    """Candidate rules, the most confident first."""

    rules: tuple[RankedRule, ...]

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, place: Any) -> Any:
        return self.rules[place]

    def to_rules(self) -> str:
        """Text for `Constraints`. Rules with exceptions are marked `soft`."""
        return "".join(f"{'[soft] ' * (found.confidence < 1)}{found.rule}\n" for found in self)

    def summary(self) -> list[dict[str, Any]]:
        """Plain data, for JSON or a data frame."""
        return [asdict(found) for found in self]

    def __repr__(self) -> str:
        rows = [
            [f"{r.confidence:.3f}", r.support and round(r.support), f"{r.truth:.5f}", r.rule] for r in self
        ]
        return Table(["Confidence", "Support", "Truth", "Rule"], rows).compact()


class _Literals(NamedTuple):
    """Truth tables over the same domains, stacked, with the text of each for `str.format`."""

    texts: list[str]
    tables: Floats


class _Family(NamedTuple):
    """Rules that share their variables, as a matrix of premises by conclusions."""

    variables: str
    premises: list[str]
    conclusions: list[str]
    support: Floats
    broken: Floats
    cells: int


def rank_rules(
    theory: "Theory",
    candidates: Iterable[str] | None = None,
    *,
    predicates: Iterable[str] | None = None,
    chains: bool = True,
    min_support: float = 10,
    top: int | None = 50,
) -> Ranking:
    """Rank first-order rules by their truth where their premises hold.

    Without `candidates` it tries, for all predicates of one or two arguments, each relation read both ways:
    `p(x) -> q(x)`, `r(x, y) -> s(x, y)`, `p(y) and r(x, y) -> q(x)` and `r(x, z) and s(z, y) -> t(x, y)`.

    Args:
        theory: a `Theory`, whose predicates may be learned or given.
        candidates: rules of your own, as text. All of them are ranked.
        predicates: the names to build rules from; by default all.
        chains: whether to try the rules with two premises.
        min_support: the least summed truth of a generated rule's premise.
        top: how many generated rules to return, or None for all.

    Returns:
        A sequence of `RankedRule`, the most confident first.
    """
    if not hasattr(theory, "engine"):
        raise InputError(f"rank_rules takes a Theory, not {type(theory).__name__}; for a table use mine")
    check_counts(top=1 if top is None else top)
    with theory.evaluating():
        if candidates is not None:
            texts = [candidates] if isinstance(candidates, str) else candidates
            return Ranking(
                tuple(sorted((_measured(theory, text) for text in texts), key=_merit, reverse=True))
            )
        literals = _literals(theory, predicates)
    families = [_implications(literals), *([_links(literals), _chains(literals)] if chains else [])]
    rules = (rule for kind in families for family in kind for rule in _best(family, min_support, top))
    return Ranking(
        tuple(sorted(rules, key=_merit, reverse=True) if top is None else nlargest(top, rules, _merit))
    )


def _merit(rule: RankedRule) -> tuple[float, float]:
    return -1 if math.isnan(rule.confidence) else rule.confidence, rule.support or 0


def _measured(theory: "Theory", text: str) -> RankedRule:
    """A rule that is no `forall ...: a -> b` has no premise, and its confidence is its truth."""
    formula = parse_formula(text)
    result = theory.query(text, logic="product")
    if result.ndim:
        raise InputError(f"the candidate {text!r} has free variables; start it with forall")
    truth = float(result)
    match formula:
        case tree.Quantified("forall", _, _, (guard, tree.Implies((premise, conclusion)))):
            # The conclusion stays in the text, so that each variable keeps its domain.
            denied = tree.Implies((premise, tree.And((tree.Truth(False), conclusion))))
            broken, share = _cost(theory, formula), _cost(theory, replace(formula, parts=(guard, denied)))
            return RankedRule(show(formula), truth, max(1 - broken / share, 0) if share > 0 else math.nan)
    return RankedRule(show(formula), truth, truth)


def _cost(theory: "Theory", formula: tree.Formula) -> float:
    """One minus the truth, as training computes it. Subtracting would lose a rare premise to rounding."""
    from tollens.theory.logic.logics import PRESETS
    from tollens.theory.plan.shapes import group

    engine, text = theory.engine, show(formula)
    groups = group([engine.checked_query(text)], engine.vocabulary, PRESETS["product"])
    request, given = engine.arguments.read(None, {})
    return float(
        engine.plan(("cost", text), request, lambda planner: [planner.penalty(groups)]).run(given)[0]
    )


def _literals(theory: "Theory", chosen: Iterable[str] | None) -> dict[tuple[Any, ...], _Literals]:
    """For each tuple of domains, the predicates over it. A relation is there both ways round."""
    symbols = theory.engine.vocabulary.predicates
    usable = {
        name: symbol.sorts
        for name, symbol in symbols.items()
        if len(symbol.sorts) in (1, 2) and all(sort.size for sort in symbol.sorts)
    }
    names = list(usable if chosen is None else dict.fromkeys([chosen] if isinstance(chosen, str) else chosen))
    for name in names:
        if name not in usable:
            cause = f"{name!r} is no predicate of one or two arguments over domains with data"
            raise InputError(cause + suggest(name, usable))
    if sum(math.prod(sort.size or 0 for sort in usable[name]) for name in names) > MAX_CELLS:
        raise LimitError(f"the predicates have over {MAX_CELLS:,} values; choose some, or give candidates")
    found: dict[tuple[Any, ...], dict[str, Floats]] = {}
    for name in names:
        sorts, text = usable[name], show_name(name).replace("{", "{{").replace("}", "}}")
        atom = text + ("({0})" if len(sorts) == 1 else "({0}, {1})")
        table = theory.query(atom.format("x", "y"), logic="product").float().cpu().numpy()
        found.setdefault(sorts, {})[atom] = table
        if len(sorts) == 2:
            found.setdefault(sorts[::-1], {})[text + "({1}, {0})"] = table.T
    return {sorts: _Literals(list(group), np.stack(list(group.values()))) for sorts, group in found.items()}


def _forward(literals: _Literals) -> _Literals:
    """Without the reversed relations, whose rules would repeat the others with x and y exchanged."""
    places = [place for place, text in enumerate(literals.texts) if not text.endswith("({1}, {0})")]
    return _Literals([literals.texts[place] for place in places], literals.tables[places])


def _flat(tables: Floats) -> Floats:
    return tables.reshape(len(tables), math.prod(tables.shape[1:]))


def _family(variables: str, premises: list[str], truths: Floats, heads: _Literals, cells: int) -> _Family:
    """`truths` has each premise's truth, summed over the variables that the conclusions do not name."""
    truths = _flat(truths).astype(float)
    conclusions = [text.format("x", "y") for text in heads.texts]
    broken = truths @ (1 - _flat(heads.tables).T.astype(float))
    return _Family(variables, premises, conclusions, truths.sum(axis=1), broken, cells)


def _implications(literals: dict[tuple[Any, ...], _Literals]) -> Iterator[_Family]:
    for sorts, group in literals.items():
        premises, variables = _forward(group), "x, y" if len(sorts) == 2 else "x"
        texts = [text.format("x", "y") for text in premises.texts]
        yield _family(variables, texts, premises.tables, group, group.tables[0].size)


def _links(literals: dict[tuple[Any, ...], _Literals]) -> Iterator[_Family]:
    for sorts, relations in literals.items():
        if len(sorts) == 2 and sorts[:1] in literals and sorts[1:] in literals:
            heads, sources = literals[sorts[:1]], literals[sorts[1:]]
            for text, table in zip(*relations, strict=True):
                texts = [f"{source.format('y')} and {text.format('x', 'y')}" for source in sources.texts]
                yield _family("x, y", texts, sources.tables @ table.T, heads, table.size)


def _chains(literals: dict[tuple[Any, ...], _Literals]) -> Iterator[_Family]:
    """A sum over z of products is a matrix product."""
    relations = {sorts: group for sorts, group in literals.items() if len(sorts) == 2}
    paths = [
        (relations[x, z], relations[z, y], _forward(relations[x, y]))
        for (x, z), (middle, y) in product(relations, repeat=2)
        if z is middle and (x, y) in relations
    ]
    if sum(_chain_work(*path) for path in paths) > MAX_WORK:
        raise LimitError("there are too many chains to try; choose some predicates, or pass chains=False")
    for firsts, seconds, heads in paths:
        sparse = list(map(csr_array, seconds.tables)) if _are_sparse(firsts, seconds) else []
        for text, table in zip(*firsts, strict=True):
            texts = [f"{text.format('x', 'z')} and {second.format('z', 'y')}" for second in seconds.texts]
            cells = table.size * seconds.tables.shape[2]
            if sparse:
                yield _sparse_chains(texts, csr_array(table), sparse, heads, cells)
            else:
                yield _family("x, y, z", texts, table @ seconds.tables, heads, cells)


def _are_sparse(*groups: _Literals) -> bool:
    return all(np.count_nonzero(group.tables) < _SPARSE * group.tables.size for group in groups)


def _chain_work(firsts: _Literals, seconds: _Literals, heads: _Literals) -> float:
    (ones, xs, zs), (others, _, ys) = firsts.tables.shape, seconds.tables.shape
    share = _SPARSE if _are_sparse(firsts, seconds) else 1
    return ones * others * max(share * xs * ys * (zs + len(heads.texts)), _LEAST_WORK)


def _sparse_chains(
    premises: list[str], first: Any, seconds: list[Any], heads: _Literals, cells: int
) -> _Family:
    """The conclusions are looked up only at the pairs that some path joins."""
    support, broken = np.zeros(len(seconds)), np.zeros((len(seconds), len(heads.texts)))
    for place, second in enumerate(seconds):
        joined = (first @ second).tocoo()
        truths = joined.data.astype(float)
        support[place], broken[place] = truths.sum(), (1 - heads.tables[:, joined.row, joined.col]) @ truths
    return _Family(
        "x, y, z", premises, [text.format("x", "y") for text in heads.texts], support, broken, cells
    )


def _best(family: _Family, min_support: float, top: int | None) -> Iterator[RankedRule]:
    """The family's `top` rules, but for those whose conclusion is their premise."""
    support = np.broadcast_to(family.support[:, None], family.broken.shape)
    rows, columns = np.nonzero((support >= min_support) & (support > 0))
    confidence = 1 - family.broken[rows, columns] / family.support[rows]
    order = np.lexsort((-family.support[rows], -confidence))
    for place in order[: None if top is None else top + len(family.premises)]:
        row, column = rows[place], columns[place]
        premise, conclusion = family.premises[row], family.conclusions[column]
        if premise != conclusion:
            text = f"forall {family.variables}: {premise} -> {conclusion}"
            truth = 1 - float(family.broken[row, column]) / family.cells
            yield RankedRule(text, truth, float(confidence[place]), float(family.support[row]))
