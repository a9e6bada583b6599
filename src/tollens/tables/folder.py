"""A model as a folder of JSON and safetensors, which appears whole or not at all."""

import json
import os
import shutil
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save

from tollens.core.errors import InputError
from tollens.core.files import StrPath, read_text
from tollens.exact import RuleLayer
from tollens.tables.decoder import Decoder
from tollens.tables.features import Feature, width_of
from tollens.tables.model import Model
from tollens.tables.targets import Target, Targets

FORMAT, VERSION = "tollens.model", 1
INDEX, WEIGHTS, REPORT = "model.json", "weights.safetensors", "report.html"
_LAYERS = {field.name: f"{field.name}.safetensors" for field in fields(Decoder)}
_OURS = {INDEX, WEIGHTS, REPORT, *_LAYERS.values()}


def model_files(folder: StrPath) -> list[Path]:
    """Every file that a model in this folder may have."""
    return [Path(folder, name) for name in _OURS]


def check_free(folder: StrPath, overwrite: bool) -> None:
    """Raise unless a model may be written there. Only a model's own files are ever replaced."""
    path = Path(folder)
    nearest = next(each for each in (path, *path.resolve().parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"a model is a folder, and {nearest} is a file", source=folder)
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write in {nearest}", source=folder)
    names = {each.name for each in path.iterdir()} if path.exists() else set()
    if foreign := sorted(names - _OURS if INDEX in names else names):
        raise InputError(
            f"it holds {foreign[0]!r}, which is no part of a model; choose another folder", source=folder
        )
    if names and not overwrite:
        raise InputError(
            "it holds a model; choose another folder, or replace it with --overwrite", source=folder
        )


def save_model(model: Model, folder: StrPath, *, overwrite: bool = False, report: str | None = None) -> None:
    """Write the folder beside its place, and then rename it into place."""
    target = Path(folder).resolve()
    scratch, old = (
        target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.{end}") for end in ("new", "old")
    )
    try:
        check_free(folder, overwrite)
        scratch.mkdir(parents=True)
        _write(model, scratch, report)
        if overwrite and target.exists():
            target.rename(old)
        try:
            scratch.rename(target)  # fails if another run has put a model there
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", source=folder) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write(model: Model, folder: Path, report: str | None) -> None:
    tensors = {
        f"{n}.{i}": tensor for n, weights in enumerate(model.networks) for i, tensor in enumerate(weights)
    }
    (folder / WEIGHTS).write_bytes(save(tensors))
    for role, name in _LAYERS.items():
        if (layer := getattr(model.decoder, role)) is not None:
            layer.save(folder / name)
    index = {
        "format": FORMAT,
        "version": VERSION,
        "checksums": {path.name: zlib.crc32(path.read_bytes()) for path in sorted(folder.iterdir())},
        "networks": [len(weights) for weights in model.networks],
        "rules": model.rules.splitlines(),
        "ids": model.ids,
        "targets": [asdict(target) for target in model.targets.each],
        "features": [asdict(feature) for feature in model.features],
    }
    (folder / INDEX).write_text(json.dumps(index, indent=1, ensure_ascii=False), encoding="utf-8")
    if report is not None:
        (folder / REPORT).write_text(report, encoding="utf-8")


def load_model(folder: StrPath) -> Model:
    """Read what `save_model` wrote."""
    path = Path(folder)
    if not (path / INDEX).is_file():
        raise InputError(f"this is not a model's folder: it has no {INDEX}", source=folder)
    try:
        return _read(json.loads(read_text(path / INDEX)), path)
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
        raise InputError(f"the model is damaged ({type(error).__name__}: {error})", source=folder) from None


def _read(index: dict[str, Any], folder: Path) -> Model:
    if (index["format"], index["version"]) != (FORMAT, VERSION):
        found = f"{index['format']} version {index['version']}"
        raise InputError(
            f"its format is {found}; this Tollens reads {FORMAT} version {VERSION}", source=folder
        )
    present = _OURS.intersection(index["checksums"])
    for name in present:
        if zlib.crc32((folder / name).read_bytes()) != index["checksums"][name]:
            raise InputError(f"{name} is damaged, or belongs to another model", source=folder)
    tensors = load((folder / WEIGHTS).read_bytes())
    model = Model(
        tuple(Feature(**each | {"categories": tuple(each["categories"])}) for each in index["features"]),
        Targets([Target(**each | {"values": tuple(each["values"])}) for each in index["targets"]]),
        tuple([tensors[f"{n}.{i}"] for i in range(size)] for n, size in enumerate(index["networks"])),
        Decoder(**{role: RuleLayer.load(folder / name) for role, name in _LAYERS.items() if name in present}),
        "\n".join(index["rules"]),
        tuple(index["ids"]),
    )
    widths = {weights[0].shape[1] for weights in model.networks}
    if widths != {width_of(model.features)} or tuple(model.targets.labels) != model.decoder.layer.labels:
        raise ValueError(f"the columns in {INDEX} do not fit the weights")
    return model
