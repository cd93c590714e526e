"""`goingrate.toml`: the spec as a person reads and edits it."""

import tomllib
from pathlib import Path
from typing import Any

import tomlkit
import tomlkit.items

from features.columns import Column
from features.errors import BadInput
from features.kinds.lookup import Lookup
from features.names import Names
from features.spec import Spec
from ingest.conventions import gather_clues, settle
from ingest.files.reading import read_table
from ingest.files.source import Source, no_warning
from ingest.files.writing import replacing
from ingest.inference.roles import named
from ingest.inference.types import infer_column
from ingest.item_rows import parse_items
from ingest.same_market import require_own_database, require_recorded_columns
from store.database import Database
from store.specs import last_spec

COLUMNS = """\
# type: number, category, grade (with its levels, worst first), date, text, vector or ignore.
# within: the coarser category that it nests in. show: may appear in comparables.
# An ignored column is not stored. To bring one in, give it a type and a feature, and import the files again."""
INFERRED = (
    "# Checksums of the lines below. Those that you do not edit follow the history; delete this to keep them all."
)
FEATURES = "# What the model reads. `goingrate audit` tells which of them earn their place."


def read_spec(path: Path) -> Spec:
    try:
        spec = Spec.from_dict(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.name)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise BadInput(f"{path.name} is not valid TOML in UTF-8: {error}.") from error
    settings = spec.to_dict()
    for name, feature in spec.features.items():
        if isinstance(feature, Lookup):
            settings["features"][name]["rows"] = _side_table(path.parent / feature.file, feature, spec)
    return Spec.from_dict(settings, path.name)


def find_spec(path: Path, database: Database) -> Spec | None:
    return read_spec(path) if path.exists() else last_spec(database)


def current_spec(path: Path, database: Database) -> Spec:
    spec = find_spec(path, database)
    if spec is None:
        raise BadInput(f"There is no {path} and no sale is stored here yet. Start with: goingrate import FILE")
    require_own_database(spec, database)
    return spec


def spec_to_learn_by(path: Path, database: Database) -> Spec:
    spec = current_spec(path, database)
    require_recorded_columns(spec, database)
    return spec


def write_spec(spec: Spec, path: Path, heading: str = "") -> None:
    settings = spec.to_dict()
    columns, features = settings.pop("columns"), settings.pop("features")
    lines = [f"# {line}".rstrip() for line in heading.splitlines()]
    inferred = [INFERRED, _line("inferred", settings.pop("inferred")), ""] if spec.inferred else []
    lines += [tomlkit.dumps(settings), *inferred, "[columns]", COLUMNS, *map(_line, columns, columns.values())]
    lines += ["", "[features]", FEATURES, *map(_line, features, features.values())]
    _save(path, "\n".join(lines) + "\n")


def amend_spec(path: Path, before: Spec, after: Spec) -> None:
    """Write in what the sales have shown, leaving the user's comments and layout as they are."""
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    then, now = before.to_dict(), after.to_dict()
    for setting in ("currency", "sale_id"):
        if now.get(setting) != then.get(setting):
            document[setting] = now[setting]
    if now.get("inferred") != then.get("inferred"):
        document["inferred"] = _parsed_line("inferred", now["inferred"])
    for name in [name for name, line in now["columns"].items() if line != then["columns"].get(name)]:
        if isinstance(section := document["columns"].get(name), tomlkit.items.Table):  # it may hold comments
            for setting in section.keys() - now["columns"][name].keys():
                del section[setting]
            section.update(now["columns"][name])
        else:
            document["columns"][name] = _parsed_line(name, now["columns"][name])
    if now["features"] != then["features"]:
        features = document.setdefault("features", tomlkit.table())
        lines = {name: features[name] for name in then["features"]}  # with their comments; their order matters
        features.clear()
        for name, line in now["features"].items():
            is_same = line == then["features"].get(name)
            features[name] = lines[name] if is_same else _parsed_line(name, line)
    _save(path, tomlkit.dumps(document))


def _save(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def _line(name: str, settings: dict[str, Any]) -> str:
    pairs = (
        _line(key, value)
        if isinstance(value, dict)
        else f"{tomlkit.key(key).as_string()} = {tomlkit.item(_short(key, value)).as_string()}"
        for key, value in settings.items()
        if key != "rows"
    )
    return f"{tomlkit.key(name).as_string()} = {{ {', '.join(pairs)} }}"


def _parsed_line(name: str, settings: dict[str, Any]) -> Any:
    return tomlkit.parse(_line(name, settings) + "\n")[name]


def _short(setting: str, value: Any) -> Any:
    """A key of one column is written without brackets."""
    if setting in ("of", "fallback") and isinstance(value, list):
        return [_short("by", key) for key in value]
    return value[0] if setting in ("by", "on") and isinstance(value, list) and len(value) == 1 else value


def _side_table(path: Path, lookup: Lookup, spec: Spec) -> list[list[Any]]:
    wanted = (*lookup.on, lookup.value)
    table = read_table(Source(path), Names(wanted))
    table = table.without(table.faults)
    matched = {name: named(table, name, "a lookup in the spec") for name in wanted}
    value = infer_column("value", table[matched[lookup.value]], 0)
    columns = {name: spec.columns[name] for name in lookup.on}
    columns[lookup.value] = Column(type="number" if value.type == "number" else "category")
    rows = parse_items(table, settle(columns, gather_clues(table, columns, matched), no_warning), matched)
    if errors := rows.errors:
        raise BadInput(f"{table.name}, line {table.line(min(errors))}: {errors[min(errors)]}")
    by_row = zip(*(rows.items[name].tolist() for name in wanted), strict=True)
    return [[None if cell != cell else cell for cell in row] for row in by_row]
