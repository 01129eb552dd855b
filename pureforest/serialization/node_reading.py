"""JSON node objects as a node table, gathered a column at a time for each type of node."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import partial, reduce
from itertools import chain, compress, starmap
from operator import iadd
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import astuple

from pureforest.errors import FormatError, suggestion
from pureforest.records.schema import Feature, Schema
from pureforest.records.table import N_MOMENTS, NodeTable, own_numbers
from pureforest.records.values import to_number
from pureforest.runtime.arrays import Array, Floats, Ints, offsets
from pureforest.serialization.document import AT_MOST, GROUPS, LEAF, PRESENT
from pureforest.serialization.scalars import exact
from pureforest.serialization.schemas import holds_times

# By kind of feature, and whether it has a zone.
_TIME_TYPES: dict[tuple[str, bool], Any] = {
    ("date", False): date,
    ("timestamp", False): Annotated[datetime, Meta(tz=False)],
    ("timestamp", True): Annotated[datetime, Meta(tz=True)],
    ("time", False): Annotated[time, Meta(tz=False)],
    ("duration", False): timedelta,
}

_Groups = tuple[Array, Array, Array, Array, Array, Array]
_NONE = np.zeros(0, np.int64)
_NO_GROUPS = _NONE, _NONE, _NONE, _NONE, _NONE, _NONE


class Fields(NamedTuple):
    """The fields of a run of nodes, each of just the nodes that have it."""

    code: Array
    id: Floats
    feature: Ints
    gain: Floats
    children: Floats
    threshold: Floats
    compared_missing: Floats
    n_groups: Ints
    grouped_missing: Floats
    otherwise: Floats
    n_members: Ints
    member_category: Ints
    member_child: Ints
    impurity: Floats
    summary: Array
    estimate: Floats


class NodeReader:
    """Reads the trees of one schema. What `check_structure` can see for itself is left to it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.timed = {each.name: each for each in filter(holds_times, schema.features)}
        self.categories = {
            feature.name: {exact(each): place for place, each in enumerate(feature.categories)}
            for feature in schema.features
        }

    def table(self, parts: Sequence[Fields], sizes: Sequence[int]) -> NodeTable:
        """Trees of these `sizes`, end to end."""
        fields = Fields(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
        code, size = fields.code, len(fields.code)
        branches, compared = (code != LEAF).nonzero()[0], (code == AT_MOST).nonzero()[0]
        grouped, present = (code == GROUPS).nonzero()[0], (code == PRESENT).nonzero()[0]

        def column(at: Ints, values: Array | int, elsewhere: float) -> Array:
            filled = np.full(size, elsewhere) if elsewhere else np.zeros(size, type(elsewhere))
            filled[at] = values
            return filled

        arity = column(branches, 2, 0)
        arity[grouped] = fields.n_groups
        threshold = column(compared, fields.threshold, np.nan)
        missing = column(compared, fields.compared_missing, 0)
        threshold[present], missing[present], missing[grouped] = np.inf, 1, fields.grouped_missing
        table = NodeTable(
            arity=arity,
            feature=column(branches, fields.feature, -1),
            threshold=threshold,
            missing=missing,
            otherwise=column(grouped, fields.otherwise, 0),
            n_members=column(grouped, fields.n_members, 0),
            member_category=fields.member_category,
            member_child=fields.member_child,
            gain=column(branches, fields.gain, 0.0),
            impurity=fields.impurity,
            summary=fields.summary,
            estimates=fields.estimate if len(fields.estimate) else None,
        )
        _check_numbering(fields.id, fields.children, table, sizes)
        return table

    def fields(self, nodes: list[Any]) -> Fields:
        classes, codes = len(self.schema.classes), bytes([node.code for node in nodes])
        branches = list(compress(nodes, codes))
        compared, grouped = branches, []
        if GROUPS in codes or PRESENT in codes:
            compared = [node for node in branches if node.code == AT_MOST]
            grouped = [node for node in branches if node.code == GROUPS]
        return Fields(
            np.frombuffer(codes, np.uint8),
            _floats([node.id for node in nodes]),
            self._features(branches),
            _floats([node.gain for node in branches]),
            _floats(_chained([node.children for node in branches])),
            self._thresholds(compared),
            _floats([node.missing for node in compared]),
            *self._groups(grouped),
            _floats([node.impurity for node in nodes]),
            _class_weights(nodes, classes) if classes else _moments(nodes),
            _estimates(nodes, classes),
        )

    def _features(self, branches: list[Any]) -> Ints:
        positions = self.schema.positions
        try:
            return _packed([positions[node.feature] for node in branches], "q")
        except KeyError:
            node = next(node for node in branches if node.feature not in positions)
            advice = suggestion(node.feature, positions)
            raise _fault(
                node, f"asks about the unknown feature {node.feature!r}. {advice}"
            ) from None

    def _thresholds(self, compared: list[Any]) -> Floats:
        thresholds = [node.threshold for node in compared]
        for index, node in enumerate(compared if self.timed else ()):
            if node.feature in self.timed:
                thresholds[index] = _time_threshold(node, self.timed[node.feature])
        try:
            return _floats(thresholds)
        except struct.error:
            node = compared[list(map(type, thresholds)).index(str)]
            raise _fault(node, f"needs a number as threshold, not {node.threshold!r}.") from None

    def _groups(self, grouped: list[Any]) -> _Groups:
        if not grouped:
            return _NO_GROUPS
        groups = [node.groups for node in grouped]
        arity = _lengths([node.children for node in grouped])
        if len(wrong := np.flatnonzero(_lengths(groups) != arity)):
            raise _fault(grouped[wrong[0]], "needs one group for each child.")
        known = [self.categories[node.feature] for node in grouped]
        positions = [
            lookup.get(category, -1)
            for lookup, of_node in zip(known, groups, strict=True)
            for group in of_node
            for category in group
        ]
        category = np.fromiter(positions, np.int64)
        sizes = _lengths(chain.from_iterable(groups))
        owner = np.repeat(np.repeat(np.arange(len(groups)), arity), sizes)
        child = np.repeat(np.arange(len(sizes)), sizes) - offsets(arity)[owner]
        if len(wrong := owner[category < 0]):
            node, lookup = grouped[wrong[0]], known[wrong[0]]
            unknown = next(each for each in chain(*node.groups) if each not in lookup)
            raise _fault(node, f"lists {unknown!r}, which is no category of {node.feature!r}.")
        order = np.argsort(owner << 32 | category, kind="stable")
        return (
            arity,
            _floats([node.missing for node in grouped]),
            _floats([node.otherwise for node in grouped]),
            np.bincount(owner, minlength=len(groups)),
            category[order],
            child[order],
        )


def _class_weights(nodes: list[Any], classes: int) -> Array:
    """As 32-bit counts if they all are such, which is far quicker, and else as floats."""
    for code in "Id":
        rows: list[bytes] = []
        with suppress(struct.error, TypeError, OverflowError):
            pack = struct.Struct(f"{classes}{code}").pack
            rows += starmap(pack, [node.summary for node in nodes])
            return np.frombuffer(b"".join(rows), code).reshape(-1, classes)
    raise _fault(nodes[len(rows)], f"needs a summary with a weight for each of {classes} classes.")


def _moments(nodes: list[Any]) -> Floats:
    summaries = [node.summary for node in nodes]
    with suppress(TypeError):
        return _floats(_chained(map(astuple, summaries))).reshape(-1, N_MOMENTS)
    node = nodes[list(map(type, summaries)).index(tuple)]
    raise _fault(node, "needs a summary with a weight, a mean and a variance.")


def _estimates(nodes: list[Any], classes: int) -> Floats:
    if not hasattr(nodes[0], "estimate"):
        return np.zeros(0)
    stored = [node.estimate for node in nodes]
    for node, estimate in zip(nodes, stored, strict=True):
        if (len(estimate) or -1 if isinstance(estimate, tuple) else 0) != classes:
            wanted = f"a share for each of {classes} classes" if classes else "one number"
            raise _fault(node, f"needs {wanted} as its estimate.")
    return np.array(stored).reshape(len(nodes), -1)


def _fault(node: Any, reason: str) -> FormatError:
    return FormatError(f"Node {node.id:.0f} {reason}")


def _packed(values: Sequence[float], code: str) -> Array:
    """Quicker than NumPy's own conversion, which would also read text as numbers."""
    return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)


