"""A model as a folder of JSON and safetensors, which appears whole or not at all."""

import json
import os
import zlib
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load, save

from tollens.core.errors import InputError
from tollens.core.files import StrPath, read_text, writing
from tollens.exact.arrays import Rules
from tollens.exact.storage import read_layer, write_layer
from tollens.tables.decoder import Decoder
from tollens.tables.features import Feature, width_of
from tollens.tables.model import Model
from tollens.tables.swapping import atomic_folder, steadily
from tollens.tables.targets import Target, Targets

FORMAT, VERSION = "tollens.model", 1
INDEX, WEIGHTS, REPORT = "model.json", "weights.safetensors", "report.html"
_LAYERS = {field.name: f"{field.name}.safetensors" for field in fields(Decoder)}
_OURS = {INDEX, WEIGHTS, REPORT, *_LAYERS.values()}
_FILE_MANAGERS = {".DS_Store", "Thumbs.db"}  # left by a look at the report


def model_files(folder: StrPath) -> list[Path]:
    """Every file that a model in this folder may have."""
    return [Path(folder, name) for name in _OURS]


def check_free(folder: StrPath, overwrite: bool) -> None:
    """Raise unless a model may be written there. Only a model's own files are ever replaced."""
    with writing(folder):
        path = Path(folder).resolve()
        steadily(path, lambda: _check_replaceable(path, folder, overwrite))
        nearest = next(each for each in path.parents if each.exists())
        if not nearest.is_dir():
            raise InputError(f"a model is a folder, and {nearest} is a file", source=folder)
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write in {nearest}", source=folder)


def _check_replaceable(path: Path, folder: StrPath, overwrite: bool) -> None:
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"a model is a folder, and {folder} is a file", source=folder)
    names = {each.name for each in path.iterdir()} - _FILE_MANAGERS
    if foreign := sorted(names - _OURS if _holds_a_model(path) else names):
        cause = f"it holds {foreign[0]!r}, which is no part of a model; choose another folder"
    elif names and not overwrite:
        cause = "it holds a model; choose another folder, or replace it with --overwrite"
    elif path.is_mount() or path.samefile("."):
        cause = "a model replaces its whole folder, and this one is in use; name a new folder inside it"
    elif not os.access(path, os.W_OK):
        cause = "cannot write in it"
    else:
        return
    raise InputError(cause, source=folder)


def _holds_a_model(folder: Path) -> bool:
    """Other programs also write a model.json."""
    with suppress(OSError), (folder / INDEX).open("rb") as index:
        return FORMAT.encode() in index.read(200)
    return False


def save_model(model: Model, folder: StrPath, *, overwrite: bool = False, report: str | None = None) -> None:
    """Write the folder beside its place, and then swap it into place."""
    check_free(folder, overwrite)
    with writing(folder), atomic_folder(Path(folder).resolve(), overwrite) as scratch:
        _write(model, scratch, report)
        check_free(folder, overwrite)  # another run may have been quicker
        for name in _FILE_MANAGERS:  # or the folder would not count as empty
            Path(folder, name).unlink(missing_ok=True)


def _write(model: Model, folder: Path, report: str | None) -> None:
    tensors = {
        f"{n}.{i}": tensor for n, weights in enumerate(model.networks) for i, tensor in enumerate(weights)
    }
    (folder / WEIGHTS).write_bytes(save(tensors))
    for role, name in _LAYERS.items():
        if (rules := getattr(model.decoder, role)) is not None:
            write_layer(folder / name, rules.knowledge, rules.wiring)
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
    """Read what `save_model` wrote. If a fit replaces the model meanwhile, read the new one."""
    return steadily(Path(folder), lambda: _load(Path(folder)))


def _load(folder: Path) -> Model:
    try:
        if not (folder / INDEX).is_file():
            raise InputError(f"this is not a model's folder: it has no {INDEX}", source=folder)
        return _read(json.loads(read_text(folder / INDEX)), folder)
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
        Decoder(
            **{role: Rules(*read_layer(folder / name)) for role, name in _LAYERS.items() if name in present}
        ),
        "\n".join(index["rules"]),
        tuple(index["ids"]),
    )
    widths = {weights[0].shape[1] for weights in model.networks}
    labels = model.decoder.layer.knowledge.outputs.labels
    if widths != {width_of(model.features)} or tuple(model.targets.labels) != labels:
        raise ValueError(f"the columns in {INDEX} do not fit the weights")
    return model
