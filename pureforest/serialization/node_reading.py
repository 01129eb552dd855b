"""JSON node objects as a node table, gathered a column at a time for each type of node."""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, starmap
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from pureforest.errors import FormatError, suggestion
from pureforest.records.schema import Feature, Schema
from pureforest.records.table import NodeTable
from pureforest.records.values import to_number
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, offsets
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


class NodeReader:
    """Reads the trees of one schema. What `check_structure` can see for itself is left to it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.holds_times = np.array(list(map(holds_times, schema.features)), bool)
        self.categories = [
            {exact(category): position for position, category in enumerate(feature.categories)}
            for feature in schema.features
        ]

    def table(self, nodes: list[Any]) -> NodeTable:
        size, classes = len(nodes), len(self.schema.classes)
        code = np.frombuffer(bytes(map(attrgetter("code"), nodes)), np.uint8)
        objects = np.fromiter(nodes, object, size)

        def chosen(flags: Flags) -> tuple[Ints, list[Any]]:
            numbers = flags.nonzero()[0]
            return numbers, objects[numbers].tolist()

        def column(at: Ints, values: Array, elsewhere: float) -> Array:
            filled = np.full(size, elsewhere)
            filled[at] = values
            return filled

        branch_at, branches = chosen(code != LEAF)
        compared_at, compared = chosen(code == AT_MOST)
        grouped_at, grouped = chosen(code == GROUPS)
        arity = column(grouped_at, _lengths([node.children for node in grouped]), 2)
        arity[code == LEAF] = 0
        _check_numbering(nodes, branches, arity)
        feature = column(branch_at, self._features(branches), -1)
        threshold = column(compared_at, self._thresholds(compared, feature[compared_at]), np.nan)
        missing = column(compared_at, _floats([node.missing for node in compared]), 0)
        missing[grouped_at] = _floats([node.missing for node in grouped])
        threshold[code == PRESENT], missing[code == PRESENT] = np.inf, 1
        n_members, category, child = self._members(grouped, feature[grouped_at], arity[grouped_at])
        return NodeTable(
            arity=arity,
            feature=feature,
            threshold=threshold,
            missing=missing,
            otherwise=column(grouped_at, _floats([node.otherwise for node in grouped]), 0),
            n_members=column(grouped_at, n_members, 0),
            member_category=category,
            member_child=child,
            gain=column(branch_at, _floats([node.gain for node in branches]), 0.0),
            impurity=_floats(list(map(attrgetter("impurity"), nodes))),
            summary=_class_weights(nodes, classes) if classes else _moments(nodes),
            estimates=_estimates(nodes, classes),
        )

    def _features(self, branches: list[Any]) -> Ints:
        positions = self.schema.positions
        try:
            return np.fromiter([positions[node.feature] for node in branches], np.int64)
        except KeyError:
            node = next(node for node in branches if node.feature not in positions)
            advice = suggestion(node.feature, positions)
            raise _fault(
                node, f"asks about the unknown feature {node.feature!r}. {advice}"
            ) from None

    def _thresholds(self, compared: list[Any], features: Ints) -> Floats:
        thresholds = [node.threshold for node in compared]
        timed = self.holds_times[features].nonzero()[0]
        for index, position in zip(timed.tolist(), features[timed].tolist(), strict=True):
            thresholds[index] = _time_threshold(compared[index], self.schema.features[position])
        try:
            return _floats(thresholds)
        except struct.error:
            node = compared[list(map(type, thresholds)).index(str)]
            raise _fault(node, f"needs a number as threshold, not {node.threshold!r}.") from None

    def _members(self, grouped: list[Any], features: Ints, arity: Ints) -> tuple[Ints, Ints, Ints]:
        """Each node's number of members, and their categories and children in the table's order."""
        if not grouped:
            return arity, arity, arity  # All empty.
        groups = [node.groups for node in grouped]
        if len(wrong := np.flatnonzero(_lengths(groups) != arity)):
            raise _fault(grouped[wrong[0]], "needs one group for each child.")
        known = [self.categories[feature] for feature in features.tolist()]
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
        return np.bincount(owner, minlength=len(groups)), category[order], child[order]


def _class_weights(nodes: list[Any], classes: int) -> Array:
    """As 32-bit counts if they all are such, which is far quicker, and else as floats."""
    for code in "Id":
        rows: list[bytes] = []
        with suppress(struct.error, TypeError, OverflowError):
            pack = struct.Struct(f"{classes}{code}").pack
            rows += starmap(pack, map(attrgetter("summary"), nodes))
            return np.frombuffer(b"".join(rows), code).reshape(-1, classes)
    raise _fault(nodes[len(rows)], f"needs a summary with a weight for each of {classes} classes.")


def _moments(nodes: list[Any]) -> Floats:
    figures = attrgetter("weight"), attrgetter("mean"), attrgetter("variance")
    summaries = list(map(attrgetter("summary"), nodes))
    with suppress(AttributeError):
        return np.column_stack([_floats(list(map(figure, summaries))) for figure in figures])
    node = nodes[list(map(type, summaries)).index(tuple)]
    raise _fault(node, "needs a summary with a weight, a mean and a variance.")


def _estimates(nodes: list[Any], classes: int) -> Floats | None:
    if not hasattr(nodes[0], "estimate"):
        return None
    stored = [node.estimate for node in nodes]
    for node, estimate in zip(nodes, stored, strict=True):
        if (len(estimate) or -1 if isinstance(estimate, tuple) else 0) != classes:
            wanted = f"a share for each of {classes} classes" if classes else "one number"
            raise _fault(node, f"needs {wanted} as its estimate.")
    return np.array(stored).reshape(len(nodes), -1)


def _fault(node: Any, reason: str) -> FormatError:
    return FormatError(f"Node {node.id:.0f} {reason}")


def _floats(values: Sequence[float]) -> Floats:
    """Quicker than NumPy's own conversion, which would also read text as numbers."""
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))


def _lengths(runs: Iterable[Sequence[Any]]) -> Ints:
    return np.fromiter(map(len, runs), np.int64)


def _check_numbering(nodes: list[Any], branches: list[Any], arity: Ints) -> None:
    """Breadth first, the nodes count up from 0, and the children of all the branches from 1."""
    children = _floats(list(chain.from_iterable([node.children for node in branches])))
    ids = _floats(list(map(attrgetter("id"), nodes)))
    if len(wrong := (ids != np.arange(len(ids))).nonzero()[0]):
        raise FormatError(
            f"Node {wrong[0]} has the id {ids[wrong[0]]:.16g}, which is not its place."
        )
    if len(wrong := (children != np.arange(1, len(children) + 1)).nonzero()[0]):
        parent, child = np.repeat(np.arange(len(nodes)), arity)[wrong[0]], children[wrong[0]]
        if not 0 <= child < len(nodes):
            fault = "does not exist"
        elif child <= parent:
            fault = "does not come after it, as in a cycle"
        else:
            fault = f"breadth-first order would make {wrong[0] + 1}"
        raise _fault(nodes[parent], f"has the child {child:.16g}, which {fault}.")


def _time_threshold(node: Any, feature: Feature) -> float:
    wanted = _TIME_TYPES[feature.kind, feature.zone is not None]
    try:
        return to_number(msgspec.convert(node.threshold, wanted))
    except (msgspec.ValidationError, OverflowError) as error:
        reason = f"needs an ISO 8601 {feature.kind} as threshold, not {node.threshold!r}: {error}."
        raise _fault(node, reason) from None
