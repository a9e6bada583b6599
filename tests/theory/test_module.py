"""A Theory behaves as any torch module does."""

import copy
import io
import os
import socket

import pytest
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from tollens import (
    Classes,
    Constraints,
    Domain,
    Gaussian,
    Individual,
    PointwiseConstraint,
    Predicate,
    Relation,
    Theory,
    TruthTable,
)


def make(seed=0, logic="product"):
    data = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
    return Theory(
        Domain("D", data),
        Classes(["train", "other.class"], "D", network),
        Predicate("close", ("D", "D"), Gaussian()),
        TruthTable("likes", ("D", "D"), true=[(0, 1)]),
        Relation("edge", ("D", "D"), [(i, (i + 1) % 40) for i in range(40)]),
        Individual("centre", "D", torch.randn(3), learn=True),
        PointwiseConstraint(network, torch.arange(40) % 2, data),
        Constraints("""
            forall x: close(x, centre) -> train(x)
            forall x, y where edge(x, y): train(x) -> likes(x, y)
            [logic=exact] forall x: train(x) or exists y where edge(x, y): train(y)
            forall x: train(x) -> forall y: likes(x, y) or close(x, y)
        """),
        logic=logic,
    )


def test_the_state_dict_holds_what_is_learned_and_no_data():
    first, second = make(0), make(1)
    assert second() != first()
    file = io.BytesIO()
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert second() == first()
    assert list(first.state_dict()) == [name for name, _ in first.named_parameters()]
    assert "values.individual:centre" in first.state_dict()


def test_a_deep_copy_has_its_own_parameters():
    original = make()
    before = original()
    duplicate = copy.deepcopy(original)
    assert duplicate() == before
    duplicate().backward()
    torch.optim.SGD(duplicate.parameters(), lr=1).step()
    assert all(parameter.grad.any() for parameter in duplicate.parameters())
    assert all(parameter.grad is None for parameter in original.parameters())
    assert duplicate() != before == original()


def test_to_moves_the_data_too_also_inside_another_module():
    theory = make()
    single = theory()
    nn.Sequential(theory).to(torch.float64)
    assert theory().dtype == torch.float64
    torch.testing.assert_close(theory().float(), single)
    assert {parameter.device.type for parameter in theory.to("meta").parameters()} == {"meta"}


@pytest.mark.parametrize("logic", ["product", "log"])
def test_under_autocast_truth_values_keep_single_precision(logic):
    theory = make(logic=logic)
    transitive = "forall x, y, z: likes(x, y) and likes(y, z) -> likes(x, z)"
    with torch.autocast("cpu", torch.bfloat16):
        objective, contracted = theory(), theory.query(transitive)
    objective.backward()
    assert objective.dtype == torch.float32
    assert objective.item() == pytest.approx(theory().item(), rel=0.01)
    assert contracted == theory.query(transitive)


def steps(model, rows):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(3):
        optimiser.zero_grad()
        model(regularisation=0.01, rows={"D": rows, "edge": rows}).backward()
        optimiser.step()


def rank(number, meeting, path):
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # the loopback interface
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=number, world_size=2)
    theory = make(seed=number)
    steps(DistributedDataParallel(theory), torch.arange(40)[number::2])
    torch.save(theory.state_dict(), f"{path}{number}")
    torch.distributed.destroy_process_group()


def test_two_ranks_train_as_one_process(tmp_path):
    torch.multiprocessing.spawn(rank, (tmp_path / "meeting", tmp_path / "state"), nprocs=2)
    theory = make(seed=0)
    steps(theory, torch.arange(40))
    for number in range(2):
        torch.testing.assert_close(
            torch.load(tmp_path / f"state{number}", weights_only=True), theory.state_dict()
        )
