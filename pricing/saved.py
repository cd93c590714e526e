"""A model's saved form: a zip of NumPy arrays and one JSON file. Nothing in it is run when it is loaded."""

import dataclasses
import io
import zipfile
import zlib
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import orjson

from features.errors import GoingrateError
from features.spec import Spec
from pricing.model import Model

FORMAT = 1
INDEX = "model.json"


def save(model: Model) -> bytes:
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
            if names := _field_names(type(part)):
                return {name: getattr(part, name) for name in names}
            return part.item()

        index = orjson.dumps({"format": FORMAT, "model": model}, plain, orjson.OPT_PASSTHROUGH_DATACLASS)
        write(INDEX, index)
    return buffer.getvalue()


def load(content: bytes) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            index = orjson.loads(archive.read(INDEX))
            if index["format"] > FORMAT:
                raise GoingrateError("This model was saved by a newer release of goingrate. Upgrade to use it.")
            model: Model = _rebuilt(Model, index["model"], archive)
            return model
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise GoingrateError(f"The saved model is damaged ({error}). Train again, or restore a backup.") from error


def _field_names(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))


def _rebuilt(kind: Any, part: Any, archive: zipfile.ZipFile) -> Any:
    if kind is Any:
        return part
    if kind is Spec:
        return Spec.from_dict(part, "The model's spec")
    if get_origin(kind) is dict:
        return {name: _rebuilt(get_args(kind)[1], value, archive) for name, value in part.items()}
    if not isinstance(part, dict):
        return part
    if ".npy" in part:
        return np.load(io.BytesIO(archive.read(part[".npy"])), allow_pickle=False)
    hints = get_type_hints(kind)
    return kind(**{name: _rebuilt(hints[name], part[name], archive) for name in _field_names(kind)})
