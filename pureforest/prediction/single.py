"""Predictions for one row, with no kernel: for one tree even NumPy costs more than the walk."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
from numpy import float32, ndarray

from pureforest.kernels.routing import FEATURE_SHIFT, MISSING_SECOND
from pureforest.pipeline import verb
from pureforest.prediction.batches import node_answers, require_classes
from pureforest.prediction.chunks import Float32Routes
from pureforest.prediction.paths import level_walker, path_of
from pureforest.records.estimates import combined, decided, node_estimates, starting_totals
from pureforest.records.models import Boosted, Ensemble, Model, Tree, derived, trees_of
from pureforest.records.schema import are_numbers
from pureforest.records.table import class_shares
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, Floats
from pureforest.runtime.compiling import without_loading
from pureforest.tables.matching.layouts import unnamed_layouts
from pureforest.tables.matching.rows import encode_row
from pureforest.tables.raw.canonical import EXACT_INTEGERS

# It is kept with its model and handed that model, since holding it would make a cycle.
Answerer = Callable[[Any, Any], Any]

# Cells of these types compare with a threshold just as their encoded numbers would.
_are_plain = frozenset({float, int, bool, np.float64}).issuperset
_PLAIN_ARRAYS = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))


@verb
def classify_one(model: Model, /, row: Any) -> Label:
    """The class of one row, which is a mapping from names to cells or a sequence of cells.

    >>> from pureforest import build
    >>> classify_one(build([[1, "low"], [9, "high"]]), {"x0": 8})
    'high'
    """
    if type(model) is not Tree or not model.schema.classes:
        require_classes(model, "classify_one", instead="predict_one")
    label: Label = derived(model, answerer)(model, row)
    return label


@verb
def predict_one(model: Model, /, row: Any) -> Label:
    """The number that a regression model gives one row, or the class that a classifier does.

    >>> from pureforest import build
    >>> predict_one(build([[1, 0.5], [9, 2.5]]), [8])
    2.5
    """
    if type(model) is not Tree:
        trees_of(model, "predict_one")
    answer: Label = derived(model, answerer)(model, row)
    return answer


@verb
def probabilities_one(model: Model, /, row: Any) -> dict[Label, float]:
    """One row's share of each class.

    >>> from pureforest import build
    >>> probabilities_one(build([[1, "a"], [1, "b"], [9, "b"]]), [2])
    {'a': 0.5, 'b': 0.5}
    """
    require_classes(model, "probabilities_one", instead="predict_one")
    return dict(zip(model.schema.classes, _estimate(model, row)[0].tolist(), strict=True))


def answerer(model: Model) -> Answerer:
    """What gives a row its label or number."""
    if not isinstance(model, Tree):
        return _ensemble_answer
    answers = node_answers(model).tolist()

    def general(tree: Tree, row: Any) -> Any:
        return answers[path_of(tree, encode_row(tree.schema, row, tree.asked))[-1]]

    return _shortcut(model, answers, general) if _compares_plainly(model) else general


def _ensemble_answer(model: Ensemble, row: Any) -> Any:
    prediction = decided(model, _estimate(model, row)).item()
    return model.schema.classes[prediction] if model.schema.classes else prediction


def _estimate(model: Model, row: Any) -> Floats:
    """One row's estimate, as a matrix."""
    encoded = encode_row(model.schema, row, model.asked)
    if isinstance(model, Tree):
        return node_estimates(model, np.array(path_of(model, encoded)[-1:]))
    walker = derived(model, level_walker)
    terms = walker(encoded) if walker else _terms(model, encoded)
    totals = starting_totals(model)
    if isinstance(model, Boosted):
        np.add.at(totals, derived(model, _outputs), terms[:, 0])
    else:  # A running sum adds in tree order, as a batch does; `sum` would add in pairs.
        totals += terms.cumsum(axis=0)[-1]
    return without_loading(combined, model, totals[None])


def _outputs(model: Boosted) -> Array:
    return np.array(model.outputs)


