"""A model as the source of a Python module that needs nothing but the standard library."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files

import numpy as np
from attrs import Factory, frozen

from pureforest.exporting.arithmetic import estimates, prediction
from pureforest.exporting.clauses import Clauses, clauses_of, comparison_of
from pureforest.pipeline import verb
from pureforest.prediction.batches import node_answers
from pureforest.records.estimates import columns_added_to, node_estimates, starting_totals
from pureforest.records.models import Ensemble, Model, Tree, trees_of
from pureforest.records.schema import Feature
from pureforest.records.values import spelled
from pureforest.regions.conditions import Condition, Interval
from pureforest.runtime.arrays import Array
from pureforest.tables.matching.layouts import unnamed_layouts
from pureforest.tables.raw.markers import MISSING_MARKERS

_TITLE = '"""Written by pureforest. Call predict(row), probabilities(row) or leaf(row)."""'
_READ = "    x = _read(row, _READERS, _LAYOUTS)"
_PREDICT = '''def predict(row):
    """The prediction for a mapping from names to cells, or for a sequence of cells."""'''
_PROBABILITIES = '''def probabilities(row):
    """A dict from each class to its share."""'''
_NO_CLASSES = '    raise ValueError("A regression model has no classes. Call predict.")'
_LEAF = f'''def leaf(row):
    """The number of the leaf that the row reaches."""
{_READ}'''
_LEAVES = f'''def leaf(row):
    """A list with the number of the leaf that the row reaches in each tree."""
{_READ}
    return [tree(x) for tree, _ in _TREES]'''
_TREE_SHARES = """    shares = dict(_SHARES[leaf(row)])
    return {label: shares.get(at, 0.0) for at, label in enumerate(_CLASSES)}"""
_ADD_UP = """    for tree, terms in _TREES:
        for column, term in terms[tree(x)]:
            totals[column] += term"""
# Python's compiler recurses over a chain of operators.
_MOST_TERMS = 50


@verb
def to_python(model: Model, /) -> str:
    """The source of a module with `predict(row)`, `probabilities(row)` and `leaf(row)`.

    They give what `predict_one`, `probabilities_one` and a row of `leaves` do. It imports only from
    the standard library. A row that `predict_one` refuses is a `ValueError` there, and an unseen
    category takes its route without a warning.

    >>> import pureforest as pf
    >>> module = {}
    >>> exec(pf.to_python(pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))), module)
    >>> module["predict"]({"x": 2.5}), module["probabilities"]([2.5]), module["leaf"]([2.5])
    ('b', {'a': 0.0, 'b': 1.0}, 2)
    """
    trees_of(model, "to_python")
    _, _, readers = files(__package__).joinpath("standalone.py").read_text("utf-8").split('"""', 2)
    parts = _tree_parts(model) if isinstance(model, Tree) else _ensemble_parts(model)
    return "\n\n\n".join([_TITLE + readers.rstrip(), _tables(model), *parts]) + "\n"


def _tree_parts(tree: Tree) -> Iterator[str]:
    if tree.schema.classes:
        yield f"_SHARES = {_terms(tree)}"
    clauses = clauses_of(tree, _test)
    yield _function(_LEAF, clauses, np.arange(tree.n_nodes))
    yield _probabilities(tree, _TREE_SHARES)
    yield _function(f"{_PREDICT}\n{_READ}", clauses, node_answers(tree))


def _ensemble_parts(model: Ensemble) -> Iterator[str]:
    members = ["_TREES = ["]
    for at, (tree, columns) in enumerate(zip(model.trees, columns_added_to(model), strict=True)):
        yield _function(f"def _tree_{at}(x):", clauses_of(tree, _test), np.arange(tree.n_nodes))
        members.append(f"    (_tree_{at}, {_terms(tree, columns.start or 0)}),")
    yield "\n".join([*members, "]"])

    classes = model.schema.classes
    start = f"    totals = {starting_totals(model).tolist()!r}"
    body = _Body(["def _estimate(row):", _READ, start, _ADD_UP])
    estimate = estimates(model, body, partial(_items, "totals"), range(len(classes) or 1))
    yield body.returning(f"[{', '.join(estimate)}]")
    yield _LEAVES
    yield _probabilities(model, "    return dict(zip(_CLASSES, _estimate(row)))")
    body = _Body([_PREDICT, "    estimate = _estimate(row)"])
    labels = list(map(repr, classes))
    yield body.returning(prediction(model, body, partial(_items, "estimate"), labels))


def _probabilities(model: Model, body: str) -> str:
    return f"{_PROBABILITIES}\n{body if model.schema.classes else _NO_CLASSES}"


def _items(name: str, places: Sequence[int]) -> list[str]:
    return [f"{name}[{each}]" for each in places]


