"""Answer single rows at compiled speed, with all the waiting done beforehand."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen
from numpy import float32, ndarray

from pureforest.kernels.decimals import float32_thresholds
from pureforest.kernels.links import apply_link
from pureforest.kernels.routing import BLOCK, add_terms, route
from pureforest.pipeline import verb
from pureforest.prediction.batches import require_classes
from pureforest.prediction.category_tables import NO_TABLES
from pureforest.prediction.ensembles import prepare_small_batches
from pureforest.prediction.single import answerer, plain_reader
from pureforest.prediction.stacking import Stack, stacked
from pureforest.records.decisions import Threshold, cost_matrix
from pureforest.records.estimates import starting_totals
from pureforest.records.models import LINKS, Boosted, Model, Tree, derived, trees_of
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, read_only
from pureforest.tables.matching.rows import encode_row


@frozen
class Predictor:
    """A model that `predictor` has made ready to answer single rows, from any thread."""

    model: Model
    _answer: Callable[[Any], Label] = field(eq=False, repr=False)
    _estimate: Callable[[Any], list[float]] = field(eq=False, repr=False)

    def predict(self, row: Any) -> Label:
        """The row's class or number, as `predict_one` gives it."""
        return self._answer(row)

    def probabilities(self, row: Any) -> dict[Label, float]:
        """The row's share of each class, as `probabilities_one` gives it."""
        if not (classes := self.model.schema.classes):
            require_classes(self.model, "probabilities", instead="predict")
        return dict(zip(classes, self._estimate(row), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return predictor, (self.model,)


@verb
def predictor(model: Model, /) -> Predictor:
    """Get a model ready to serve: load the compiled code now, so that no later row waits for it.

    >>> from pureforest import build
    >>> ready = predictor(build([[1, "low"], [9, "high"]]))
    >>> ready.predict({"x0": 8}), ready.probabilities([2])
    ('high', {'high': 0.0, 'low': 1.0})
    """
    trees_of(model, "predictor")
    estimate = _estimator(model)
    if isinstance(model, Tree):  # One path takes less time in Python than a call to a kernel.
        answer = partial(derived(model, answerer), model)
        if plain_reader(model)(probe := np.zeros(len(model.schema.names), float32)):
            answer(probe)  # The first float32 row sets up its own thresholds.
        return Predictor(model, answer, estimate)
    prepare_small_batches(model)
    choose = _chooser(model)
    return Predictor(model, lambda row: choose(estimate(row)), estimate)


class _Workspace(NamedTuple):
    """The buffers of one call at a time, with the kernels bound to them."""

    cells: memoryview
    route: Callable[[], None]
    route_float32: Callable[[], None]
    combine: list[Callable[[], None]]
    estimate: Callable[[], list[float]]


def _workspace(model: Model, stack: Stack, float32_routes: Array) -> _Workspace:
    n_trees = len(trees_of(model, "predictor"))
    cells, leaves = np.zeros(len(model.asked) + 1), np.empty(n_trees, np.uint32)
    scratch = np.empty((3, BLOCK), np.uint32)
    walk = stack.lookups, NO_TABLES, read_only(cells), 0, 1, scratch, leaves
    estimate = np.zeros(len(model.schema.classes) or 1)
    start = estimate.copy() if isinstance(model, Tree) else starting_totals(model)
    outputs, divisor = (
        (model.outputs, 1) if isinstance(model, Boosted) else ([0] * n_trees, n_trees)
    )
    add = partial(
        add_terms.bound, stack.estimates, leaves, np.array(outputs, np.uint32), start, divisor + 0.0
    )
    if isinstance(model, Boosted) and model.link != "identity":
        margins = start.copy()
        link = apply_link.bound(read_only(margins[None]), LINKS[model.link], estimate[None])
        combine = [add(margins), link]
    else:
        combine = [add(estimate)]
    routers = (route.bound(routes, *walk) for routes in (stack.routes, float32_routes))
    return _Workspace(cells.data, next(routers), next(routers), combine, estimate.tolist)


def _for_float32(model: Model, stack: Stack) -> Array:
    # Only rows of plain numbers stay float32, and they meet no groups.
    if model.schema.binary_float32 or len(stack.lookups.cuts):
        return stack.routes
    routes = stack.routes.copy()
    finite = np.isfinite(thresholds := routes["threshold"]).nonzero()[0]
    thresholds[finite] = float32_thresholds(thresholds[finite])
    return read_only(routes)


def _estimator(model: Model) -> Callable[[Any], list[float]]:
    """What gives a row's class shares, or its one number."""
    stack, read = derived(model, stacked), plain_reader(model)
    schema, asked = model.schema, model.asked
    float32_routes = _for_float32(model, stack)
    write = struct.Struct(f"{len(asked) + 1}d").pack_into
    # Taking from a list and giving back are atomic, so no two calls share a workspace.
    idle = [_workspace(model, stack, float32_routes)]

    def write_encoded(buffer: memoryview, row: Any) -> None:
        write(buffer, 0, *map(encode_row(schema, row, asked).__getitem__, asked), 0)

    def estimate(row: Any) -> list[float]:
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = _workspace(model, stack, float32_routes)
        buffer, send, send_float32, combine, result = workspace
        try:
            if (cells := read(row)) is None:
                write_encoded(buffer, row)
            else:
                try:
                    write(buffer, 0, *cells)
                except struct.error:  # An integer beyond every float.
                    write_encoded(buffer, row)
                if type(row) is ndarray and row.dtype.type is float32:
                    send = send_float32
            send()
            for step in combine:
                step()
            return result()
        finally:
            idle.append(workspace)

    return estimate


def _chooser(model: Model) -> Callable[[list[float]], Label]:
    """`decided` for one estimate, without NumPy, whose calls would cost more than the trees."""
    classes, rule = model.schema.classes, model.decision
    if not classes:
        return lambda estimate: estimate[0]

    def likeliest(scores: list[float]) -> Label:
        return classes[scores.index(max(scores))]

    if rule is None:
        return likeliest
    if isinstance(rule, Threshold):
        flagged = model.schema.class_position(rule.label)

        def by_threshold(shares: list[float]) -> Label:
            shares[flagged] = np.inf if shares[flagged] >= rule.share else -np.inf
            return likeliest(shares)

        return by_threshold
    savings = cost_matrix(model.schema, rule).savings
    usual, rows = savings.usual.tolist(), [(at, row.tolist()) for at, row in savings.rows.items()]

    def by_costs(shares: list[float]) -> Label:
        scores = list(map(float.__mul__, shares, usual))
        for actual, row in rows:
            for label, saving in enumerate(row):
                scores[label] += shares[actual] * saving
        return likeliest(scores)

    return by_costs
