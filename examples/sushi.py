"""A person's ranking of four kinds of sushi, from their ranking of six others. Every output is a ranking.

The data is Kamishima's (2003), split as in Xu et al. (2018). Run: python examples/sushi.py --seeds 10
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from torch import nn

from tollens import RuleLayer

SEEN, ASKED = (1, 2, 3, 5, 7, 8), (4, 6, 9, 10)
CELLS = np.array([[f"item{item}_at{place}" for place in range(4)] for item in ASKED])
RULES = [f"exactly 1 ({', '.join(line)})" for line in (*CELLS, *CELLS.T)]


def matrices(rankings, items):
    """For each ranking, the permutation matrix of some items, with a row for each item."""
    places = np.stack([(rankings == item).argmax(1) for item in items], axis=1).argsort(1).argsort(1)
    return torch.eye(len(items))[places].flatten(1)


def load(folder):
    """Inputs and labels, in the authors' three parts."""
    rankings = np.loadtxt(folder / "sushi.soc", int, delimiter=",", skiprows=12)[:, 1:]
    x, y = matrices(rankings, SEEN), matrices(rankings, ASKED)
    x = x.view(-1, 6, 6) @ torch.linspace(-1, 1, 6)  # each item's place as one number
    order = np.random.RandomState(0).permutation(len(x))
    return [(x[part], y[part]) for part in np.split(order, [int(0.6 * len(x)), int(0.8 * len(x))])]


def fit(parts, layer, seed, steps):
    """Test predictions of a linear model, from the step with the best likelihood on the validation rows."""
    torch.manual_seed(seed)
    network, best = nn.Linear(6, 16), (np.inf, None)
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    (x, y), (held_x, held_y), (test_x, _) = parts
    for _ in range(steps):
        optimiser.zero_grad()
        (layer.nll(network(x), y).mean() + 2e-3 * network.weight.square().sum()).backward()
        optimiser.step()
        with torch.no_grad():
            if (loss := layer.nll(network(held_x), held_y).mean()) < best[0]:
                best = loss, network(test_x)
    return layer.predict(best[1])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("TOLLENS_DATA", "."), "sushi"))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=150)
    options = parser.parse_args(arguments)

    parts, results = load(options.data), {}
    layers = {
        "No rules": RuleLayer([], CELLS.ravel().tolist()),
        "Rankings": RuleLayer(RULES, CELLS.ravel().tolist()),
    }
    for name, layer in layers.items():
        runs = [fit(parts, layer, seed, options.steps) for seed in range(options.seeds)]
        exact = [(run == parts[2][1]).all(1).float().mean().item() for run in runs]
        valid = np.mean([layers["Rankings"].check(run).valid for run in runs])
        margin = f" ± {stats.t.ppf(0.975, len(runs) - 1) * stats.sem(exact):.1%}" if len(runs) > 1 else ""
        print(f"{name}: exact match {np.mean(exact):.1%}{margin}, valid rankings {valid:.1%}")
        results[name] = np.mean(exact), valid
    return results


if __name__ == "__main__":
    main()
