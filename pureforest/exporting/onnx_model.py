"""From the leaves that rows reach to the outputs of an ONNX model."""

import json
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from pureforest.errors import SettingsError
from pureforest.exporting.arithmetic import Columns, estimates, prediction
from pureforest.exporting.onnx_cells import are_doubles, cells_of, input_for
from pureforest.exporting.onnx_graph import BOOL, DOUBLE, INT64, STRING, Graph, check_size, port
from pureforest.exporting.onnx_routing import reached
from pureforest.records.estimates import node_estimates, node_predictions, starting_totals
from pureforest.records.models import Boosted, Ensemble, Model, Tree
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, offsets

if TYPE_CHECKING:
    from onnx import ModelProto

_BYTES_TO_ROUTE_A_NODE = 28


def onnx_model(model: Model, trees: Sequence[Tree], leaves: bool) -> "ModelProto":
    schema, classes = model.schema, model.schema.classes
    if not schema.features:
        raise SettingsError("An ONNX model needs an input to count rows by. Give it a feature.")
    starts = offsets(np.array([each.n_nodes for each in trees])).astype(np.int64)
    check_size(starts.item(-1) * (_BYTES_TO_ROUTE_A_NODE + 8 * (len(trees[0].schema.classes) or 1)))
    asked = model.asked or (0,)  # Without an input there would be no number of rows.
    features = [schema.features[each] for each in asked]
    inputs = list(map(input_for, features))
    taken = {each.name for each in features}
    graph = Graph(name for each in count() if (name := f"t{each}") not in taken)

    cells = {each: cells_of(graph, schema.features[each]) for each in asked}
    nodes = reached(graph, [each.table for each in trees], starts[:-1], cells)
    rows = graph("Shape", features[0].name)
    if isinstance(model, Tree):
        numbers = graph("Squeeze", nodes, [0])
        answers = graph("Gather", node_predictions(model), numbers)
        shares = graph("Gather", node_estimates(model), numbers) if classes else ""
    else:
        numbers = graph("Transpose", graph("Sub", nodes, starts[:-1, None])) if leaves else ""
        totals = _totals(graph, model, starts, nodes, rows)
        columns = graph.named("", estimates(model, graph, totals, range(len(classes) or 1)))
        positions = list(map(graph.constant, range(len(classes))))
        answers = prediction(model, graph, lambda at: [columns[each] for each in at], positions)
        answers = graph("Expand", answers, rows)
        shares = graph.stacked(columns, axis=1) if classes else ""

    def unused(name: str) -> str:
        return next(free for each in count() if (free := name + "_" * each) not in taken)

    kind, labels = _typed(classes)
    answers = graph("Gather", labels, answers) if classes else answers
    outputs = [(answers, port(unused("prediction"), kind, ["rows"]))]
    if classes:
        outputs.append((shares, port(unused("probabilities"), DOUBLE, ["rows", len(classes)])))
    if leaves:
        shape: list[int | str] = ["rows"] if isinstance(model, Tree) else ["rows", len(trees)]
        outputs.append((numbers, port(unused("leaves"), INT64, shape)))
    return graph.model(inputs, outputs, {"classes": json.dumps(classes)} if classes else {})


def _totals(graph: Graph, model: Ensemble, starts: Array, nodes: str, rows: str) -> Columns:
    """Each total by `CumSum`, which adds the trees in their order on any number of threads."""
    terms = np.concatenate(list(map(node_estimates, model.trees)))
    base = starting_totals(model)
    outputs = np.array(model.outputs) if isinstance(model, Boosted) else None
    if outputs is not None:  # The first sum of each margin is made here.
        for margin, first in zip(*np.unique(outputs, return_index=True), strict=True):
            terms[starts[first] : starts[first + 1]] += base[margin]
    stored = cache(lambda column: graph.constant(terms[:, column]))

    def terms_at(column: int, places: str) -> str:
        """Several times quicker than `Gather`, which copies each number by a call of its own."""
        found = graph("GatherElements", stored(column), graph("Reshape", places, [-1]))
        return graph("Reshape", found, graph("Shape", places), allowzero=1)

    def total(column: int) -> str:
        if outputs is None or len(base) == 1:
            found = terms_at(column, nodes)
        elif len(members := np.flatnonzero(outputs == column)):
            found = terms_at(0, graph("Gather", nodes, members))
        else:
            return graph("Expand", base[column], rows)
        return graph("Gather", graph("CumSum", found, 0), -1)

    return lambda wanted: list(map(total, wanted))


def _typed(classes: Sequence[Label]) -> tuple[int, Array]:
    """The type of a prediction, and the classes in it: as text if no other holds them all."""
    types = set(map(type, classes))
    if types == {bool}:
        return BOOL, np.array(classes)
    if types == {int} and all(-(2**63) <= int(each) < 2**63 for each in classes):
        return INT64, np.array(classes, np.int64)
    if are_doubles(classes):
        return DOUBLE, np.array(classes, np.float64)
    return STRING, np.array(list(map(str, classes)), object)
