"""Learn to draw the next and the previous digit from rules alone, with no pairs of images.

A classifier learns from labels. It is then frozen, and two generators learn only from what the rules say
of their outputs (Marra et al. 2018). `--digits 10` does the same for all ten digits. The data is MNIST.
"""

import torch
from common import mlp, mnist, options, panels
from sklearn.cluster import KMeans
from torch import nn

import tollens as tl

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

RULES = """
forall x: zero(x) -> one(next(x))
forall x: zero(x) -> two(previous(x))
forall x: one(x) -> two(next(x))
forall x: one(x) -> zero(previous(x))
forall x: two(x) -> zero(next(x))
forall x: two(x) -> one(previous(x))
forall x: eq(previous(next(x)), x)
forall x: eq(next(previous(x)), x)
"""


def rules(digits):
    """The rules above for three digits, and their like for more."""
    if digits == 3:
        return RULES
    steps = [
        f"forall x: {NAMES[digit]}(x) -> {NAMES[(digit + step) % digits]}({function}(x))"
        for digit in range(digits)
        for function, step in (("next", 1), ("previous", -1))
    ]
    return steps + RULES.splitlines()[-2:]


class Prototypes(nn.Module):
    """A radial-basis classifier: an image is a digit only so far as it is near a prototype of that digit.

    An ordinary network is sure of itself on blots too, and generators find them: try `--classifier mlp`.
    The prototypes start as cluster centres, inked in so that none is faint.
    """

    def __init__(self, images, labels, each=20):
        super().__init__()
        means = KMeans(each, max_iter=20, random_state=0)
        groups = [images[labels == digit][:3000].flatten(1) for digit in labels.unique()]
        centres = torch.cat([torch.tensor(means.fit(group).cluster_centers_).float() for group in groups])
        ink = centres.topk(110).values[:, -1:].clamp(0.2, 0.45)
        self.logits, self.each = nn.Parameter(5 * (centres / ink - 1)), each

    def forward(self, images):
        squares = torch.cdist(images.flatten(1), self.logits.sigmoid()).square()
        which = (-squares / 5).softmax(1).unflatten(1, (-1, self.each)).sum(2).clamp(max=1)
        any_digit = (-squares.amin(1, keepdim=True) / 72).exp()
        return which * any_digit


def perceptron(images, labels):
    return nn.Sequential(nn.Flatten(), mlp(784, 128, len(labels.unique())), nn.Softmax(1))


def generator():
    """It is blind to faint pixels and draws at half size, or the two would pass messages in specks."""
    body = mlp(784, 256, 64, 14 * 14)
    nn.init.constant_(body[-1].bias, -3)  # begin with dark images
    enlarge = nn.Unflatten(1, (1, 14, 14)), nn.Upsample(28, mode="bilinear")
    return nn.Sequential(nn.Flatten(), nn.Threshold(0.5, 0), nn.Dropout(0.3), body, *enlarge, nn.Sigmoid())


def make_theory(X, y, NN, NN_next, NN_prev):
    digits = len(y.unique())
    return tl.Theory(
        tl.Domain("Images", data=X),
        [tl.Predicate(NAMES[digit], "Images", function=tl.Slice(NN, digit)) for digit in range(digits)],
        tl.PointwiseConstraint(NN, nn.functional.one_hot(y), X),
        tl.Function("next", "Images", function=NN_next),
        tl.Function("previous", "Images", function=NN_prev),
        tl.Predicate("eq", ("Images", "Images"), function=tl.Gaussian(10)),
        tl.Constraints(rules(digits)),
        logic="log",
    )


def make_judge(images, labels, epochs=3):
    """A convolutional classifier of all ten digits. It shares nothing with the theory but real images."""
    layers = nn.Conv2d(1, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten()
    judge = nn.Sequential(*layers, mlp(800, 128, 10))
    theory = tl.Theory(
        tl.Domain("Images", data=images),
        tl.Classes(NAMES, "Images", judge),
        tl.PointwiseConstraint(judge, labels, "Images"),
    )
    tl.train(theory, [tl.Stage(epochs - 1), tl.Stage(1, learning_rate=3e-4)], batch_size=64)
    return lambda batch, digits: (judge(batch).argmax(1) == digits).float().mean().item()


def draw(rows, path, count=24):
    figure, column = panels(len(rows), 1, (10.5, 0.42 * len(rows)))
    for axes, (name, images) in zip(column, rows.items(), strict=True):
        axes.imshow(torch.hstack([*images[:count, 0]]).numpy(), cmap="gray_r", vmin=0, vmax=1)
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_ylabel(name, rotation=0, ha="right", va="center")
    figure.savefig(path)


def main(quick=False, plot=None, digits=3, classifier="prototypes"):
    torch.manual_seed(0)
    images, labels = (part[: 4000 if quick else None] for part in mnist("train"))
    X, y = images[labels < digits], labels[labels < digits]
    NN = {"prototypes": Prototypes, "mlp": perceptron}[classifier](X, y)
    NN_next, NN_prev = generator(), generator()
    stages = [
        tl.Stage(1, constraints=0),
        tl.Stage(5, freeze=[NN], learning_rate=2e-3),
        tl.Stage(1, freeze=[NN], learning_rate=4e-4),
    ]
    tl.train(make_theory(X, y, NN, NN_next, NN_prev), stages, batch_size=32 if quick else 128)

    accuracy = make_judge(images, labels)
    images, labels = mnist("test")
    X, y = images[labels < digits], labels[labels < digits]
    with torch.no_grad():
        rows = {"x": X, "next(x)": NN_next(X), "previous(x)": NN_prev(X)}
        rows["previous(next(x))"] = NN_prev(rows["next(x)"])
        print(f"The judge's own accuracy on {len(images):,} test images: {accuracy(images, labels):.1%}")
        accepted = {}
        for name, step in (("next(x)", 1), ("previous(x)", -1)):
            accepted[name] = accuracy(rows[name], (y + step) % digits)
            print(f"It accepts {accepted[name]:.1%} of {name}, for {len(X):,} test digits")
    if plot:
        draw(rows, plot)
    return accepted


if __name__ == "__main__":
    main(**options(__doc__, digits=3, classifier="prototypes"))
