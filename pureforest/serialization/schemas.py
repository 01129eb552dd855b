"""A model's schema in JSON."""

from attrs import evolve
from msgspec import UNSET, UnsetType

from pureforest.errors import FormatError, SettingsError
from pureforest.records.schema import Feature, Range, Schema
from pureforest.serialization import document
from pureforest.serialization.scalars import (
    exact,
    read_label,
    read_labels,
    write_labels,
)


def holds_times(feature: Feature) -> bool:
    return not feature.is_categorical and feature.kind != "number"


def write_schema(schema: Schema) -> document.SchemaLayout:
    ranges = schema.ranges or [UNSET] * len(schema.features)
    complete = map(set(schema.complete).__contains__, schema.names)
    return document.SchemaLayout(
        task=schema.task,
        target=schema.target,
        classes=write_labels(schema.classes) if schema.classes else None,
        positive=exact(schema.positive),
        binary_float32=schema.binary_float32,
        sparse_missing=schema.sparse_missing,
        columns=list(schema.columns),
        features=list(map(_write_feature, schema.features, ranges, complete)),
    )


def read_schema(written: document.SchemaLayout) -> Schema:
    features = tuple(map(_read_feature, written.features))
    classes = read_labels(written.classes, "The classes")
    if bool(classes) != (written.task == "classification"):
        raise FormatError(f"The schema is for {written.task}, but has {len(classes)} classes.")
    ranges = [each.range for each in written.features]
    known = () if set(ranges) == {UNSET} else tuple(each or None for each in ranges)
    label = read_label(written.positive)
    complete = [each.name for each in written.features if each.complete]
    columns, reading = tuple(written.columns), (written.binary_float32, written.sparse_missing)
    try:
        return Schema(features, written.target, classes, columns, known, label, complete, *reading)
    except SettingsError as error:
        raise FormatError(f"The schema is not valid: {error}") from None


def schema_of(written: document.Document) -> Schema:
    """A document's schema. In version 1, `monotone` constrained the second of two classes."""
    schema = read_schema(written.schema)
    is_monotone = any(tree.settings and tree.settings.monotone for tree in written.trees)
    if written.version == 1 and is_monotone and len(schema.classes) == 2:
        return evolve(schema, positive=schema.classes[1])
    return schema


def _write_feature(
    feature: Feature, extent: Range | UnsetType | None, complete: bool
) -> document.FeatureLayout:
    return document.FeatureLayout(
        name=feature.name,
        kind=feature.kind,
        categories=write_labels(feature.categories) if feature.is_categorical else None,
        unit=document.TIME_UNIT if holds_times(feature) else None,
        zone=feature.zone,
        missing_texts=feature.missing_texts,
        range=(extent[0] + 0.0, extent[1] + 0.0) if extent else extent,
        complete=complete,
    )


def _read_feature(written: document.FeatureLayout) -> Feature:
    categories = read_labels(written.categories, f"The categories of {written.name!r}")
    feature = Feature(written.name, written.kind, categories, written.zone, written.missing_texts)
    subject = f"Feature {feature.name!r}, a {feature.kind},"
    for name, wanted in (("categories", feature.is_categorical), ("unit", holds_times(feature))):
        if (getattr(written, name) is not None) != wanted:
            raise FormatError(f"{subject} must {'have its' if wanted else 'have no'} {name}.")
    if written.range and written.range[0] > written.range[1]:
        raise FormatError(f"{subject} has a range that ends before it starts.")
    return feature
