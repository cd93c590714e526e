"""Edits of a spec: without a feature, without a column, with more features, with another encoding."""

import tomllib
from collections.abc import Collection, Iterable
from typing import Any, get_args

from features.errors import BadInput
from features.feature import Feature
from features.kinds.category import Category
from features.kinds.estimate import Estimate
from features.kinds.group import Group
from features.kinds.lookup import Lookup
from features.names import Names, did_you_mean, free_name
from features.spec import Spec

ENCODINGS: tuple[str, ...] = get_args(Category.model_fields["encoding"].annotation)


def known_as(name: str, names: Collection[str], what: str) -> str:
    """The spec's own spelling of a name that the user typed."""
    if (found := Names(names).find(name)) is None:
        raise BadInput(f'The spec has no {what} "{name}".{did_you_mean(name, names)}')
    return found


def changed(feature: Feature, **settings: Any) -> Feature:
    return type(feature).model_validate(feature.model_dump() | settings)  # a copy would keep what it has cached


def without_features(spec: Spec, names: Iterable[str]) -> Spec:
    """Features that read a removed one go with it."""
    gone = set(names)
    for name, feature in spec.features.items():
        if any(source in gone and source not in spec.columns for source in feature.sources):
            gone.add(name)
    return spec.with_features({name: feature for name, feature in spec.features.items() if name not in gone})


def without_columns(spec: Spec, columns: Iterable[str]) -> Spec:
    """No feature reads these columns any more. They keep their types, so they are still stored and accepted."""
    gone = set(columns)
    rest = {name: _not_reading(feature, gone) for name, feature in spec.features.items()}
    spec = spec.with_features({name: feature or spec.features[name] for name, feature in rest.items()})
    return without_features(spec, [name for name, feature in rest.items() if feature is None])


def _not_reading(feature: Feature, gone: set[str]) -> Feature | None:
    if gone.isdisjoint(feature.sources):
        return feature
    if isinstance(feature, Estimate):
        terms = [term for term in feature.of if gone.isdisjoint(term)]
        return changed(feature, of=terms) if terms else None
    if isinstance(feature, Group) and (by := tuple(column for column in feature.by if column not in gone)):
        coarser = (tuple(column for column in key if column not in gone) for key in feature.fallback)
        return changed(feature, by=by, fallback=[key for key in dict.fromkeys(coarser) if key and key != by])
    return None


def with_encoding(spec: Spec, column: str, encoding: str) -> Spec:
    """The column's category features in this encoding; one is added if it has none."""
    if encoding not in ENCODINGS:
        raise BadInput(f'There is no encoding "{encoding}". Choose among {", ".join(ENCODINGS)}.')
    own = {name: f for name, f in spec.features.items() if isinstance(f, Category) and f.column == column}
    own = own or {free_name(column, spec.features): Category(column=column)}
    return spec.with_features(spec.features | {name: changed(f, encoding=encoding) for name, f in own.items()})


def with_written(spec: Spec, line: str) -> Spec:
    """With a feature written as it would be under [features]. It replaces one of the same name."""
    try:
        written = tomllib.loads(line)
    except tomllib.TOMLDecodeError as error:
        example = 'by_brand = { kind = "group", by = "brand" }'
        raise BadInput(f"--add takes a line of the spec, such as '{example}'. {error}.") from error
    variant = spec.with_features(spec.features | written)
    if any(isinstance(variant.features[name], Lookup) for name in written):
        raise BadInput("A lookup's file is read with its spec. Put it in a copy of the spec, and give that to --spec.")
    return variant
