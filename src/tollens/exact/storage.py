"""A layer as one safetensors file: the circuit as arrays, and the rules as JSON in its header."""

import json

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tollens.core.errors import InputError
from tollens.core.files import StrPath, atomic_path
from tollens.exact.knowledge import Knowledge, knowledge_of, restored
from tollens.exact.wiring import Wiring

FORMAT, VERSION = "tollens.RuleLayer", 1


def write_layer(path: StrPath, knowledge: Knowledge, wiring: Wiring | None) -> None:
    """Write the file atomically."""
    details, arrays = knowledge.stored()
    if wiring is not None:
        arrays = arrays | {"starts": wiring.starts, "items": wiring.items}
    header = {
        "version": VERSION,
        "form": knowledge.form,
        "rules": details,
        "variables": knowledge.variables,
        "labels": knowledge.outputs.labels,
        "groups": knowledge.outputs.groups,
        "inputs": knowledge.inputs,
    }
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(contiguous, {FORMAT: json.dumps(header)}))


def read_layer(path: StrPath) -> tuple[Knowledge, Wiring | None]:
    """What `write_layer` was given."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[FORMAT])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["version"] != VERSION:
            raise InputError(
                f"it has format version {header['version']}; this Tollens reads version {VERSION}"
            )
        rules = restored(header["form"], header["rules"], arrays, header["variables"])
        knowledge = knowledge_of(rules, header["labels"], header["groups"], header["inputs"])
        if "starts" not in arrays:
            return knowledge, None
        wiring = Wiring(
            knowledge.variables, *(arrays[name].astype(np.uint32) for name in ("starts", "items"))
        )
        if knowledge.variables != header["variables"] or not wiring.is_sound():
            raise InputError("its circuit is damaged")
    except InputError as error:
        raise InputError(str(error), source=path) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", source=path) from None
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError("this is not a saved RuleLayer, or it is damaged", source=path) from None
    return knowledge, wiring
