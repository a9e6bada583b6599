import math

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from tollens import (
    Adaptive,
    Classes,
    Constraint,
    Constraints,
    Domain,
    InputError,
    Labels,
    PointwiseConstraint,
    Predicate,
    Ramp,
    Relation,
    Stage,
    Theory,
    infer,
    train,
)

X = torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
RIGHT = (X[:, 0] > 0).float()
Y = torch.stack([RIGHT, torch.full_like(RIGHT, -1)], dim=1)  # `left` is never labelled


def make(*rules, labels=Y, dropout=0.0):
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(dropout), nn.ReLU(), nn.Linear(16, 2)
    )
    return network, Theory(
        Domain("Points", X),
        Labels(["right", "left"], "Points", network),
        PointwiseConstraint(network, labels, X, name="labels"),
        Constraints(rules or ["forall x: left(x) xor right(x)"]),
    )


def accuracy(theory):
    return (theory.query("left(x)").round() == 1 - RIGHT).float().mean().item()


def test_by_default_the_data_come_first_and_stages_end_on_convergence():
    _, theory = make()
    history = train(theory, learning_rate=0.03)
    first, second = ([epoch for epoch in history if epoch.stage == stage] for stage in (1, 2))
    assert all(math.isnan(epoch.penalty) for epoch in first)
    assert second[-1].penalty < second[0].penalty / 10
    assert max(len(first), len(second)) < 1000
    assert accuracy(theory) > 0.97
    assert not theory.training


