"""The few features that most pushed each row to its own answer."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from pureforest.attribution.contributing import Contributions, contributions_to
from pureforest.attribution.inputs import Inputs, inputs_of
from pureforest.attribution.shapley import as_request
from pureforest.errors import whole_number
from pureforest.pipeline import verb
from pureforest.prediction.batches import SMALL_BATCH, predicted
from pureforest.records.models import Model, trees_of
from pureforest.records.text_tables import amount, name
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, Floats

# A value this small beside the row's others and the base is what rounding left of 0.
_ROUNDING = 1e-14
_GROUPED_FROM, _GROUPED_BELOW = 1e4, 1e15  # Years take no comma.

_Group = tuple[Array, Sequence[Label], Contributions]


class Reason(NamedTuple):
    """A feature, the row's `value` for it (`None` if missing), and its SHAP value."""

    feature: str
    value: Any
    contribution: float

    def __str__(self) -> str:
        if self.value is None:
            return f"{name(self.feature)} was not given"
        is_large = type(self.value) is float and _GROUPED_FROM <= abs(self.value) < _GROUPED_BELOW
        words = f"{self.value:,}".removesuffix(".0") if is_large else name(self.value)
        return f"{name(self.feature)} is {words}"


@frozen
class Reasons:
    """A row's `prediction`, and a sequence of `Reason`, strongest first. `str()` words them."""

    target: str
    prediction: Label
    reasons: tuple[Reason, ...]

    def __len__(self) -> int:
        return len(self.reasons)

    def __iter__(self) -> Iterator[Reason]:
        return iter(self.reasons)

    def __getitem__(self, index: Any) -> Any:
        return self.reasons[index]

    @property
    def outcome(self) -> str:
        """The prediction in words."""
        answer = amount(self.prediction) if type(self.prediction) is float else self.prediction
        return f"{name(self.target)} is {name(answer)}"

    def __str__(self) -> str:
        if not self.reasons:
            return f"{self.outcome}, and no single feature pushed toward that."
        *first, last = map(str, self.reasons)
        listed = f"{', '.join(first)} and {last}" if first else last
        return f"{self.outcome}, mainly because {listed}."


@verb
def reasons(
    model: Model, /, rows: Any, *, top: int = 3, threads: int | None = None
) -> tuple[Reasons, ...]:
    """For each row, the `top` features whose `contributions` most pushed it to its own label.

    The label is that of `predict`, under the model's decision. For regression, they are those that
    most pushed the number to its side of the base. A feature that pushed the other way, or not at
    all, is never listed, so a row may have fewer.

    >>> import pureforest as pf
    >>> tree = pf.build({"income": [15000, 60000], "loan": ["declined", "granted"]})
    >>> print(pf.reasons(tree, [{"income": 21000}])[0])
    loan is declined, mainly because income is 21,000.
    """
    trees_of(model, "reasons")
    most, inputs = whole_number("top", top, least=1), inputs_of(model, rows)
    found = np.empty(inputs.n_rows, object)
    for group, answers, part in by_own_class(model, inputs, threads):
        pushes = part.values
        if part.label is None:
            pushes = pushes * np.sign(pushes.sum(axis=1, keepdims=True))
        made = map(Reasons, repeat(model.schema.target), answers, _strongest(part, pushes, most))
        found[group] = np.fromiter(made, object)
    return tuple(found.tolist())


def by_own_class(model: Model, inputs: Inputs, threads: int | None) -> list[_Group]:
    """For each predicted class: which rows have it, their answers, and the contributions to it."""
    return as_request(lambda: list(_groups(model, inputs, threads)), model, inputs.n_rows)


def _groups(model: Model, inputs: Inputs, threads: int | None) -> Iterator[_Group]:
    classes = model.schema.classes
    answers = predicted(model, inputs.cells, threads if inputs.n_rows > SMALL_BATCH else 1)
    if not classes:
        yield np.arange(len(answers)), answers.tolist(), contributions_to(model, inputs, 0, threads)
        return
    for position in np.unique(answers).tolist():
        rows = np.flatnonzero(answers == position)
        part = contributions_to(model, inputs.select(rows), position, threads)
        yield rows, [classes[position]] * len(rows), part


def strongest(found: Contributions, row: int, pushes: Floats, most: int) -> tuple[Reason, ...]:
    """The features of a row with the greatest `pushes` above 0; in a tie, the first of them."""
    return next(_strongest(found, pushes[None], most, row))


def _strongest(
    found: Contributions, pushes: Floats, most: int, first: int = 0
) -> Iterator[tuple[Reason, ...]]:
    """`strongest` for a run of rows."""
    values = found.values[first : first + len(pushes)]
    order = np.argsort(-pushes, axis=1, kind="stable")[:, :most]
    is_listed = np.take_along_axis(pushes, order, 1) > _rounding(found, values)[:, None]
    rows, features = is_listed.nonzero()[0], order[is_listed]
    names = map(found.names.__getitem__, features.tolist())
    numbers = found.inputs.numbers[features, first + rows]
    is_coded = np.array([each.kind != "number" for each in found.inputs.features], bool)
    cells, coded = numbers.astype(object), (is_coded[features] | np.isnan(numbers)).nonzero()[0]
    places = (first + rows[coded]).tolist(), features[coded].tolist()
    cells[coded] = np.fromiter(map(found.inputs.value, *places), object)
    fields = zip(names, cells.tolist(), values[rows, features].tolist(), strict=True)
    # As `Reason._make` does, but with no call of Python code for each.
    listed = map(tuple.__new__, repeat(Reason), fields)
    return map(tuple, map(islice, repeat(listed), is_listed.sum(axis=1).tolist()))


def total(found: Contributions, row: int) -> float:
    """The base plus a row's values, to be shown: an answer of 0 must not read as 1e-17."""
    answer = found.base + float(found.values[row].sum())
    return answer if abs(answer) > _rounding(found, found.values[row]) else 0.0


def _rounding(found: Contributions, values: Floats) -> Any:
    return _ROUNDING * (abs(found.base) + np.abs(values).sum(axis=-1))
