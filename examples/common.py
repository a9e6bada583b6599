"""What the examples share: their options, the data folder, a small network and a picture file."""

import argparse
import gzip
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn


def options(description, **defaults):
    """`--quick`, `--plot` and an option for each of `defaults`, as keywords for an example's `main`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="a small run, with weaker results")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the result")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help="default: %(default)s")
    return vars(parser.parse_args())


def data_folder(name):
    """The folder of one third-party data set."""
    folder = Path(os.environ.get("TOLLENS_DATA", ""), name)
    if not folder.is_dir():
        sys.exit(f"Set TOLLENS_DATA to a folder that holds {name}/: see docs/data.md.")
    return folder


def read_idx(path):
    """A gzipped idx file of bytes, as a tensor."""
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return torch.tensor(np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape))


def mnist(part):
    """The "train" or "test" images, of shape `(n, 1, 28, 28)` and in [0, 1], and their digits."""
    folder, prefix = data_folder("mnist"), {"train": "train", "test": "t10k"}[part]
    images = read_idx(folder / f"{prefix}-images-idx3-ubyte.gz")
    return images[:, None] / 255, read_idx(folder / f"{prefix}-labels-idx1-ubyte.gz").long()


def mlp(*sizes, activation=nn.ReLU, last=None):
    """Linear layers of these sizes, with `activation` between them and the module `last` after them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())][:-1]
    return nn.Sequential(*layers, *([] if last is None else [last]))


def panels(rows, columns, size, **keywords):
    """A Matplotlib figure of `size` inches, and its axes. It needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, dpi=90, layout="constrained")
    return figure, figure.subplots(rows, columns, **keywords)


def shade(axes, truth, xs, ys, title):
    """Colour a part of the plane by `truth(points)`: blue where it holds, and red where it does not."""
    x, y = torch.meshgrid(torch.linspace(*xs, 150), torch.linspace(*ys, 150), indexing="xy")
    values = truth(torch.stack([x.flatten(), y.flatten()], 1)).detach().view_as(x)
    axes.contourf(
        x.numpy(), y.numpy(), values.numpy(), np.linspace(0, 1, 7), cmap="RdBu", vmin=-0.9, vmax=1.9
    )
    axes.set(title=title, aspect="equal", xticks=[], yticks=[])
