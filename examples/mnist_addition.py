"""Learn to read digits from sums alone, with the exact logic.

The network sees pairs of numbers written in MNIST digits, and is told only what they add up to. The score is
the share of test pairs whose sum it gets right.
"""

import numpy as np
import torch
from common import mnist, options, panels
from scipy import stats
from torch import nn

import tollens as tl

RULES = {
    1: "forall (x, y, s) in Sums: exists a, b in Digits where a + b = s: digit(x, a) and digit(y, b)",
    2: """forall (x1, x0, y1, y0, s) in Sums:
            exists a, b in Digits where (a + b) % 10 = s % 10: digit(x0, a) and digit(y0, b) and
            exists c, d in Digits where 10 * (c + d) + a + b = s: digit(x1, c) and digit(y1, d)""",
}


def reader():
    layers = []
    for inputs, outputs in ((1, 8), (8, 24)):
        layers += [nn.Conv2d(inputs, outputs, 5), nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]
    head = [
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(384, 128),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(128, 10),
    ]
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def sums(digits, length):
    """The sum of two numbers of `length` digits, for each run of `2 * length` digits."""
    return (digits.view(-1, 2, length) * 10 ** torch.arange(length).flip(0)).sum((1, 2))


def fit(images, digits, length, epochs, seed):
    torch.manual_seed(seed)
    network, columns = reader(), images.unflatten(0, (-1, 2 * length)).unbind(1)
    theory = tl.Theory(
        tl.Rows("Sums", (*["Images"] * len(columns), "Totals"), data=(*columns, sums(digits, length))),
        tl.Domain("Digits", range(10)),
        tl.Classes("digit", "Images", network, index="Digits"),
        tl.Constraint(RULES[length]),
        logic="exact",
    )
    stages = [tl.Stage(epochs - epochs // 3), tl.Stage(epochs // 3, learning_rate=3e-4)]
    tl.train(theory, stages, batch_size=64, seed=seed)
    return network


def draw(images, read, length, path):
    figure, row = panels(2, 4, (8, 2.6))
    for axes, shown, digits in zip(row.flat, images.split(2 * length), read.split(2 * length), strict=False):
        first, second = ("".join(map(str, number)) for number in digits.view(2, -1).tolist())
        axes.imshow(torch.cat(shown[:, 0].unbind(), dim=1).numpy(), cmap="gray_r")
        axes.set(title=f"{first} + {second} = {int(first) + int(second)}", xticks=[], yticks=[])
    figure.savefig(path)


def main(quick=False, plot=None, pairs=3000, length=1, epochs=12, seeds=1):
    (images, digits), (test_images, test_digits) = mnist("train"), mnist("test")
    pairs, epochs = (1000, 6) if quick else (pairs, epochs)
    scores = []
    for seed in range(seeds):
        chosen = torch.randperm(len(digits), generator=torch.Generator().manual_seed(seed))[
            : 2 * length * pairs
        ]
        network = fit(images[chosen], digits[chosen], length, epochs, seed)
        with torch.no_grad():
            read = torch.cat([network(batch).argmax(1) for batch in test_images.split(500)])
        scores.append((sums(read, length) == sums(test_digits, length)).float().mean().item())
        print(
            f"seed {seed}: sums {scores[-1]:.2%}, digits {(read == test_digits).float().mean():.2%}",
            flush=True,
        )
    if seeds > 1:
        low, high = stats.t.interval(0.95, seeds - 1, np.mean(scores), stats.sem(scores))
        print(f"mean {np.mean(scores):.2%}, 95% interval {low:.2%} to {high:.2%}")
    if plot:
        draw(test_images, read, length, plot)
    return np.mean(scores)


if __name__ == "__main__":
    main(**options(__doc__, pairs=3000, length=1, epochs=12, seeds=1))
