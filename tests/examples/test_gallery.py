"""Each example, run small, makes its point and draws its picture."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from examples import (
    animals,
    collective,
    deduction,
    family,
    kinship,
    manifold,
    missing_features,
    next_digit,
    regression,
    schedules,
    smokers,
)

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path):
    def run(example, **options):
        result = example.main(quick=True, plot=tmp_path / "picture.png", **options)
        assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
        return result

    return run


def test_generators_learn_the_next_and_previous_digit(run, either_data):
    assert min(run(next_digit).values()) > 0.85


def test_the_rules_for_ten_digits_wrap_around():
    rules = next_digit.rules(10)
    assert len(set(rules)) == 22
    assert {"forall x: nine(x) -> zero(next(x))", "forall x: zero(x) -> nine(previous(x))"} <= set(rules)


def test_species_are_learned_with_no_label(run, either_data):
    assert min(run(animals).values()) > 0.9


def test_unlabelled_points_help_through_the_manifold_rule(run):
    results = run(manifold)
    assert results["With the rule"] > results["Labels alone"] + 0.03


def test_collective_inference_mends_and_improves_predictions(run):
    (right, broken), (right_after, broken_after) = run(collective).values()
    assert right_after > right + 0.05
    assert broken_after < 0.03 < broken


def test_individuals_move_to_where_their_descriptions_hold(run):
    found, (points, upper) = run(missing_features), missing_features.moons()
    for name, side in (("p", 1), ("q", 0)):
        assert (points[upper == side] - found[name]).norm(dim=1).min() < 0.1
        assert (found[name] - torch.tensor(missing_features.START)).norm() > 0.3


def test_exactly_the_true_grandfathers_are_derived(run):
    assert run(family) == [("Marco", "Michelangelo"), ("Marco", "Francesco")]


def test_the_nesting_of_the_regions_ranks_first(run):
    (best, truth), (_, runner_up), *_ = run(deduction).items()
    assert best == "B(x) -> A(x)"
    assert truth > 0.99 > 0.9 > runner_up


def test_every_schedule_beats_no_rules(run):
    for scores in run(schedules).values():
        baseline = sum(scores.pop("No rules"))
        assert len(scores) == 3
        assert all(sum(values) > baseline for values in scores.values())


def test_smokers_are_inferred_to_have_cancer_and_friendship_to_be_mutual(run):
    cancer, mutual = run(smokers)
    assert [person for person, truth in cancer.items() if truth > 0.5] == ["j", "n"]
    assert mutual >= 9


def test_approximate_equality_fits_the_curve_and_ignores_outliers(run):
    errors = run(regression)
    assert errors["product"] < 0.1 < errors["log"] < 0.5


def test_rules_improve_link_prediction(run, either_data):
    results = run(kinship)
    assert results["With rules"][0] > results["Triples alone"][0] + 0.01


def test_a_script_without_its_data_says_what_to_set(tmp_path):
    command = [sys.executable, "examples/kinship.py", "--quick"]
    environment = os.environ | {"TOLLENS_DATA": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "Set TOLLENS_DATA to a folder that holds kinship/" in done.stderr
