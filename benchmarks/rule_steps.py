"""One step (forward and backward) of each example's theory, in Tollens, LTNtorch and hand-written torch.

The whole step is the supervised loss plus the penalty. The rules' share is the penalty alone, with each
network replaced by a recording of its output. All three must give the same value before any is timed.
`one_rule` is the deduction example with the rule that it finds.

Run: python -m benchmarks.rule_steps [--cases smokers kinship] [--logics product log]
"""

import argparse

import torch

from benchmarks.harness import duration, median_seconds, print_table
from benchmarks.rule_steps_cases import CASES
from benchmarks.rule_steps_peers import LOGICS, ByHand, Ltn


def recorded(leaves):
    """Wraps a network so that it runs once for each shape of input. The outputs are added to `leaves`."""

    def wrap(network):
        outputs = {}

        def replay(*inputs):
            shape = inputs[0].shape
            if shape not in outputs:
                outputs[shape] = network(*inputs).detach().requires_grad_()
                leaves.append(outputs[shape])
            return outputs[shape]

        return replay

    return wrap


def step(objective, leaves):
    def work():
        objective().backward()
        for leaf in leaves:
            leaf.grad = None

    return work


def whole_step(case, logic, budget):
    """The seconds of Tollens and of hand-written torch."""
    theory, peer, rows = case
    hand, ltn = ByHand(logic), Ltn(logic)
    objectives = lambda: theory(logic=logic, rows=rows), lambda: peer(hand, True), lambda: peer(ltn, True)
    ours, *theirs = (objective().item() for objective in objectives)
    torch.testing.assert_close(theirs, [ours, ours], rtol=1e-4, atol=1e-6)
    parameters = list(theory.parameters())
    return median_seconds(*(step(objective, parameters) for objective in objectives[:2]), budget=budget)


def rules_share(case, leaves, logic, budget):
    """The seconds of Tollens and of LTNtorch."""
    (theory, peer, rows), ltn = case, Ltn(logic)
    objectives = lambda: theory.penalty(logic=logic, rows=rows), lambda: peer(ltn, False)
    return median_seconds(*(step(objective, leaves) for objective in objectives), budget=budget)


def measure(name, logics, budget):
    torch.manual_seed(0)
    leaves = []
    real, replayed = CASES[name](lambda network: network), CASES[name](recorded(leaves))
    leaves += replayed.theory.parameters()
    for logic in logics:
        whole, hand = whole_step(real, logic, budget)
        share, ltn = rules_share(replayed, leaves, logic, budget)
        against_ltn = duration(share), duration(ltn), f"{ltn / share:.1f}x"
        yield name, logic, *against_ltn, duration(whole), duration(hand), f"{whole / hand:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--logics", nargs="+", choices=LOGICS, default=LOGICS)
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each timing")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print_table(
        ("Example", "Logic", "Rules", "LTNtorch", "Faster by", "Whole step", "By hand", "Ratio to by hand"),
        (row for name in options.cases for row in measure(name, options.logics, options.budget)),
    )


if __name__ == "__main__":
    main()
