"""Recognise a zebra without the label "zebra": learn animals' parts from labels, and the rest from rules.

The inputs are synthetic: noisy copies of the attribute rows of Animals with Attributes (Lampert et al.
2009), not images. Some copies have their parts labelled. No copy is labelled with a kind or a species.
"""

import numpy as np
import torch
from common import data_folder, options, panels
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from torch import nn

import tollens as tl

PARTS = ["hooves", "claws", "meatteeth", "black", "white", "orange", "longneck"]
KINDS = ["ungulate", "carnivore"]
SPECIES = ["zebra", "tiger", "giraffe"]

RULES = """
forall x: hooves(x) -> ungulate(x)
forall x: claws(x) and meatteeth(x) -> carnivore(x)
forall x: ungulate(x) and black(x) and white(x) and stripes(x) -> zebra(x)
forall x: carnivore(x) and orange(x) and stripes(x) -> tiger(x)
forall x: ungulate(x) and orange(x) and longneck(x) -> giraffe(x)

# Calling everything a zebra would satisfy the rules above. These say what is not one.
forall x: ungulate(x) -> hooves(x)
forall x: carnivore(x) -> meatteeth(x)
forall x: zebra(x) -> ungulate(x) and stripes(x)
forall x: tiger(x) -> carnivore(x) and orange(x) and stripes(x)
forall x: giraffe(x) -> ungulate(x) and orange(x)
"""


def load(copies, noise=0.3):
    """Noisy inputs, the species of each, and its true attributes by name."""
    folder = data_folder("awa")
    species, names = ((folder / file).read_text().split()[1::2] for file in ("classes.txt", "predicates.txt"))
    rows = torch.tensor(np.loadtxt(folder / "predicate-matrix-binary.txt")).float().repeat(copies, 1)
    inputs = rows - rows.mean(0) + noise * torch.randn_like(rows)
    return inputs, np.tile(species, copies), dict(zip(names, rows.T, strict=True))


def make_theory(parts, kinds, unlabelled, inputs, attributes):
    labels = torch.stack([attributes[part] for part in PARTS], 1)
    ready_made = LogisticRegression(C=10).fit(inputs, attributes["stripes"])
    return tl.Theory(
        tl.Domain("Animals", data=unlabelled),
        tl.Labels(PARTS, "Animals", parts),
        tl.PointwiseConstraint(parts, labels, inputs),
        tl.Predicate("stripes", "Animals", ready_made),
        tl.Labels(KINDS + SPECIES, "Animals", kinds),
        tl.Constraints(RULES),
        logic="log",
    )


def networks(features=85):
    return nn.Linear(features, len(PARTS)), nn.Linear(features, len(KINDS + SPECIES))


def main(quick=False, plot=None):
    torch.manual_seed(0)
    parts, kinds = networks()
    (unlabelled, _, _), (inputs, _, attributes) = load(copies=40), load(copies=10)
    theory, epochs = make_theory(parts, kinds, unlabelled, inputs, attributes), 15 if quick else 30
    stages = [tl.Stage(epochs, constraints=0), tl.Stage(epochs, freeze=[parts])]
    tl.train(theory, stages, batch_size=128, learning_rate=0.05)

    inputs, species, _ = load(copies=100)
    truths = {name: theory.query(f"{name}(x)", Animals=inputs).detach() for name in KINDS + SPECIES}
    scores = {name: f1_score(species == name, truths[name] > 0.5) for name in SPECIES}
    print("F1 on fresh copies:", ", ".join(f"{name} {score:.3f}" for name, score in scores.items()))
    if plot:
        names = list(dict.fromkeys(species))
        figure, axes = panels(1, 1, (10, 2.7))
        means = [[truth[species == name].mean() for name in names] for truth in truths.values()]
        figure.colorbar(axes.imshow(means, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="mean truth")
        axes.set_xticks(range(len(names)), [name.replace("+", " ") for name in names], rotation=90)
        axes.set_yticks(range(len(truths)), truths)
        figure.savefig(plot)
    return scores


if __name__ == "__main__":
    main(**options(__doc__))
