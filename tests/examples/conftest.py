"""Small stand-ins in the formats of the third-party data sets, so that every example runs without them."""

import gzip

import numpy as np
import pytest
from scipy import ndimage
from sklearn.datasets import load_digits

ANIMALS = {
    "zebra": "hooves black white stripes longneck",
    "horse": "hooves black white longneck",
    "giraffe": "hooves orange longneck",
    "sheep": "hooves white",
    "tiger": "claws meatteeth black white orange stripes",
    "fox": "claws meatteeth orange",
    "wolf": "claws meatteeth black",
    "skunk": "claws black white stripes",
    "mouse": "white",
}
ANIMALS |= {
    f"{name}{n}": ANIMALS[name] for name in ("horse", "sheep", "fox", "wolf", "skunk") for n in range(6)
}


def write_mnist(folder):
    """scikit-learn's 8 x 8 digits, enlarged."""
    digits = load_digits()
    images = np.pad(ndimage.zoom(digits.images, (1, 2.5, 2.5), order=1), [(0, 0), (4, 4), (4, 4)]) * 255 / 16
    order = np.random.default_rng(0).permutation(len(images))
    for prefix, rows in (("train", np.tile(order[300:], 2)), ("t10k", order[:300])):
        for name, array in (("images-idx3", images[rows]), ("labels-idx1", digits.target[rows])):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            content = gzip.compress(header + array.astype(np.uint8).tobytes(), 1)
            (folder / f"{prefix}-{name}-ubyte.gz").write_bytes(content)


def write_awa(folder):
    named = sorted({part for parts in ANIMALS.values() for part in parts.split()})
    others = np.random.default_rng(0).random((len(ANIMALS), 85 - len(named))) < 0.35
    rows = [[part in parts.split() for part in named] for parts in ANIMALS.values()]
    np.savetxt(folder / "predicate-matrix-binary.txt", np.hstack([rows, others]), "%d")
    attributes = named + [f"other{number}" for number in range(others.shape[1])]
    for file, names in (("classes.txt", ANIMALS), ("predicates.txt", attributes)):
        (folder / file).write_text("".join(f"{number}\t{name}\n" for number, name in enumerate(names, 1)))


def write_kinship(folder):
    """People are in 13 clans. A term depends on the two clans, and term `t` is answered by `26 - t`."""
    rng = np.random.default_rng(0)
    table = np.triu(rng.integers(26, size=(13, 13)), 1)
    terms = (table - table.T) % 26
    pairs = rng.permutation([(x, y) for x in range(104) for y in range(104) if x != y])
    for name, part in zip(("train", "test", "dev"), np.split(pairs, [6000, 7000]), strict=True):
        lines = [f"term{terms[x % 13, y % 13]}(person{x},person{y}).\n" for x, y in part]
        (folder / f"{name}.nl").write_text("".join(lines))


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    root = tmp_path_factory.mktemp("stand_ins")
    for name, write in (("mnist", write_mnist), ("awa", write_awa), ("kinship", write_kinship)):
        (root / name).mkdir()
        write(root / name)
    return root


@pytest.fixture(params=["stand_ins", "data"])
def either_data(request, monkeypatch):
    """Runs a test on the stand-ins, and again on the real data where there is some."""
    monkeypatch.setenv("TOLLENS_DATA", str(request.getfixturevalue(request.param)))