def _terms(model: Ensemble, encoded: list[float]) -> Floats:
    """Each tree's estimate."""
    leaves = [(tree.packed, path_of(tree, encoded)[-1]) for tree in model.trees]
    if any(packed.estimates is not None for packed, _ in leaves):
        pairs = zip(model.trees, leaves, strict=True)
        return np.array([derived(tree, node_estimates)[leaf] for tree, (_, leaf) in pairs])
    if model.trees[0].schema.classes:
        return class_shares(np.array([packed.evidence.summary[leaf] for packed, leaf in leaves]))
    return np.array([packed.evidence.means[leaf] for packed, leaf in leaves], np.float64)[:, None]


def _compares_plainly(tree: Tree) -> bool:
    """Whether the tree asks only about numbers, at sizes where rounding an integer is harmless."""
    sizes = np.abs(tree.packed.routes["threshold"])
    return _asks_only_numbers(tree) and not ((sizes >= EXACT_INTEGERS) & (sizes < np.inf)).any()


def _asks_only_numbers(model: Model) -> bool:
    return bool(model.asked) and are_numbers(model.schema, model.asked)


def plain_reader(model: Model) -> Callable[[Any], tuple[Any, ...] | None]:
    """What gives a row's cells for `model.asked` and one more, or `None` if they need encoding."""
    if not _asks_only_numbers(model):
        return lambda row: None
    # With one name twice, `itemgetter` gives a tuple even if only one feature is asked about.
    names = [model.schema.names[each] for each in (*model.asked, model.asked[0])]
    by_name = itemgetter(*names)
    by_width = {
        width: itemgetter(*map({name: at for at, name in enumerate(layout)}.get, names))
        for width, layout in unnamed_layouts(model.schema).items()
    }

    def read(row: Any) -> Any:
        kind = type(row)
        try:
            if kind is list or kind is tuple or kind is dict:
                cells = by_name(row) if kind is dict else by_width[len(row)](row)
                return cells if _are_plain(map(type, cells)) else None
            if kind is ndarray and row.ndim == 1 and row.dtype in _PLAIN_ARRAYS:
                return by_width[len(row)](row.tolist())
        except KeyError:
            pass
        return None

    return read


def _shortcut(tree: Tree, answers: list[Any], general: Answerer) -> Answerer:
    """Walk rows whose cells need no encoding as they are, and hand all others to `general`."""
    read, root = plain_reader(tree), _linked(tree, tree.packed.routes, answers)

    def answer(tree: Tree, row: Any) -> Any:
        cells, node = read(row), root
        if cells is None:
            return general(tree, row)
        if type(row) is ndarray and row.dtype.type is float32 and not tree.schema.binary_float32:
            node = derived(tree, _linked_for_float32)
        place, value, first, second, missing = node
        while place is not None:
            cell = cells[place]
            place, value, first, second, missing = (
                first if cell <= value else second if cell > value else missing
            )
        return value

    return answer


def _linked_for_float32(tree: Tree) -> Any:
    return _linked(tree, Float32Routes()(tree), node_answers(tree).tolist())


def _linked(tree: Tree, all_routes: Array, answers: list[Any]) -> Any:
    """The root as nested tuples: a place in `asked`, a threshold and three ways on; or for a leaf,
    no place and its answer."""
    branches = tree.packed.branches()[::-1]
    routes = all_routes[branches]
    places = np.searchsorted(tree.asked, routes["test"] >> FEATURE_SHIFT)
    columns = (
        branches,
        places,
        routes["threshold"],
        routes["child"],
        routes["test"] & MISSING_SECOND,
    )
    leaves = {each: (None, each, None, None, None) for each in set(answers)}
    nodes: list[Any] = list(map(leaves.get, answers))
    for node, place, threshold, child, missing in zip(
        *map(np.ndarray.tolist, columns), strict=True
    ):
        nodes[node] = (place, threshold, nodes[child], nodes[child + 1], nodes[child + missing])
    return nodes[0]
