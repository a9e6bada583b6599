"""The semantic loss, forward and backward, against KLay on PySDD's circuit.

    python -m benchmarks.semantic_loss [--budget SECONDS] [--device cuda]

Both get the same logits, one thread and single precision in and out. PySDD minimises its circuit as it builds
it, and grid paths use the authors' own SDD. KLay runs in its log semiring and in its real one (in double
precision, since single underflows), and the faster counts. Neither side's compilation is timed.
"""

import argparse
import tempfile
from functools import partial

import klay
import numpy as np
import torch
from pysdd.sdd import SddManager, Vtree
from torch.nn.functional import logsigmoid

from benchmarks.harness import awaited, data_folder, duration, median_seconds, print_table
from examples.grid_paths import simple_paths
from tollens.boolean import Cnf
from tollens.exact import RuleLayer


def klay_of_clauses(formula):
    manager = SddManager.from_vtree(Vtree(var_count=formula.variables, vtree_type="balanced"))
    manager.auto_gc_and_minimize_on()
    with tempfile.NamedTemporaryFile(suffix=".cnf") as file:
        formula.write(file.name)
        root = manager.read_cnf_file(file.name.encode())
    root.ref()
    manager.minimize_limited()
    circuit = klay.Circuit()
    circuit.set_root(circuit.add_sdd(root))
    return circuit


def problems():
    """For each: its name, our layer, and KLay's circuit."""
    data = data_folder()
    road = Cnf.read(data / "road_r/requirements_dimacs.txt")
    yield "ROAD-R, 41 labels", RuleLayer(road), klay_of_clauses(road)

    circuit = klay.Circuit()
    circuit.set_root(circuit.add_sdd_from_file(str(data / "grid_paths/4-grid-all-pairs-sd.sdd")))
    yield "Grid paths, 40 labels", RuleLayer(list(simple_paths())), circuit

    folder = data / "tables/cellcycle_FUN"
    header = np.loadtxt(folder / "train.csv.gz", str, delimiter=",", max_rows=1).tolist()
    labels = [name for name in header if name.startswith("y_")]
    tree = Cnf.from_rules(folder / "labels.rules", labels)
    yield "Hierarchy, 499 labels", RuleLayer(folder / "labels.rules", labels), klay_of_clauses(tree)


def klay_losses(circuit, device="cpu"):
    in_logs, in_reals = (
        circuit.to_torch_module(semiring, compile=False).to(device) for semiring in ("log", "real")
    )

    def log_loss(logits):
        return -in_logs(logsigmoid(logits), logsigmoid(-logits))[:, 0]

    def real_loss(logits):
        wide = logits.double()
        return -in_reals(wide.sigmoid(), (-wide).sigmoid())[:, 0].log().float()

    return log_loss, real_loss


def step(loss, logits):
    value = loss(logits)
    return value.detach(), torch.autograd.grad(value.sum(), logits)[0]


def rows(budget, device, batches):
    for name, layer, circuit in problems():
        losses = layer.loss, *klay_losses(circuit, device)
        for batch in batches:
            logits = torch.randn(batch, len(layer.labels), requires_grad=True, device=device)
            for peer in losses[1:]:
                torch.testing.assert_close(step(layer.loss, logits), step(peer, logits), atol=1e-3, rtol=1e-4)
            steps = (awaited(partial(step, loss, logits), device) for loss in losses)
            ours, *theirs = median_seconds(*steps, budget=budget)
            yield name, batch, duration(ours), *map(duration, theirs), f"{min(theirs) / ours:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=0.5, help="seconds for each figure")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32, 256, 1024])
    torch.set_num_threads(1)
    torch.manual_seed(0)
    header = ["Rules", "Batch", "Tollens", "KLay, log", "KLay, real", "Speed-up"]
    print_table(header, rows(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
