"""How much each feature adds to each row's answer."""

from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from pureforest.attribution.inputs import Inputs, inputs_of
from pureforest.attribution.shapley import as_request, shapley_values
from pureforest.errors import needs_extra
from pureforest.pipeline import verb
from pureforest.records.interest import named_class, required_class
from pureforest.records.models import Boosted, Model, trees_of
from pureforest.records.schema import reduce_to_fields
from pureforest.records.text_tables import MOST_LINES, aligned, amount, name
from pureforest.records.values import Label, counted
from pureforest.runtime.arrays import Array, Floats, read_only


def _bytes(values: Floats) -> bytes:
    return values.tobytes()


@frozen(repr=False)
class Contributions:
    """SHAP `values`, rows by features. A row's values and the `base` add up to its answer.

    `measure` says in words what that answer is, and `label` is its class, if it has one.
    `result[3]` is the part for one row; a slice, a mask or a list of positions picks several.
    """

    values: Floats = field(converter=read_only, eq=_bytes)
    base: float
    names: tuple[str, ...]
    label: Label | None
    measure: str
    inputs: Inputs = field(eq=False)

    __reduce__ = reduce_to_fields

    @property
    def data(self) -> Array:
        """The rows' own cells, laid out like `values`. They are floats if every feature is."""
        if all(feature.kind == "number" for feature in self.inputs.features):
            return self.inputs.numbers.T
        cells = (self.inputs.value(*place) for place in np.ndindex(self.values.shape))
        return np.fromiter(cells, object, self.values.size).reshape(self.values.shape)

    @property
    def sizes(self) -> Floats:
        """Each feature's mean absolute value: how much it matters to these rows."""
        sizes: Floats = np.abs(self.values).sum(axis=0) / max(len(self), 1)
        return sizes

    def to_table(self) -> dict[str, Floats]:
        """The values as a dictionary of columns, which any dataframe library accepts."""
        return dict(zip(self.names, self.values.T.copy(), strict=True))

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that library's plots. It needs the `shap` extra."""
        with needs_extra("shap"):
            from shap import Explanation

        bases, names = np.full(len(self), self.base), list(self.names)
        return Explanation(self.values.copy(), bases, self.data.copy(), feature_names=names)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Contributions":
        picked = np.atleast_1d(np.arange(len(self))[rows])
        return evolve(self, values=self.values[picked], inputs=self.inputs.select(picked))

    def __repr__(self) -> str:
        sizes, rows = self.sizes, counted(len(self), "row")
        order = np.argsort(-sizes, kind="stable")[: min(MOST_LINES, np.count_nonzero(sizes))]
        lines: list[tuple[str, ...]]
        if len(self) == 1:
            lines = [("feature", "value", "contribution")]
            for at in order:
                cell = self.inputs.value(0, at)
                shown = "missing" if cell is None else name(cell)
                lines.append((name(self.names[at]), shown, f"{self.values[0, at]:+.4g}"))
        else:
            lines = [("feature", "mean absolute contribution")]
            lines += [(name(self.names[at]), f"{sizes[at]:.4g}") for at in order]
        rest = len(sizes) - len(order)
        return "\n".join(
            [
                f"Contributions to the {self.measure}: {rows}, base {amount(self.base)}",
                aligned(lines, names=len(lines[0]) - 1),
                *[f"and {counted(rest, 'other feature')}"] * bool(rest),
            ]
        )


@verb
def contributions(
    model: Model, /, rows: Any, *, label: Label | None = None, threads: int | None = None
) -> Contributions:
    """Exact path-dependent SHAP values: one for each row and each of the model's features.

    They explain the prediction, or a classifier's share of `label`, or a `Boosted` model's margin
    for it. `label` is by default the class of interest, which a model with one margin may lack.

    >>> import pureforest as pf
    >>> tree = pf.build({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0.5, 2.5, 4.5, 6.5]})
    >>> found = pf.contributions(tree, [{"a": 1, "b": 0}])
    >>> found.base, found.values.round(12)
    (3.5, array([[ 2., -1.]]))
    """
    trees_of(model, "contributions")
    position, inputs = _class_position(model, label), inputs_of(model, rows)
    work = partial(contributions_to, model, inputs, position, threads)
    return as_request(work, model, inputs.n_rows)


def contributions_to(
    model: Model, inputs: Inputs, position: int, threads: int | None
) -> Contributions:
    """For the class at this position; for regression that is 0."""
    schema = model.schema
    values, base = shapley_values(model, inputs.numbers[list(model.asked)], position, threads)
    label = schema.classes[position] if schema.classes else None
    return Contributions(values, base, schema.names, label, _measure(model, label), inputs)


def _class_position(model: Model, label: Label | None) -> int:
    schema, has_one_margin = model.schema, isinstance(model, Boosted) and model.link == "logit"
    if has_one_margin and named_class(schema, label, "contributions") is None:
        return 1  # The model's own margin, so no class has to be chosen.
    label = required_class(schema, label, "contributions")
    return 0 if label is None else schema.class_position(label)


def _measure(model: Model, label: Label | None) -> str:
    target, link = name(model.schema.target), model.link if isinstance(model, Boosted) else ""
    if label is None:
        return f"log of the predicted {target}" if link == "log" else f"predicted {target}"
    scale = {"logit": "log-odds", "softmax": "margin"}.get(link, "share")
    return f"{scale} of {target} = {name(label)}"
