"""Regression as one rule: for every example, the network's output is approximately equal to the target.

A tenth of the targets are outliers. In the product logic a hopeless row costs at most 1, so the fit ignores
them. In the log logic the same rule is least squares, and they pull it away. The data is synthetic.
"""

import torch
from common import mlp, options, panels
from torch import nn

import tollens as tl


def curve(x):
    return (2 * x).sin() + 0.3 * x


def samples(count=300):
    x = torch.rand(count, 1) * 6 - 3
    outliers = (torch.rand(count, 1) < 0.1) * (2 + 2 * torch.rand(count, 1))
    return x, curve(x) + 0.1 * torch.randn(count, 1) + outliers


def make_theory(network, x, y, logic="product"):
    return tl.Theory(
        tl.Domain("Inputs", data=x),
        tl.Domain("Targets", data=y),
        tl.Rows("Examples", ("Inputs", "Targets"), data=(x, y)),
        tl.Function("f", "Inputs", network, returns="Targets"),
        tl.Predicate("eq", ("Targets", "Targets"), tl.Gaussian(0.7)),
        tl.Constraint("forall (x, y) in Examples: eq(f(x), y)"),
        logic=logic,
    )


def main(quick=False, plot=None):
    torch.manual_seed(0)
    (x, y), grid = samples(), torch.linspace(-3, 3, 500)[:, None]
    fits, errors = {}, {}
    for logic in ("product", "log"):
        network = mlp(1, 32, 1, activation=nn.Tanh)
        tl.train(make_theory(network, x, y, logic), tl.Stage(300 if quick else 1000), learning_rate=0.03)
        fits[logic] = network(grid).detach()
        errors[logic] = (fits[logic] - curve(grid)).square().mean().sqrt().item()
        print(f"{logic} logic: root mean square error from the true curve {errors[logic]:.3f}")
    if plot:
        figure, axes = panels(1, 1, (7, 3.8))
        axes.scatter(x.numpy(), y.numpy(), s=8, color="0.6")
        for logic, fit in fits.items():
            axes.plot(grid, fit, linewidth=2.5, label=f"{logic} logic")
        axes.plot(grid, curve(grid), "k--", linewidth=1, label="true curve")
        axes.legend(loc="upper left")
        figure.savefig(plot)
    return errors


if __name__ == "__main__":
    main(**options(__doc__))