@pytest.mark.parametrize(
    "batches",
    [
        {"batch_size": 32},
        {"loader": DataLoader(TensorDataset(X, Y), 32, shuffle=True), "feeds": ("Points", "labels")},
        {"loader": DataLoader(TensorDataset(X), 32), "feeds": "Points"},
        {
            "loader": DataLoader(range(200), 32, shuffle=True),
            "feeds": lambda rows: {"rows": {"Points": rows}},
        },
        {"loader": [{"Points": x, "labels": (X, Y)} for x in X.split(32)]},
    ],
)
def test_batches_teach_the_unlabelled_predicate_and_a_seed_fixes_the_result(batches):
    states = []
    for _ in range(2):
        _, theory = make(dropout=0.1)
        torch.rand(len(states) + 1)
        before = torch.get_rng_state()
        train(theory, [Stage(2, constraints=0), Stage(8)], learning_rate=0.03, seed=3, **batches)
        assert torch.equal(torch.get_rng_state(), before)
        states.append(theory.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert accuracy(theory) > 0.93


def test_every_batch_has_labels_and_edges_however_few_there_are():
    seen = []
    network, labels = nn.Linear(2, 2), torch.full((200,), -1).index_fill(0, torch.tensor([3]), 1)
    theory = Theory(
        Domain("Points", X),
        Classes(["a", "b"], "Points", network),
        Relation("next", ("Points", "Points"), [(i, i + 1) for i in range(0, 200, 2)]),
        Predicate("pair", ("Points", "Points"), lambda x, y: seen.append(len(x)) or torch.ones(len(x))),
        PointwiseConstraint(network, labels, X),
        Constraint("forall x, y where next(x, y): pair(x, y) and a(x) -> a(y)"),
    )
    history = train(theory, Stage(1), batch_size=10, learning_rate=0)
    assert seen == [10] * 20
    assert history[0].supervised == pytest.approx(theory(constraints=0).item())
    assert history[0].penalty == pytest.approx(theory.penalty().item())


def test_a_frozen_module_keeps_its_weights_and_statistics():
    network, theory = make()
    before = {key: value.clone() for key, value in network.state_dict().items()}
    train(theory, Stage(3, freeze=[network[:2]]))
    changed = {key for key, value in network.state_dict().items() if not torch.equal(value, before[key])}
    assert changed == {"4.weight", "4.bias"}
    assert all(parameter.requires_grad for parameter in network.parameters())
    with pytest.raises(InputError, match="no parameter to train"):
        train(theory, Stage(1, freeze=[network]))


def test_a_ramp_rises_and_a_stage_may_change_the_logic():
    _, theory = make()
    history = train(theory, [Stage(4, constraints=Ramp(0, 2)), Stage(1, logic="log")], learning_rate=0)
    assert history["weight"] == [0.5, 1, 1.5, 2, 1]
    assert history[-1].penalty == pytest.approx(theory.train().penalty(logic="log").item())


def test_a_multiplier_grows_only_for_a_broken_rule():
    _, theory = make("[hard] forall x: left(x) xor right(x)", "[easy] forall x: left(x) or true")
    history = train(theory, Stage(100, constraints=Adaptive()), learning_rate=0.03)
    assert history.multipliers["easy"] == 0 < history.multipliers["hard"]
    assert accuracy(theory) > 0.95


def test_validation_stops_early_and_restores_the_best_state():
    _, theory = make(labels=torch.stack([RIGHT, RIGHT], dim=1))
    noisy = torch.where(torch.arange(200) % 4 == 0, 1 - RIGHT, RIGHT)[:, None].expand(-1, 2)
    history = train(theory, Stage(500, constraints=0, patience=5), learning_rate=0.03, validation=(X, noisy))
    assert len(history) < 100
    assert theory(constraints=0, labels=noisy).item() == pytest.approx(min(history["validation"]))


def test_hidden_parameters_are_named():
    hidden, seen = nn.Linear(2, 1), nn.Linear(2, 1)
    declared = [Domain("Points", X), Labels(["a"], "Points", lambda x: hidden(x) + seen(x)), Constraint("a")]
    with pytest.warns(UserWarning, match=r"2 tensors get gradients and are not trained.*modules=") as caught:
        train(Theory(declared, modules=[seen]), Stage(1))
    assert caught[0].filename == __file__


def test_the_history_prints_and_plots_itself(tmp_path):
    history = train(make()[1], [Stage(2, constraints=0), Stage(3)], validation=(X, Y))
    assert list(history.frame()["stage"]) == [1, 1, 2, 2, 2]
    assert len(repr(history).splitlines()) == 4
    figure = history.plot(tmp_path / "history.png")
    assert [axes.get_title(loc="left") or axes.get_title() for axes in figure.axes] == ["Loss", "Rules"]
    assert (tmp_path / "history.png").read_bytes().startswith(b"\x89PNG")


def test_stated_shares_keep_a_rule_from_its_trivial_solution():
    def share(**stated):
        torch.manual_seed(0)
        network = nn.Linear(2, 2)
        theory = Theory(
            Domain("Points", X),
            Labels(["right", "left"], "Points", network, **stated),
            PointwiseConstraint(network, Y, X),
            Constraint("forall x: left(x) -> not right(x)"),
        )
        train(theory, Stage(50), learning_rate=0.1, batch_size=50)
        return theory.query("forall x: left(x)").item()

    assert share() < 0.1
    assert share(shares={"left": 0.3}) == pytest.approx(0.3, abs=0.04)


def test_the_report_shows_constant_predicates_and_vacuous_rules():
    logits = torch.tensor([[-1.0, 2, 1], [-2, -1, 3]])
    theory = Theory(
        Domain("D", logits),
        Labels(["never", "some", "always"], "D", nn.Identity()),
        Constraint("never -> some", name="<b>idle"),
        Constraints("some -> always\nforall x where false: some(x)"),
    )
    report = theory.report()
    assert report.constant == {"never": False, "always": True}
    assert [rule.vacuous for rule in report] == [True, False, True]
    assert report["<b>idle"].truth == pytest.approx(1 - theory.costs()[0].item())
    assert "Constant, never true: never" in repr(report)
    assert "&lt;b&gt;idle" in report._repr_html_()


def test_collective_inference_corrects_the_least_sure_output_and_trains_nothing():
    logits = torch.tensor([[4.0, -0.5], [0.5, -4], [-3, 3]])
    network = nn.PReLU(init=1)
    theory = Theory(Domain("D"), Labels(["dog", "animal"], "D", network), Constraint("dog -> animal"))
    adjusted = infer(theory, "D", logits, constraints=10)
    assert [adjusted[name].round().tolist() for name in ("dog", "animal")] == [[1, 0, 0], [1, 0, 1]]
    assert network.weight.grad is None
    unmoved = infer(theory, "D", logits, constraints=0)
    torch.testing.assert_close(unmoved["dog"], logits[:, 0].sigmoid(), atol=0.01, rtol=0)


def collapsing(domains, labels, **declared):
    """The share of `a` after training with a rule that one class for all would satisfy."""
    torch.manual_seed(0)
    network = nn.Linear(2, 2)
    theory = Theory(
        domains,
        Classes(["a", "b"], "Points", network, shares=declared.pop("shares", None)),
        PointwiseConstraint(network, *labels, loss=declared.pop("loss", None), name="labels"),
        Constraint(f"forall x, y in {domains[-1].name}: a(x) -> a(y)", weight=3),
    )
    train(
        theory,
        [Stage(5, constraints=0), Stage(60, balance=declared.pop("balance", 3))],
        learning_rate=0.1,
        **declared,
    )
    return network(X).argmax(1).float().mean().item()


FEW = (torch.tensor([0, 1] * 20), torch.tensor([[-4.0, 0], [4.0, 0]] * 20))


@pytest.mark.parametrize(
    ("domains", "labels", "declared"),
    [
        ([Domain("Points", X)], FEW, {"loss": nn.CrossEntropyLoss()}),
        ([Domain("Points")], FEW, {"loader": X.split(100), "feeds": "Points"}),
        ([Domain("Points")], (None, "Points"), {"loader": [{"Points": X, "labels": FEW[::-1]}]}),
        ([Domain("Points", FEW[1]), Domain("Unlabelled", X, within="Points")], FEW, {}),
    ],
)
def test_the_guard_holds_however_the_data_and_labels_come(domains, labels, declared):
    assert abs(collapsing(domains, labels, balance=0, **declared) - 0.5) > 0.35
    assert abs(collapsing(domains, labels, **declared) - 0.5) < 0.3


def test_the_guard_does_not_drag_a_trained_model_to_the_shares_of_evenly_picked_labels():
    rare, network = (X[:, 0] > 1.2).long(), nn.Linear(2, 2)
    network.weight.data, network.bias.data = torch.tensor([[-5.0, 0], [5, 0]]), torch.tensor([6.0, -6])
    rows = torch.cat([(rare == side).nonzero()[:10, 0] for side in (0, 1)])
    theory = Theory(
        Domain("Points", X),
        Classes(["a", "b"], "Points", network),
        PointwiseConstraint(network, rare[rows], X[rows]),
        Constraint("a or b"),
    )
    assert train(theory, Stage(1))[0].imbalance == 0


def test_a_small_relation_is_whole_in_every_batch():
    network = nn.Linear(2, 2)
    theory = Theory(
        Domain("Points", X),
        Classes(["a", "b"], "Points", network),
        Relation("next", ("Points", "Points"), [(0, 1), (2, 3)]),
        PointwiseConstraint(network, RIGHT.long(), X),
        Constraint("forall x, y where next(x, y): a(x) -> a(y)"),
    )
    history = train(theory, Stage(1), batch_size=10, learning_rate=0)
    assert history[0].penalty == pytest.approx(theory.penalty().item())


def test_a_backbone_that_was_handed_over_frozen_rests():
    network, theory = make()
    network[1].requires_grad_(False)
    train(theory, Stage(2), optimiser=torch.optim.LBFGS, learning_rate=0.1)
    assert not network[1].running_mean.any()


def test_inference_moves_only_what_it_is_asked_to_and_refuses_what_no_rule_reads():
    theory = Theory(
        Domain("D", torch.tensor([[2.0, -1]])),
        Domain("Test", X, within="D"),
        Labels(["dog", "animal"], "D", nn.Identity()),
        Constraint("dog -> animal"),
    )
    with torch.inference_mode():
        adjusted = infer(theory, "D", constraints=20, only="animal")
    assert (adjusted["dog"].item(), adjusted["animal"].round().item()) == (
        torch.tensor(2.0).sigmoid().item(),
        1,
    )
    with pytest.raises(InputError, match="no rule applies these predicates to 'Test'"):
        infer(theory, "Test")


@pytest.mark.parametrize(
    "keywords", [{"stages": 5}, {"seed": None}, {"learning_rate": -1}, {"validation": 3}, {"batch_size": 0.5}]
)
def test_a_wrong_option_is_named(keywords):
    with pytest.raises(InputError, match=f"(?i){next(iter(keywords)).rstrip('s')}"):
        train(make()[1], **keywords)
