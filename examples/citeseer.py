"""Classify CiteSeer's papers from few labels and one rule: linked papers share a topic.

The setting is transductive: the words and links of every paper are seen in training, and the accuracy is
on the papers whose labels were hidden. Each seed is another random split.
"""

import gzip

import numpy as np
import torch
from common import data_folder, options, panels
from torch import nn

from tollens import Classes, Constraints, Domain, PointwiseConstraint, Relation, Stage, Theory, infer, train

TOPICS = ["AI", "Agents", "DB", "HCI", "IR", "ML"]
RULES = [f"forall p, q where linked(p, q): {topic}(p) -> {topic}(q)" for topic in TOPICS]
PUBLISHED = {10: 0.703, 25: 0.729, 50: 0.747, 75: 0.764, 90: 0.780}  # semantic-based regularisation
METHODS = ["without the rule", "trained with it", "inferred with it"]


def load():
    """The papers' words, their topics, and the links in both directions."""
    folder = data_folder("citeseer")
    with gzip.open(folder / "citeseer.content.gz", "rt") as lines:
        papers = [line.split() for line in lines]
    words = [torch.tensor([i for i, cell in enumerate(paper) if i and cell == "1"]) for paper in papers]
    topics = torch.tensor([TOPICS.index(paper[-1]) for paper in papers])
    row = {paper[0]: number for number, paper in enumerate(papers)}
    pairs = map(str.split, (folder / "citeseer.cites").read_text().splitlines())
    links = torch.tensor([(row[a], row[b]) for a, b in pairs if a != b and a in row and b in row])
    return bags(words), topics, torch.cat([links, links.flip(1)])


def bags(words):
    """Each paper's word numbers, padded with 0, and their TF-IDF weights."""
    numbers = nn.utils.rnn.pad_sequence(words, batch_first=True)
    weights = (1 + (len(words) / numbers.flatten().bincount()).log())[numbers] * (numbers > 0)
    return {"numbers": numbers, "weights": 5 * nn.functional.normalize(weights)}


class Network(nn.Module):
    """A 3703-16-6 network on the bag of words. Its first layer adds up one vector for each word."""

    def __init__(self):
        super().__init__()
        self.words = nn.EmbeddingBag(3704, 16, mode="sum")
        self.topics = nn.Linear(16, len(TOPICS))
        nn.init.normal_(self.words.weight, std=0.02)

    def forward(self, words):
        return self.topics(self.words(words["numbers"], per_sample_weights=words["weights"]).relu())


def hide(topics, percent, seed):
    """The labels, with all but a random `percent` of them set to -1."""
    order = torch.randperm(len(topics), generator=torch.Generator().manual_seed(seed))
    return topics.index_fill(0, order[len(topics) * percent // 100 :], -1)


def make_theory(network, words, labels, links):
    return Theory(
        Domain("Papers", words),
        Classes(TOPICS, "Papers", network, known=labels),  # inside the rule, a label replaces the output
        Relation("linked", ("Papers", "Papers"), links),
        PointwiseConstraint(network, labels, words),
        Constraints(RULES),
    )


def accuracies(words, topics, links, percent, seed):
    """One for each of `METHODS`. The two networks start alike and take the same number of steps."""
    labels, predictions = hide(topics, percent, seed), []
    for weight in (2, 0):
        torch.manual_seed(seed)
        network = Network()
        theory = make_theory(network, words, labels, links)
        stages = [
            Stage(25, constraints=0, regularisation=6e-3),
            Stage(40, constraints=weight, regularisation=6e-3),
        ]
        train(theory, stages, learning_rate=0.02, seed=seed, progress=False)
        predictions.insert(0, network(words).argmax(1))
    # The rule can also come after training: move the plain network's outputs until they fit it.
    adjusted = infer(theory, "Papers", constraints=1.5, steps=30)
    predictions.append(torch.stack([adjusted[topic] for topic in TOPICS]).argmax(0))
    return [float((predicted == topics)[labels < 0].float().mean()) for predicted in predictions]


def draw(scores, path):
    figure, axes = panels(1, 1, (6, 3.8))
    runs = np.array(list(scores.values()))
    errors = runs.std(1, ddof=1) / np.sqrt(runs.shape[1])
    for method, mean, error in zip(METHODS, runs.mean(1).T, errors.T, strict=True):
        axes.errorbar(list(scores), mean, error, marker="o", capsize=3, label=method)
    axes.plot(list(PUBLISHED), list(PUBLISHED.values()), "kx--", label="published, with the rule")
    axes.set(xlabel="papers labelled (%)", ylabel="accuracy on the others", xticks=list(PUBLISHED))
    axes.legend()
    figure.savefig(path)


def main(quick=False, plot=None, labelled="10"):
    data, scores = load(), {}
    print("labelled", *METHODS, "published", sep="  ")
    for percent in map(int, labelled.split(",")):
        scores[percent] = np.array([accuracies(*data, percent, seed) for seed in range(2 if quick else 10)])
        means = [
            f"{mean:{len(name)}.4f}" for name, mean in zip(METHODS, scores[percent].mean(0), strict=True)
        ]
        print(f"{percent:7}%", *means, f"{PUBLISHED.get(percent, np.nan):9.3f}", sep="  ", flush=True)
    if plot:
        draw(scores, plot)
    return scores


if __name__ == "__main__":
    main(**options(__doc__, labelled="10"))
