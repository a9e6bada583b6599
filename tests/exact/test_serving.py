"""Saving, loading, copying and distributed training."""

import copy
import os
import sys
from datetime import timedelta

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from torch import distributed, nn

from tollens.boolean import Cnf
from tollens.core.errors import InputError
from tollens.exact import RuleLayer
from tollens.exact.knowledge import Knowledge

LAYER = RuleLayer("a -> b")
GROUPS = {"g": ["c", "d"]}
LAYERS = {
    "text": lambda: RuleLayer('[one] u > 0 -> a xor b\na -> g = "c"', list("abcd"), groups=GROUPS),
    "tangled": lambda: RuleLayer("u -> a xor b\na -> c or d", list("abcd"), max_items=0),
    "clauses": lambda: RuleLayer(Cnf.from_rules("u -> exactly 2 (a, b, c, d)"), list("abcd"), groups=GROUPS),
    "allowed": lambda: RuleLayer([[1, 0, 1, 0, 1], [0, 1, 0, 1, 1], [0, 0, 0, 1, 0]], inputs=["u"]),
}


@pytest.mark.parametrize("form", LAYERS)
def test_a_loaded_layer_compiles_nothing_and_agrees(tmp_path, monkeypatch, form):
    layer, logits, given = LAYERS[form](), torch.randn(20, 4), {"u": torch.arange(20) % 2}
    layer.save(tmp_path / "layer")
    monkeypatch.delattr(Knowledge, "compiled")
    for other in (RuleLayer.load(tmp_path / "layer"), copy.deepcopy(layer)):
        assert torch.equal(other.predict(logits, given), layer.predict(logits, given))
        assert list(other.check(logits > 0, given)) == list(layer.check(logits > 0, given))
        assert other.check(other.predict(logits, given), given).valid.all()


def test_a_damaged_file_is_refused(tmp_path):
    LAYERS["text"]().save(path := tmp_path / "layer")
    with safe_open(path, "numpy") as file:
        header, arrays = file.metadata(), {name: file.get_tensor(name) for name in ("starts", "items")}
    save_file(arrays | {"items": arrays["items"] + np.uint32(1000)}, path, header)
    with pytest.raises(InputError, match="circuit is damaged"):
        RuleLayer.load(path)
    path.write_text("a -> b")
    with pytest.raises(InputError, match="not a saved RuleLayer"):
        RuleLayer.load(path)


def train_step(model, x):
    """Both ways through the layer: its marginals as a module's output, and its loss."""
    (model(x).mean() + LAYER.loss(model(x)).mean()).backward()


def rank_step(rank, folder, model, x):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    distributed.init_process_group("gloo", f"file://{folder}/store", timedelta(seconds=60), 2, rank)
    train_step(nn.parallel.DistributedDataParallel(model), x[rank::2])
    save_file({"grad": model[0].weight.grad.numpy()}, folder / str(rank))
    distributed.destroy_process_group()


def test_two_ranks_equal_one_process(tmp_path):
    model, x = nn.Sequential(nn.Linear(3, 2), LAYER), torch.randn(8, 3)
    torch.multiprocessing.start_processes(rank_step, (tmp_path, model, x), 2, start_method="fork")
    train_step(model, x)
    for rank in "01":
        np.testing.assert_allclose(load_file(tmp_path / rank)["grad"], model[0].weight.grad, atol=1e-6)
