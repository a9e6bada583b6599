"""Each fast path beside a plain way to the same result, and the guarantee on random rules."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from tollens import InputError, RuleLayer
from tollens.core.table.cells import Cells
from tollens.core.table.columns import Columns
from tollens.exact import ContradictionError
from tollens.exact.arrays import Rules
from tollens.exact.truth import Evaluator, row_rules
from tollens.tables.decoder import Decoder
from tollens.tables.features import encode, infer_feature
from tollens.tables.layers import layer_of
from tollens.tables.model import Model, mean_logits
from tollens.tables.network import Learner, Shape, initial_weights, seeded
from tollens.tables.objective import Objective
from tollens.tables.scoring import average_precision
from tollens.tables.targets import Target, Targets

TARGETS = Targets(
    [
        Target("p", True, ("No", "Yes")),
        Target("q", True, (0, 1)),
        Target("level", False, ("1", "2", "10")),
        Target("kind", False, ("-ve", "King's", "NA", "Île")),
    ]
)
INPUTS = {
    "n": ["1", "1.0", "01", "2.00", "10", "7", "", "NA"],
    "word": ["-ve", "king’s", "ÎLE", "x", "NA", ""],
    "flag": ["TRUE", "no", "1", ""],
}
ATOMS = """\
p; q; flag; p = "Yes"; q = flag; q = n; level = 2; level = "10"; level = n; level != n; level > n
level + q <= n; 2 / (n - 1) > level; kind = word; kind != word; kind in ("île", "-ve"); kind = "NA"
word is missing; word = "NA"\
"""
FORMULAS = st.recursive(
    st.sampled_from(ATOMS.replace("\n", "; ").split("; ")),
    lambda part: (
        st.builds("not ({})".format, part)
        | st.builds("({}) {} ({})".format, part, st.sampled_from(["and", "or", "xor", "->", "<->"]), part)
        | st.builds("{} 1 ({}, {})".format, st.sampled_from(["exactly", "atmost"]), part, part)
    ),
    max_leaves=4,
)
RULES = "n > 5 -> p\np -> not q\nlevel = n or flag -> q\nkind = word -> level > 1"


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.choice(cells, rows) for name, cells in INPUTS.items()})


@settings(max_examples=120)
@given(st.lists(FORMULAS, min_size=1, max_size=3), st.integers(0, 99))
def test_no_prediction_breaks_a_rule_as_check_reads_it(lines, seed):
    rules, frame = row_rules(lines), inputs(40, seed).assign(x=np.random.default_rng(seed).normal(size=40))
    try:
        layer = layer_of(rules, TARGETS)
    except ContradictionError:
        return
    layer = layer if seed % 10 else Rules(layer.knowledge, None)
    network = [np.random.default_rng(seed).normal(size=size).astype("f") for size in ((9, 1), 9)]
    decoder = Decoder(layer, None if layer.wiring else layer_of([], TARGETS))
    model = Model((infer_feature(Cells("x", frame["x"]), False),), TARGETS, (network,), decoder, "")
    found = pd.DataFrame(model.table(Columns(frame)).to_pydict(), dtype=object)
    verdicts = Evaluator(Columns(frame.join(found)), len(frame)).verdicts(rules)
    assert verdicts.valid[found["p"].notna()].all()
    assert (found["p"].isna() == found["status"].str.startswith("no valid")).all()


@pytest.mark.parametrize("scale", [1, 300])
def test_arrays_agree_with_the_layer(scale):
    layer, frame = RuleLayer(RULES, TARGETS.labels, groups=TARGETS.groups), inputs(200)
    feasible = layer.feasible(np.full((200, 9), np.nan), frame)
    known, logits = layer.evidence(frame, 200), np.random.default_rng(0).normal(0, scale, (200, 9))
    assert 100 < feasible.sum() < 200
    rules = Rules(layer.knowledge, layer.wiring)
    for ours, plain in ((rules.best, layer.predict), (rules.marginals, layer.marginals)):
        valid, found = ours(logits, known.known)
        assert (valid == feasible).all()
        np.testing.assert_allclose(
            found[valid], plain(torch.tensor(logits[valid]), known.rows(valid)), atol=1e-6
        )


def test_slopes_are_those_of_the_likelihood():
    layer, frame = RuleLayer("n > 5 -> p\nq -> level = 2", TARGETS.labels, groups=TARGETS.groups), inputs(50)
    logits = torch.randn(50, 9, generator=torch.Generator().manual_seed(0), requires_grad=True)
    y = layer.sample(logits, given=frame, seed=0).numpy()
    y[::3, 1], y[::4, 2:5] = np.nan, np.nan
    objective = Objective(y, y, Columns(frame), TARGETS, Rules(layer.knowledge, layer.wiring), [])
    rows, teacher = np.arange(50), logits.detach().flip(0)
    guess = layer.predict(teacher, frame)
    trust = layer.nll(teacher, guess, frame).neg().exp()
    for loss, slopes in (
        (layer.nll(logits, y, frame), objective.supervised(logits.detach().numpy(), rows)),
        (
            trust * layer.nll(logits, guess, frame),
            objective.self_taught(logits.detach().numpy(), teacher.numpy(), rows),
        ),
    ):
        np.testing.assert_allclose(slopes, torch.autograd.grad(loss.mean(), logits)[0], atol=1e-6)


def test_training_steps_are_torchs():
    shape, rng = Shape("", (24, 17), 0.2, 0.4), np.random.default_rng(0)
    start = initial_weights(shape, 5, np.zeros(3), seeded(0))
    learner, draws = Learner(start, shape, seeded(1)), torch.Generator().manual_seed(1)
    weights = [torch.tensor(array, requires_grad=True) for array in start]
    groups = [{"params": weights[::2], "weight_decay": 0.2}, {"params": weights[1::2], "weight_decay": 0}]
    optimiser, average = torch.optim.AdamW(groups, 2e-3), [weight.detach().clone() for weight in weights]

    def forward(values, weights, rates):
        for layer, rate in enumerate(rates):
            values = values.relu() if layer else values
            values = values * torch.rand(values.shape, generator=draws).ge(rate) / (1 - rate)
            values = values @ weights[2 * layer].T + weights[2 * layer + 1]
        return values

    for step in range(1, 12):
        x, slopes = rng.normal(size=(33, 5)).astype("f"), rng.normal(size=(33, 3)).astype("f")
        learner.step(learner.forward(x.copy()), slopes)
        optimiser.zero_grad()
        forward(torch.tensor(x), weights, (0.2, 0.4, 0.4)).backward(torch.tensor(slopes))
        optimiser.step()
        average = [
            mean.lerp(new.detach(), 9 / (step + 9)) for mean, new in zip(average, weights, strict=True)
        ]
    for ours, theirs in zip(learner.average, average, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    x = rng.normal(size=(1100, 5)).astype("f")
    np.testing.assert_allclose(
        mean_logits([learner.average] * 2, x), forward(torch.tensor(x), average, (0, 0, 0)), atol=1e-5
    )


def test_average_precision_with_ties():
    truth, chance = np.random.default_rng(0).integers((2, 9), size=(300, 2)).T
    assert average_precision(truth, chance) == pytest.approx(average_precision_score(truth, chance))


SPELLINGS = [
    ["0", "1", "7"],
    ["1", "-2.50", "1e3", "+.5", " 4 ", "NA", "nan", None, "", "9007199254740993"],
    ["2024-01-05", "2024-01-05 10:30", "2024-01-05T10:30:01.5", " N/A", None],
    ["1", "inf", "yes", "2024-01-05", "2024-02-30", "2024-01-05T10:00Z", "0x1", "é", "?", ":", None],
]


@given(
    st.sampled_from(SPELLINGS).flatmap(
        lambda cells: st.lists(st.sampled_from(cells), min_size=1, max_size=50)
    )
)
def test_arrow_reads_cells_as_python_does(cells):
    for kind in (pa.string(), pa.large_string()):
        quick, plain = Cells("c", pa.array(["x", *cells], kind)[1:]), Cells("c", np.array(cells, object))
        for name in ("missing", "numbers", "words", "dates", "keys"):
            np.testing.assert_array_equal(getattr(quick, name), getattr(plain, name), name)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1.5, None, 0], dtype="float32"),
        pd.Series([3, None, 0], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series(["a", None, "1"], dtype="category"),
        pd.Series(pd.to_datetime(["2024-01-05 10:00", None, "1960-01-01 00:00"])),
        pd.Series(pd.to_datetime(["2024-01-05 10:00", None, "1960-01-01 00:00"])).dt.tz_localize("Etc/GMT+2"),
        pd.Series(pd.to_datetime(["2024-01-05", None, "1960-01-01"]).date),
    ],
    ids=lambda column: str(column.dtype),
)
def test_typed_columns_read_as_their_text(column):
    text = Cells("c", [None if pd.isna(cell) else str(cell) for cell in column])
    for cells in (Cells("c", column), Cells("c", pa.array(column))):
        for name in ("missing", "numbers", "dates"):
            np.testing.assert_array_equal(getattr(cells, name), getattr(text, name), name)


def test_a_column_of_lists_is_named():
    for column in (pa.array([[1], [2]]), pd.Series([[1], [2]])):
        with pytest.raises(InputError, match="'c' holds lists"):
            Cells("c", column).magnitudes()


def test_a_block_of_numbers_is_encoded_as_its_columns():
    numbers = np.random.default_rng(0).normal(size=(60, 12))
    frame = (
        pd.DataFrame(np.where(numbers > 1.5, np.nan, numbers)).add_prefix("x").assign(x3=numbers[:, 3] > 0)
    )
    features = tuple(infer_feature(cells, False) for cells in Columns(frame).values())
    expected = encode(features, Columns(frame.astype(object)))
    np.testing.assert_array_equal(encode(features, Columns(frame.iloc[:, ::-1])), expected)
