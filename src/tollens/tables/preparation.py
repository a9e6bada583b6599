"""From a user's table and rules to a training problem: types inferred, and labels that obey the rules."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from tollens.core.errors import InputError, LimitError
from tollens.core.table.columns import Columns
from tollens.exact.arrays import Rules
from tollens.exact.errors import NoValidOutputError, some
from tollens.exact.lowering import tested_values
from tollens.exact.truth import Evaluator, refuse_unknown_names, respelled, truths_of
from tollens.exact.verdicts import Truths, Verdicts
from tollens.syntax import Rule
from tollens.tables.features import Feature, infer_feature, width_of
from tollens.tables.layers import layer_of
from tollens.tables.safeguards import unseen_note
from tollens.tables.targets import Targets, Value, infer_target

MAX_VALUES = 1_000_000_000
ON_VIOLATION = ("stop", "drop", "unlabel")


@final
@dataclass(frozen=True)
class Problem:
    """`columns` and `y` hold the rows to train on; `verdicts` are on the labels as they came."""

    columns: Columns
    features: tuple[Feature, ...]
    targets: Targets
    rules: list[Rule]
    layer: Rules
    y: np.ndarray
    verdicts: Verdicts
    notes: list[str]


def prepare(
    frame: Any,
    inputs: Sequence[str],
    outputs: Sequence[str],
    rules: Sequence[Rule],
    categorical: Collection[str],
    on_violation: str,
) -> Problem:
    """Rules may also use columns that are neither `inputs` nor `outputs`."""
    if on_violation not in ON_VIOLATION:
        raise InputError(f"on_violation is one of {', '.join(ON_VIOLATION)}, not {on_violation!r}")
    if not len(frame) or not outputs:
        raise InputError("the table has no rows" if outputs else "there is no target")
    if clashing := {f"{name}_probability" for name in outputs}.intersection(outputs):
        raise InputError(f"the target {min(clashing)!r} has the name of another's probability; rename it")
    columns = Columns(frame)
    rules = respelled(rules, columns.names)
    refuse_unknown_names(rules, columns, "a column or a target")
    named: defaultdict[str, list[Value]] = defaultdict(list)
    for name, value in (pair for rule in rules for pair in tested_values(rule.formula)):
        named[name].append(value)
    features = tuple(infer_feature(columns[name], name in categorical) for name in inputs)
    targets = Targets([infer_target(columns[name], name in categorical, named[name]) for name in outputs])
    if (size := len(frame) * (width_of(features) + len(targets.labels))) > MAX_VALUES:
        raise LimitError(
            f"the table encodes as {size:,} values, and the limit is {MAX_VALUES:,}; use fewer rows"
        )
    layer, y = layer_of(rules, targets), targets.encode(columns)
    verdicts = Evaluator(columns, len(frame)).verdicts(rules)
    tested = dict.fromkeys((name, value) for name in layer.knowledge.inputs for value in named[name])
    notes = [note for name, value in tested if (note := unseen_note(columns[name], value))]
    notes += _label_notes(targets, y, features)
    kept = _resolve_violations(layer, columns, y, on_violation, notes)
    if not kept.all():
        columns, y = columns.take(kept), y[kept]
    return Problem(columns, features, targets, rules, layer, y, verdicts, notes)


def _label_notes(targets: Targets, y: np.ndarray, features: Sequence[Feature]) -> list[str]:
    empty, shown = np.isnan(y).all(axis=0), (y == 1).any(axis=0)
    kinds = {
        "Defined by the rules alone, with no labels": [t.name for t, at in targets if empty[at.start]],
        "Classes that only the rules name": np.array(targets.labels)[
            ~shown & ~empty & ~targets.booleans
        ].tolist(),
        "Not used, since it is an id or never varies": [
            feature.name for feature in features if not feature.width
        ],
    }
    return [f"{kind}: {some(names)}." for kind, names in kinds.items() if names]


def _resolve_violations(
    layer: Rules, columns: Columns, y: np.ndarray, policy: str, notes: list[str]
) -> np.ndarray:
    """Which rows to keep. `y` loses the labels that break a rule, and `notes` say what was done."""
    known, numbers = layer.known(columns, len(y)), columns.frame.index
    kept = layer.feasible(known) if layer.knowledge.inputs else np.ones(len(y), bool)
    known[:, : y.shape[1]] = truths_of(y)
    breaking = ~layer.feasible(known) & ~np.isnan(y).all(axis=1)
    if breaking.any() and policy == "stop":
        raise _violation_error(layer, columns, known, breaking)
    if breaking.any():
        verb = "Dropped" if policy == "drop" else "Removed the labels of"
        notes.append(
            f"{verb} the rows that break a rule ({breaking.sum():,}): {some(numbers[breaking].tolist())}."
        )
    if (hopeless := ~kept & ~(breaking & (policy == "drop"))).any():
        rows = some(numbers[hopeless].tolist())
        notes.append(f"Dropped the rows whose inputs allow no valid output ({hopeless.sum():,}): {rows}.")
    y[breaking] = np.nan
    if not (kept := kept & ~(breaking & (policy == "drop"))).any():
        raise InputError("every row breaks a rule, so none is left to train on")
    return kept


def _violation_error(layer: Rules, columns: Columns, known: Truths, breaking: np.ndarray) -> InputError:
    labels = known[:, : len(layer.knowledge.outputs.labels)]
    verdicts, numbers = layer.knowledge.verdicts(labels, columns), columns.frame.index
    broken, lines = verdicts.broken, []
    for rule in np.flatnonzero(broken[breaking].any(axis=0))[:20]:
        lines.append(f"{verdicts.rules[rule]}: rows {some(numbers[broken[:, rule] & breaking].tolist(), 10)}")
    for row in np.flatnonzero(breaking & verdicts.valid)[:5]:  # no way to fill in its empty labels
        lines.append(f"together, {some(layer.knowledge.clash(known[row]))}: row {numbers[row]}")
    count = "1 labelled row breaks" if breaking.sum() == 1 else f"{breaking.sum():,} labelled rows break"
    advice = "Correct the rows, mark a rule [soft], or go on with --on-violation drop or unlabel."
    message = "\n    ".join([f"{count} a rule:", *lines]) + f"\n{advice}"
    return NoValidOutputError(message, np.flatnonzero(breaking).tolist())
