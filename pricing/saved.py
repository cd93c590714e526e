"""A model's saved form: a zip of NumPy arrays and one JSON file. Nothing in it is run when it is loaded.

The JSON mirrors the fields of `ModelVersion`, so renaming one changes the format: raise FORMAT, and add a step to
`pricing.upgrades`.
"""

import dataclasses
import io
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import orjson

from features.errors import GoingrateError
from features.items import Array
from features.spec import Spec
from pricing.upgrades import UPGRADES
from pricing.version import Card, ModelVersion

FORMAT = 2
INDEX = "model.json"


def save(model: ModelVersion) -> bytes:
    """The same model gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def write(name: str, content: bytes) -> str:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
            return name

        def plain(part: Any) -> Any:
            if isinstance(part, np.ndarray):
                np.save(content := io.BytesIO(), part, allow_pickle=False)
                return {".npy": write(f"{len(archive.filelist)}.npy", content.getvalue())}
            if isinstance(part, Spec):
                return part.to_dict()
            if isinstance(part, np.generic):
                return part.item()
            return {name: getattr(part, name) for name in _field_types(part.__class__)}

        write(INDEX, orjson.dumps({"format": FORMAT, "model": model}, plain, orjson.OPT_PASSTHROUGH_DATACLASS))
    return buffer.getvalue()


def load(content: bytes) -> ModelVersion:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:

            def read(part: Any) -> Array:
                if isinstance(part, np.ndarray):  # an upgrade has put it in its reference's place
                    return part
                return np.asarray(np.load(io.BytesIO(archive.read(part[".npy"])), allow_pickle=False))

            index = orjson.loads(archive.read(INDEX))
            if index["format"] > FORMAT:
                raise GoingrateError("This model was saved by a newer release of goingrate. Upgrade to use it.")
            fields = index["model"]
            for older in range(index["format"], FORMAT):
                fields = UPGRADES[older](fields, read)
            model: ModelVersion = _rebuilt(ModelVersion, fields, read)
            return model
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise GoingrateError(f"The saved model is damaged ({error}). Train again, or restore a backup.") from error


def load_card(text: str) -> Card:
    card: Card = _rebuilt(Card, orjson.loads(text), np.asarray)
    return card


@cache
def _field_types(kind: type) -> dict[str, Any]:
    """Of a dataclass or a named tuple; empty for any other type."""
    return get_type_hints(kind) if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields") else {}


def _rebuilt(kind: Any, part: Any, read: Callable[[Any], Array]) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind == Array:
        return read(part)
    if kind is Spec:
        return Spec.from_dict(part, "The model's spec")
    if origin is dict:
        return {name: _rebuilt(arguments[1], value, read) for name, value in part.items()}
    if origin in (list, tuple):
        return origin(_rebuilt(arguments[0], value, read) for value in part)
    if origin is UnionType:  # with None
        return part if part is None else _rebuilt(arguments[0], part, read)
    if fields := _field_types(kind):
        return kind(**{name: _rebuilt(field, part[name], read) for name, field in fields.items()})
    return part
