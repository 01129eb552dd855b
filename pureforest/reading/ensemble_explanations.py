"""Why a forest or a boosted model gives one row the answer it does."""

from html import escape
from typing import Any

import numpy as np
from attrs import field, frozen

from pureforest.attribution.contributing import Contributions
from pureforest.attribution.inputs import inputs_of
from pureforest.attribution.reasoning import Reason, by_own_class, strongest, total
from pureforest.prediction.batches import estimated
from pureforest.reading import html_parts
from pureforest.reading.conclusions import decision_notes, mean_text, shares_text
from pureforest.reading.palette import BLUE, ORANGE, BarPart
from pureforest.reading.wording import figure, shown
from pureforest.records.models import Ensemble
from pureforest.records.text_tables import aligned
from pureforest.records.values import Label, counted
from pureforest.runtime.compiling import without_loading

_MOST_FEATURES, _MOST_CLASSES = 10, 5


@frozen(repr=False)
class EnsembleExplanation:
    """A row's `prediction` and `shares`, and its `contributions` to that class or number.

    `features` lists each one that moved the answer either way, the strongest first. `str()` tells
    the story, and a notebook shows it with bars.
    """

    target: str
    prediction: Label
    _shares: dict[Label, float] = field(hash=False)
    features: tuple[Reason, ...]
    contributions: Contributions
    notes: tuple[str, ...] = ()

    @property
    def shares(self) -> dict[Label, float]:
        """What `probabilities_one` gives; empty in regression."""
        return dict(self._shares)

    def __repr__(self) -> str:
        lines = aligned([row[:2] for row in self._rows()]).splitlines()
        return "\n".join([f"{self._title()}:", *(f"  {each}" for each in [*lines, *self.notes])])

    def _repr_html_(self) -> str:
        rows = self._rows()
        widest = max(abs(change) for _, _, change in rows) or 1
        cells = [(words, number, _bar(change / widest)) for words, number, change in rows]
        return (
            f'{html_parts.STYLE}<div class="pureforest">'
            f'<div class="pf-words"><b>{escape(self._title())}</b></div>'
            f"{html_parts.table(('', 'contribution', ''), cells)}"
            f"{html_parts.notes(self.notes)}</div>"
        )

    def _title(self) -> str:
        target, shares = shown(self.target), self.shares
        if not shares:
            spread = min(float(self.contributions.sizes.sum()), 1e150)
            return f"{target} is {mean_text(float(self.prediction), spread**2)}"
        listed = shares_text(list(shares), list(shares.values()), _MOST_CLASSES)
        if shares[self.prediction] < max(shares.values()):
            return f"treat {target} as {shown(self.prediction)} ({listed})"
        return f"{target} is {shown(self.prediction)} ({listed})"

    def _rows(self) -> list[tuple[str, str, float]]:
        """From the base to the answer: words, a figure, and the change that it stands for."""
        found, rest = self.contributions, self.features[_MOST_FEATURES:]
        changes = [(str(each), each.contribution) for each in self.features[:_MOST_FEATURES]]
        if rest:
            changes.append((counted(len(rest), "other feature"), sum(x.contribution for x in rest)))
        return [
            ("the average in training", figure(found.base), 0),
            *((words, "+" * (change > 0) + figure(change), change) for words, change in changes),
            (found.measure, figure(total(found, 0)), 0),
        ]


def _bar(change: float) -> str:
    """From the middle, for a change between -1 and 1."""
    gap = BarPart((1 + min(change, 0)) / 2, "transparent")
    parts = [gap, BarPart(abs(change) / 2, ORANGE if change > 0 else BLUE)]
    return html_parts.bar(parts) if change else ""


def explain_ensemble(model: Ensemble, row: Any) -> EnsembleExplanation:
    schema, inputs = model.schema, inputs_of(model, [row])
    ((_, (answer,), found),) = by_own_class(model, inputs, None)
    estimate = without_loading(estimated, model, inputs.cells, 1)[0]
    shares = dict(zip(schema.classes, estimate.tolist(), strict=False))
    features = strongest(found, 0, np.abs(found.values[0]), len(found.names))
    notes = tuple(decision_notes(schema, model.decision))
    return EnsembleExplanation(schema.target, answer, shares, features, found, notes)
