"""`tollens demo`: each main job once, on data that ships with the package."""

from collections.abc import Iterator

from tollens.report import Table

EPOCHS = 150
SPLITS = 3


def demo() -> Iterator[str]:
    """Run the demonstration, and yield each piece of its text as soon as it is ready."""
    yield "1. A table, and predictions that never break its rules (tollens fit)\n"
    yield from _guarantees()
    yield "\n2. Your own network, trained with first-order rules (Theory and train)\n"
    yield from _training()
    yield "\n3. Did the network learn the formula? (tollens study)\n"
    yield from _learnability()


def _training() -> Iterator[str]:
    import numpy as np

    yield "scikit-learn's 1,797 digits, 5 labelled of each. One rule for each digit:"
    yield "    forall x, y where alike(x, y): three(x) -> three(y)"
    yield "`alike` joins each image to its 5 nearest. Scores are on the unlabelled images.\n"
    scores = np.mean([[_digits(weight, seed) for weight in (0, 1)] for seed in range(SPLITS)], axis=0)
    rows = [
        [name, f"{right:.1%}", f"{broken:.1%}"]
        for name, (right, broken) in zip(("without rules", "with rules"), scores, strict=True)
    ]
    yield str(Table([f"mean of {SPLITS} splits", "accuracy", "pairs that break a rule"], rows))


def _digits(weight: float, seed: int) -> tuple[float, float]:
    """The accuracy of one network, and the share of alike pairs that it tells apart."""
    import torch
    from sklearn.datasets import load_digits

    from tollens import theory as tl

    pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
    images = pixels.float() / 16
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    nearest = torch.cdist(images, images).topk(6, largest=False).indices[:, 1:]
    pairs = torch.stack([torch.arange(len(images)).repeat_interleave(5), nearest.flatten()], dim=1)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        order, labels = torch.randperm(len(digits)), torch.full_like(digits, -1)
        network = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
    for digit in range(10):
        labels[order[digits[order] == digit][:5]] = digit
    theory = tl.Theory(
        tl.Domain("Images", images),
        tl.Classes(names, "Images", network),
        tl.Relation("alike", ("Images", "Images"), pairs),
        tl.PointwiseConstraint(network, labels, images),
        tl.Constraints([f"forall x, y where alike(x, y): {name}(x) -> {name}(y)" for name in names]),
    )
    tl.train(
        theory,
        [tl.Stage(EPOCHS // 3, constraints=0), tl.Stage(EPOCHS, constraints=weight)],
        learning_rate=0.01,
    )
    right = (network(images).argmax(1) == digits)[labels < 0].float().mean().item()
    return right, sum(rule.share_broken for rule in theory.report())


def _guarantees() -> Iterator[str]:
    from tollens.tables import zoo_comparison

    yield "Richard Forsyth's Zoo data (UCI, CC BY 4.0), with rules such as:"
    yield '    milk <-> type = "mammal"\n'
    yield str(zoo_comparison())


def _learnability() -> Iterator[str]:
    from tollens.boolean import colouring_cnf, count, flat_graph
    from tollens.studies import study

    formula = colouring_cnf(flat_graph(50, 100, seed=0), 3)
    size = f"{formula.variables} variables, {len(formula)} clauses, {count(formula):,} models"
    yield f"The 3-colourings of a graph: {size}."
    yield "Five folds of 500 uniform models and 500 uniform non-models.\n"
    results = study(formula, learners=["mlp", "tree"], seed=0)
    columns = ["accuracy", "recall", "near_miss_rejected"]
    rows = [[row["learner"], *(f"{row[name]:.1%}" for name in columns)] for _, row in results.iterrows()]
    yield str(Table(["learner", "accuracy", "recall", "near misses rejected"], rows))
    yield "\nA near miss is a non-model one flip from a model. The formula itself rejects every one."
