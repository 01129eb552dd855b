"""Check that a node table from outside is safe to use: indices, types and finiteness.

Whether its numbers make sense is for `audit` to say.
"""

from collections.abc import Sequence

import numpy as np

from pureforest.errors import FormatError
from pureforest.records.schema import Feature, Schema
from pureforest.records.table import NodeTable, node_weights, own_numbers
from pureforest.records.values import MICROSECONDS_PER_DAY, TIME_RANGES
from pureforest.runtime.arrays import Flags, Ints


def check_structure(schema: Schema, table: NodeTable, sizes: Sequence[int] = ()) -> None:
    """Raise a `FormatError` that names the first faulty node, if there is one.

    With `sizes`, the table holds so many trees end to end, and the error counts from the first.
    """
    _check_shape(table, sizes or [len(table)])
    _check_questions(schema, table)
    _check_numbers(schema, table)


def _refuse(faulty: Flags, reason: str) -> None:
    if np.count_nonzero(faulty):
        raise FormatError(f"Node {faulty.argmax()} {reason}.")


def _check_shape(table: NodeTable, sizes: Sequence[int]) -> None:
    if not all(sizes):
        raise FormatError("A tree needs at least one node.")
    numbers, first_child = own_numbers(table, sizes)
    _refuse((table.arity < 0) | (table.arity == 1), "must have no children, or two or more")
    ends = np.array(sizes).repeat(sizes)
    _refuse(first_child + table.arity > ends, "has a child that does not exist")
    _refuse(first_child <= numbers, "is the child of no node before it")


def _check_questions(schema: Schema, table: NodeTable) -> None:
    branch = ~table.is_leaf
    unknown = (table.feature < 0) | (table.feature >= len(schema.features))
    _refuse(branch & unknown, "asks about an unknown feature")
    for name, child in (("missing", table.missing), ("otherwise", table.otherwise)):
        _refuse(branch & ((child < 0) | (child >= table.arity)), f"has no child {name!r} points to")
    _refuse(branch & ~table.is_grouped & (table.arity != 2), "must have two children")
    _refuse(table.threshold == -np.inf, "has a threshold that is not finite")
    # The features that a tree uses, often few of the schema's, and each node's among them.
    used = np.bincount(table.feature[branch]).nonzero()[0]
    features = [schema.features[each] for each in used.tolist()]
    place = np.where(branch, used.searchsorted(table.feature), -1)
    categorical = np.array([each.is_categorical for each in features] + [False])
    at_most = np.isfinite(table.threshold)
    _refuse(at_most & categorical[place], "compares categories with a threshold")
    _refuse(table.is_grouped & ~categorical[place], "groups a feature with no categories")
    for kind in TIME_RANGES.keys() & {each.kind for each in features}:
        (least, end), step = TIME_RANGES[kind], MICROSECONDS_PER_DAY if kind == "date" else 1
        of_kind = np.array([each.kind == kind for each in features] + [False])
        value = np.where(at_most & of_kind[place], table.threshold, 0)
        _refuse((value < least) | (value >= end) | (value % step != 0), f"needs a valid {kind}")
    if len(table.member_category):
        _check_groups(table, features, place)


def _check_groups(table: NodeTable, features: list[Feature], place: Ints) -> None:
    owner = np.repeat(np.arange(len(table)), table.n_members)
    known = np.array([len(each.categories) for each in features] + [0])
    category, child = table.member_category, table.member_child
    repeated = np.zeros(len(owner), bool)
    repeated[1:] = (owner[1:] == owner[:-1]) & (category[1:] <= category[:-1])
    for faulty, reason in (
        ((category < 0) | (category >= known[place[owner]]), "lists an unknown category"),
        ((child < 0) | (child >= table.arity[owner]), "has more groups than children"),
        (repeated, "lists a category twice"),
    ):
        _refuse(np.bincount(owner[faulty], minlength=1) > 0, reason)


def _check_numbers(schema: Schema, table: NodeTable) -> None:
    _refuse(~np.isfinite(table.gain), "has a gain that is not finite")
    _refuse(~np.isfinite(table.impurity), "has an impurity that is not finite")
    with np.errstate(over="ignore", invalid="ignore"):
        weight = node_weights(table.summary, bool(schema.classes))
    _refuse(~np.isfinite(weight), "has a weight that is not finite")
    weights = table.summary if schema.classes else weight[:, None]
    if weights.min() < 0:
        _refuse(np.any(weights < 0, axis=1), "has a negative weight")
    if table.estimates is not None:
        _refuse(np.any(~np.isfinite(table.estimates), axis=1), "has an estimate that is not finite")
        outside = np.any((table.estimates < 0) | (table.estimates > 1), axis=1)
        _refuse(outside & bool(schema.classes), "has a share that is not from 0 to 1")
    if not schema.classes and not np.isfinite(table.summary).all():
        _refuse(~np.all(np.isfinite(table.summary), axis=1), "has a moment that is not finite")
