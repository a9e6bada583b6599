"""How each kind of model is asked about Boolean rows, and left as it was found."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tollens.boolean.cnf import Cnf, Rows
from tollens.core.errors import InputError, suggest
from tollens.core.table.cells import key_of
from tollens.learners.examples import as_input

Scores = NDArray[np.floating[Any]]

_FEW = 8  # rows that a function is asked about one at a time, as a check
# Labels that say by themselves whether a row is accepted.
_ACCEPTING = {"1", "true", "t", "yes", "y", "positive", "pos", "valid", "sat", "accept", "accepted", "model"}
_REJECTING = {"0", "-1", "false", "f", "no", "n", "negative", "neg", "invalid", "unsat", "reject", "rejected"}


def loaded_class(module: str, name: str) -> Any:
    """A class for `isinstance`, without an import: until its module is loaded, nothing is of that class."""
    return getattr(sys.modules.get(module), name, ())


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """A model may draw from the global generators, as dropout does. The caller's draws stay as they were."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
        yield


def input_size(model: Any) -> int:
    """The inputs of a torch module's first linear layer; 0 if there is none."""
    layers = model.modules() if isinstance(model, loaded_class("torch.nn", "Module")) else ()
    return next((layer.in_features for layer in layers if hasattr(layer, "in_features")), 0)


def forward(module: Any, rows: Rows) -> Scores:
    """A torch module's output, in evaluation mode and on its own device."""
    torch = sys.modules["torch"]
    tensors = [*module.parameters(), *module.buffers()]
    if any(map(torch.nn.parameter.is_lazy, tensors)):
        raise InputError("the module has lazy layers that have never run; train it first")
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
    with _evaluating(module), torch.no_grad():
        return _numbers(module(torch.tensor(rows).to(like)))


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Buffers are lent as copies, since some layers update theirs in any mode.

    Modes go back through `train`, from the outside in, so that a layer can undo what its `eval` did.
    """
    modes = {layer: getattr(layer, "training", False) for layer in module.modules()}
    buffers = [(layer, *named) for layer in modes for named in layer.named_buffers(recurse=False)]
    try:
        for layer, name, buffer in buffers:
            setattr(layer, name, buffer.clone())
        if any(modes.values()):
            module.eval()
        yield
    finally:
        for layer, mode in modes.items():
            if getattr(layer, "training", False) != mode:
                layer.train(mode)
        for layer, name, buffer in buffers:
            setattr(layer, name, buffer)


def _numbers(output: Any) -> Scores:
    return np.asarray(output.detach().cpu().double() if hasattr(output, "detach") else output, float)


def in_batches(function: Callable[[Rows], Any], variables: int) -> Callable[[Rows], Scores]:
    """A function of a table as it is, and a function of one row applied to each.

    Some functions of a row also run on a table, and mean something else there: `row[::-1] @ weights`. So
    if both work, the table's answers stand only as long as single rows bear them out.
    """
    trusted = True

    def whole(rows: Rows) -> Scores:
        return _numbers(function(rows.copy()))

    def each(rows: Rows) -> Scores:
        outputs = [function(row) for row in rows.copy()]
        return _numbers(list(map(_numbers, outputs)) if hasattr(outputs[0], "detach") else outputs)

    def checked(rows: Rows) -> Scores:
        nonlocal trusted
        if trusted and len(rows) > _FEW and len(outputs := whole(rows)) == len(rows):
            last = outputs.reshape(len(rows), -1)[:, -1]
            spots = [last.argmin(), last.argmax(), *range(0, len(rows), len(rows) // _FEW)]
            if trusted := np.allclose(each(rows[spots]), outputs[spots], rtol=1e-3, atol=1e-4):
                return outputs
        return each(rows)

    probe = np.zeros((4 if variables == 3 else 3, variables), bool)
    on_table, on_rows = _shape_or_error(whole, probe), _shape_or_error(each, probe)
    if isinstance(on_table, str) and isinstance(on_rows, str):  # only the user knows which way was meant
        causes = f"on a table ({on_table}) and on one row ({on_rows})"
        raise InputError(f"with {variables} inputs, the function failed {causes}")
    if on_table[:1] != (len(probe),):
        return each
    return checked if on_rows == on_table else whole


def _shape_or_error(call: Callable[[Rows], Scores], rows: Rows) -> tuple[int, ...] | str:
    try:
        return call(rows).shape
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def table_for(estimator: Any, rows: Rows) -> Any:
    """The rows as the estimator was fitted on them: an array, or a data frame with its names."""
    if not hasattr(estimator, "feature_names_in_"):
        return as_input(estimator, rows)
    import pandas as pd

    return pd.DataFrame(as_input(estimator, rows), columns=estimator.feature_names_in_)


def accepting_classes(classifier: Any, positive: Any) -> Rows:
    """Which of `classes_` stand for an accepted row. Their order cannot say: "unsat" comes after "sat"."""
    classes = list(classifier.classes_)
    if not classes or np.ndim(classes[0]):
        raise InputError("the model must be a classifier with one output")
    keys = [key_of(label) for label in classes]
    if positive is not None:
        if key_of(positive) not in keys:
            raise InputError(f"the model has no class {positive!r}{suggest(str(positive), keys)}")
        exact = np.array([label == positive for label in classes])
        return exact if exact.any() else np.array(keys) == key_of(positive)
    if len(classes) == 2 and all(isinstance(label, Real) for label in classes):
        return np.array(classes) == max(classes)
    yes, no = (np.array([key in words for key in keys]) for words in (_ACCEPTING, _REJECTING))
    for known, accepting in ((yes, yes), (no, ~no)):
        if len(classes) <= 2 and known.sum() == 1:
            return accepting
    listing = ", ".join(repr(str(label)) for label in classes[:8])
    raise InputError(f"say with positive= (--positive) which class accepts a row; the model has {listing}")


def as_clauses(model: Any, positive: Any) -> Cnf | None:
    """The very function of a clause set or a tree. A subclass may predict otherwise than it is built."""
    if isinstance(model, Cnf):
        return model
    if type(model) is loaded_class("tollens.learners.valiant", "Valiant"):
        return model.formula_ if accepting_classes(model, positive)[1] else None
    trees = [loaded_class("sklearn.tree", name) for name in ("DecisionTreeClassifier", "ExtraTreeClassifier")]
    return _tree_clauses(model.tree_, accepting_classes(model, positive)) if type(model) in trees else None


def _tree_clauses(tree: Any, accepting: Rows) -> Cnf:
    """A clause for each leaf that rejects: the row does not take the path to it."""
    accepts = accepting[tree.value[:, 0].argmax(axis=1)]
    left, right, features, thresholds = tree.children_left, tree.children_right, tree.feature, tree.threshold
    clauses, stack = [], [(0, list[int]())]
    while stack:
        node, clause = stack.pop()
        variable = int(features[node]) + 1
        if left[node] < 0:
            clauses += [] if accepts[node] else [clause]
        elif 0 <= thresholds[node] < 1:
            stack += [(left[node], [*clause, variable]), (right[node], [*clause, -variable])]
        else:  # it was trained on other values, and both bits go the same way
            stack.append((left[node] if thresholds[node] >= 1 else right[node], clause))
    return Cnf(clauses, tree.n_features)
