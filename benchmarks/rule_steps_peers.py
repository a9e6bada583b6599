"""The four logics as hand-written torch and as LTNtorch, behind one interface.

An atom is a tensor of truths with one axis for each variable, shaped to broadcast. So both peers run each
network once, and take rules of one shape together along an axis of their own.

Neither peer works in log space. For "log" both take the product operators on probabilities and a logarithm at
the end, which gives the same value until a truth underflows. LTNtorch gets two custom aggregators for it.
"""

from functools import reduce

import ltn
import torch
from ltn import fuzzy_ops as ops

LOGICS = ("product", "lukasiewicz", "godel", "log")


def _any(truths, dim, log, keepdim=False):
    return 1 - (1 - truths).prod(dim, keepdim) if log else truths.amax(dim, keepdim)


class ByHand:
    """Plain torch, with no checks, and with implications turned into costs as one would on paper."""

    def __init__(self, logic):
        self.log = logic == "log"
        self._and, self.or_, self._but_not = {
            "product": (torch.mul, lambda a, b: a + b - a * b, lambda a, b: a * (1 - b)),
            "lukasiewicz": (
                lambda a, b: (a + b - 1).relu(),
                lambda a, b: (a + b).clamp(max=1),
                lambda a, b: (a - b).relu(),
            ),
            "godel": (torch.minimum, torch.maximum, lambda a, b: a.minimum(1 - b)),
        }["product" if self.log else logic]
        if logic == "lukasiewicz":
            self.iff = lambda a, b: 1 - (a - b).abs()

    def not_(self, a):
        return 1 - a

    def and_(self, *parts):
        return reduce(self._and, parts)

    def iff(self, a, b):
        return self._and(1 - self._but_not(a, b), 1 - self._but_not(b, a))

    def exists(self, a):
        """Over the last axis."""
        return _any(a, -1, self.log, keepdim=True)

    def always(self, a):
        """The cost of `forall ...: a`."""
        return -a.log().mean() if self.log else 1 - a.mean()

    def never(self, a):
        """The cost of `forall ...: not a`."""
        return -(-a).log1p().mean() if self.log else a.mean()

    def rule(self, a, b):
        """The cost of `forall ...: a -> b`."""
        return self.never(self._but_not(a, b))


class _MeanLog(ops.AggregationOperator):
    def __call__(self, xs, dim):
        return xs.log().mean(dim)


class _Any(ops.AggregationOperator):
    def __init__(self, log):
        self.log = log

    def __call__(self, xs, dim):
        return _any(xs, dim[0], self.log)


class Ltn:
    """LTNtorch's connectives and quantifiers, with `stable=False`.

    Outputs are wrapped as `LTNObject`s, which spares it `ltn.Predicate`'s copies of the inputs. Aligned
    tuples share an axis, as `ltn.diag` would have them.
    """

    def __init__(self, logic):
        self.log = logic == "log"
        both, either, implies = {
            "product": (ops.AndProd(False), ops.OrProbSum(False), ops.ImpliesReichenbach(False)),
            "lukasiewicz": (ops.AndLuk(), ops.OrLuk(), ops.ImpliesLuk()),
            "godel": (ops.AndMin(), ops.OrMax(), ops.ImpliesKleeneDienes()),
        }["product" if self.log else logic]
        operators = ops.NotStandard(), both, either, implies, ops.Equiv(both, implies)
        self.not_, self._and, self.or_, self._implies, self.iff = map(self._connective, operators)
        self._forall = ltn.Quantifier(_MeanLog() if self.log else ops.AggregMean(), "f")
        self._exists = ltn.Quantifier(_Any(self.log), "e")
        self._variables = {name: ltn.Variable(name, torch.zeros(1)) for name in "xyz"}

    def _connective(self, operator):
        connective = ltn.Connective(operator)
        return lambda *parts: connective(*map(self._wrapped, parts))

    @staticmethod
    def _wrapped(a):
        """A new object for each use, since LTNtorch changes its operands in place."""
        if isinstance(a, ltn.LTNObject):
            return ltn.LTNObject(a.value, list(a.free_vars))
        names = [name for name, size in zip("xyz"[3 - a.ndim :], a.shape, strict=True) if size > 1]
        return ltn.LTNObject(a if len(names) == a.ndim else a.squeeze(), names)

    def and_(self, *parts):
        return reduce(self._and, parts)

    def exists(self, a):
        return self._exists(self._variables["z"], self._wrapped(a))

    def always(self, a):
        a = self._wrapped(a)
        if not a.free_vars:
            return -a.value.log() if self.log else 1 - a.value
        value = self._forall([self._variables[name] for name in a.free_vars], a).value
        return -value if self.log else 1 - value

    def never(self, a):
        return self.always(self.not_(a))

    def rule(self, a, b):
        return self.always(self._implies(a, b))
