"""Shortest paths on a 4 x 4 grid with edges removed: a network whose every output is a simple path.

The data is `grid_paths/test.data` of Xu et al. (2018). Run: python examples/grid_paths.py --seeds 10
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from torch import nn

from tollens.exact import RuleLayer

EDGES = [(n, n + 1) for n in range(16) if n % 4 < 3] + [(n, n + 4) for c in range(4) for n in range(c, 12, 4)]
LABELS = [f"edge{e}" for e in range(24)]
ENDS = [f"end{n}" for n in range(16)]


def simple_paths():
    """Every simple path, as 24 edge bits and 16 endpoint bits: the authors' constraint."""
    stack = [([node], []) for node in range(16)]
    while stack:
        nodes, edges = stack.pop()
        if nodes[0] < nodes[-1]:
            yield bits([*edges, 24 + nodes[0], 24 + nodes[-1]], 40)
        for edge, (a, b) in enumerate(EDGES):
            if nodes[-1] in (a, b) and a + b - nodes[-1] not in nodes:
                stack.append(([*nodes, a + b - nodes[-1]], [*edges, edge]))


def bits(places, size):
    row = np.zeros(size, np.float32)
    row[[int(place) for place in places]] = 1
    return row


def load(folder):
    """Inputs (edges present, then endpoints) and paths, in the authors' three parts."""
    rows = [
        [field.split("-") for field in line.split(",")] for line in (folder / "test.data").read_text().split()
    ]
    x = torch.tensor(np.array([[*(1 - bits(row[0], 24)), *bits(row[1], 16)] for row in rows]))
    y = torch.tensor(np.array([bits(row[2], 24) for row in rows]))
    order = np.random.RandomState(0).permutation(len(rows))
    return [(x[part], y[part]) for part in np.split(order, [int(0.6 * len(rows)), int(0.8 * len(rows))])]


def given(x, removed):
    """Endpoints are inputs of the rules. A removed edge fixes its label to 0; NaN leaves a label free."""
    values = dict(zip(ENDS, x[:, 24:].T, strict=True))
    if removed:
        values |= dict(zip(LABELS, torch.where(x[:, :24] == 0, 0.0, torch.nan).T, strict=True))
    return values


def fit(parts, layer, removed, seed, epochs):
    """Test predictions of the epoch that does best on the validation rows. No layer means no rules."""
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(40, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 24))
    optimiser = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=0.1)
    known = [layer and layer.evidence(given(x, removed), len(x)) for x, _ in parts]

    @torch.no_grad()
    def predict(part):
        logits = network.eval()(2 * parts[part][0] - 1)
        return layer.predict(logits, known[part]) if layer else (logits > 0).float()

    (x, y), best = parts[0], (-1, None)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(64):
            logits = network.train()(2 * x[rows] - 1)
            if layer:
                loss = layer.nll(logits, y[rows], known[0].rows(rows.numpy()))
            else:
                loss = nn.functional.binary_cross_entropy_with_logits(logits, y[rows], reduction="none").sum(
                    1
                )
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()
        if (score := (predict(1) == parts[1][1]).all(1).float().mean()) > best[0]:
            best = score, predict(2)
    return best[1]


def draw(x, y, predictions, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.75 * (len(predictions) + 1)), layout="constrained")
    rows = {"Shortest path": y, **predictions}
    for part, (title, paths) in zip(figure.subfigures(len(rows)), rows.items(), strict=True):
        part.suptitle(title, x=0.01, ha="left")
        for case, axes in enumerate(part.subplots(1, 7)):
            for edge, (a, b) in enumerate(EDGES):
                line = [a % 4, b % 4], [-(a // 4), -(b // 4)]
                if paths[case, edge]:
                    axes.plot(*line, color="C0" if x[case, edge] else "C3", linewidth=4)
                elif x[case, edge]:
                    axes.plot(*line, color="0.8", zorder=1)
            ends = x[case, 24:].nonzero().flatten()
            axes.scatter(ends % 4, -(ends // 4), color="black", zorder=3)
            axes.set(xlim=(-0.3, 3.3), ylim=(-3.3, 0.3), aspect="equal")
            axes.axis("off")
    figure.savefig(path, dpi=80)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("TOLLENS_DATA", "."), "grid_paths"))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args(arguments)

    parts, layer = load(options.data), RuleLayer(list(simple_paths()), LABELS, inputs=ENDS)
    (x, y), shown, results = parts[2], {}, {}
    settings = {
        "No rules": (None, False),
        "Simple paths": (layer, False),
        "Removed edges given": (layer, True),
    }
    for name, (rules, removed) in settings.items():
        runs = [fit(parts, rules, removed, seed, options.epochs) for seed in range(options.seeds)]
        exact = [(run == y).all(1).float().mean().item() for run in runs]
        valid = np.mean([layer.check(run, given(x, False)).valid for run in runs])
        margin = f" ± {stats.t.ppf(0.975, len(runs) - 1) * stats.sem(exact):.1%}" if len(runs) > 1 else ""
        print(f"{name}: exact match {np.mean(exact):.1%}{margin}, simple paths {valid:.1%}")
        shown[name], results[name] = runs[0], (np.mean(exact), valid)
    if options.picture:
        draw(x, y, shown, options.picture)
    return results


if __name__ == "__main__":
    main()