@frozen
class _Body:
    """The lines of a function, and the `Notation` that adds to them."""

    lines: list[str] = Factory(list)

    def returning(self, value: str) -> str:
        return "\n".join([*self.lines, f"    return {value}"])

    def number(self, number: float) -> str:
        return repr(number)

    def named(self, name: str, values: list[str]) -> list[str]:
        if len(values) == 1:
            self.lines.append(f"    {name} = {values[0]}")
            return [name]
        self.lines.append(f"    {name} = [{', '.join(values)}]")
        return _items(name, range(len(values)))

    def sum(self, terms: list[str]) -> str:
        """Not the built-in `sum`, which compensates for rounding from Python 3.12 on."""
        if len(terms) > _MOST_TERMS:
            return f"_sum_in_order([{', '.join(terms)}])"
        return f"({' + '.join(terms) or 0.0})"

    def greatest(self, values: list[str]) -> str:
        return f"max([{', '.join(values)}])"

    def exp(self, exponent: str) -> str:
        return f"_exp({exponent})"

    def choice(self, test: str, passed: str, failed: str) -> str:
        return f"{passed} if {test} else {failed}"

    def first_greatest(self, scores: list[str], labels: list[str]) -> str:
        self.named("scores", scores)
        return f"[{', '.join(labels)}][scores.index(max(scores))]"


def _tables(model: Model) -> str:
    """How each feature is read, and its place in an unnamed row of each possible width."""
    features = [model.schema.features[each] for each in model.asked]
    readers = "".join(f"    {each.name!r}: {_reader(each)},\n" for each in features)
    layouts = {}
    for width, names in sorted(unnamed_layouts(model.schema).items()):
        places = {name: place for place, name in enumerate(names)}
        layouts[width] = [places[each.name] for each in features]
    classes = f"\n_CLASSES = {model.schema.classes!r}" if model.schema.classes else ""
    markers = f"_MARKERS = set({sorted(MISSING_MARKERS)!r})"
    if model.schema.binary_float32:
        numbers = [each.name for each in features if each.kind == "number"]
        markers += f"\n_BINARY_FLOAT32 = set({numbers!r})"
    return f"{markers}\n_READERS = {{\n{readers}}}\n_LAYOUTS = {layouts!r}{classes}"


def _reader(feature: Feature) -> str:
    if feature.is_categorical:
        return f"_category({', '.join(map(repr, feature.categories))})"
    times = f"_microseconds({feature.kind!r}{', zoned=True' if feature.zone else ''})"
    reader = "_number" if feature.kind == "number" else times
    return f"_or_missing({', '.join([reader, '_MARKERS', *map(repr, feature.missing_texts)])})"


def _terms(tree: Tree, first_column: int = 0) -> str:
    """A dict from each leaf to the columns and values of its estimate, but for those that are 0."""
    leaves = np.delete(np.arange(tree.n_nodes), tree.packed.branches())
    values = node_estimates(tree, leaves)
    rows, columns = values.nonzero()
    pairs = zip((columns + first_column).tolist(), values[rows, columns].tolist(), strict=True)
    terms: dict[int, tuple[tuple[int, float], ...]] = dict.fromkeys(leaves.tolist(), ())
    for leaf, pair in zip(leaves[rows].tolist(), pairs, strict=True):
        terms[leaf] += (pair,)
    return repr(terms)


def _function(header: str, clauses: Clauses, outcomes: Array) -> str:
    lines = [header]
    for level, tests, leaf in clauses(outcomes):
        margin = "    " * (level + 1)
        if tests:  # With no limit on nesting, no clause has more than one.
            lines.append(f"{margin}if {tests[0]}")
            margin += "    "
        if leaf is not None:
            lines.append(f"{margin}return {outcomes.item(leaf)!r}")
    return "\n".join(lines)


def _test(condition: Condition) -> str:
    """The rest of an `if` line. A missing category is None; any other missing cell is NaN."""
    feature = condition.feature
    cell = f"x[{feature.name!r}]"
    if not isinstance(condition, Interval):
        listed = [repr(feature.categories[each]) for each in sorted(condition.listed)]
        listed += ["None"] * (condition.missing != condition.others)
        members = f"{{{', '.join(listed)}}}" if listed else "()"
        return f"{cell} {'not in' if condition.others else 'in'} {members}:"
    if not (bound := comparison_of(condition)):
        return f"{cell} {'!=' if condition.missing else '=='} {cell}:  # NaN differs from itself."
    sign, threshold = bound
    note = "" if feature.kind == "number" else f"  # {spelled(feature.value(threshold))}"
    if condition.missing:
        return f"not {cell} {'>' if sign == '<=' else '<='} {threshold!r}:{note}"
    return f"{cell} {sign} {threshold!r}:{note}"