_floats = partial(_packed, code="d")


def _chained(runs: Iterable[tuple[float, ...]]) -> list[float]:
    """Three times as quick as `chain`, which makes an iterator for each run."""
    return reduce(iadd, runs, [])


def _lengths(runs: Iterable[Sequence[Any]]) -> Ints:
    return np.fromiter(map(len, runs), np.int64)


def _check_numbering(ids: Floats, children: Floats, table: NodeTable, sizes: Sequence[int]) -> None:
    """Breadth first, a tree's nodes count up from 0, and the children of its branches from 1."""
    numbers, first_child = own_numbers(table, sizes)
    if len(wrong := (ids != numbers).nonzero()[0]):
        raise FormatError(
            f"Node {wrong[0]} has the id {ids[wrong[0]]:.16g}, which is not its place."
        )
    expected = np.arange(1, len(children) + 1)
    if len(sizes) > 1:
        expected -= (table.first_child - first_child).repeat(table.arity)
    if len(wrong := (children != expected).nonzero()[0]):
        parent, child = numbers.repeat(table.arity)[wrong[0]], children[wrong[0]]
        if not 0 <= child < len(ids):
            fault = "does not exist"
        elif child <= parent:
            fault = "does not come after it, as in a cycle"
        else:
            fault = f"breadth-first order would make {wrong[0] + 1}"
        raise FormatError(f"Node {parent} has the child {child:.16g}, which {fault}.")


def _time_threshold(node: Any, feature: Feature) -> float:
    wanted = _TIME_TYPES[feature.kind, feature.zone is not None]
    try:
        return to_number(msgspec.convert(node.threshold, wanted))
    except (msgspec.ValidationError, OverflowError) as error:
        reason = f"needs an ISO 8601 {feature.kind} as threshold, not {node.threshold!r}: {error}."
        raise _fault(node, reason) from None
