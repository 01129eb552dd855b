"""A node's evidence, estimate and prediction side by side, and the words for them."""

from collections.abc import Sequence
from heapq import nlargest
from itertools import compress, count
from math import floor, log10, sqrt
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.prediction.batches import node_answers
from pureforest.reading.wording import SCIENTIFIC_FROM, figure, percent, shown
from pureforest.records.decisions import DecisionRule, Threshold, cost_matrix
from pureforest.records.models import Tree, derived, kept_table
from pureforest.records.nodes import Estimate
from pureforest.records.schema import Schema
from pureforest.records.summaries import Counts, Moments, Summary
from pureforest.records.unfolding import summary_of
from pureforest.records.values import Label, spelled

_MOST_COSTS = 6


@frozen
class Conclusion:
    """A node's `summary` of the training rows, its `prediction`, and any stored `estimate`.

    `inherited` marks a node that no row reached, and that has its parent's estimate.
    """

    summary: Summary
    prediction: Label
    estimate: Estimate | None
    inherited: bool

    @property
    def shares(self) -> dict[Label, float]:
        """Each class's probability, as `probabilities` gives it; empty in regression."""
        if isinstance(self.summary, Moments):
            return {}
        shares = self.estimate if isinstance(self.estimate, tuple) else self.summary.shares
        return dict(zip(self.summary.classes, shares, strict=True))

    @property
    def support(self) -> float:
        """The weight of the training rows in the leaf: their number, if they had no weights."""
        return self.summary.weight

    @property
    def confidence(self) -> float | None:
        """The predicted class's share of the support; `None` in regression, or with no support."""
        if isinstance(self.summary, Moments) or not self.support:
            return None
        return self.summary.weights[self.summary.classes.index(self.prediction)] / self.support


def conclusion_fields(
    tree: Tree, node: int, summary: Summary | None = None
) -> tuple[Summary, Label, Any, bool]:
    """The fields of a node's `Conclusion`. A caller that has the `summary` can save making it."""
    table, classes = kept_table(tree), tree.schema.classes
    summary = summary or summary_of(classes, table.summary[node].tolist())
    prediction = derived(tree, node_answers).item(node)
    if table.estimates is None:
        return summary, prediction, None, False
    own, parents = table.estimates[[node, table.parent[node]]].tolist()
    inherited = node > 0 and not summary.weight and own == parents
    return summary, prediction, tuple(own) if classes else own[0], inherited


def mean_text(mean: float, variance: float) -> str:
    """A mean, with enough digits to show against its spread.

    >>> mean_text(1e9 + 0.123456, 0.01), mean_text(2 / 3, 4)
    ('1000000000.123', '0.6667')
    """
    if variance <= 0 or not 0 < abs(mean) < SCIENTIFIC_FROM:
        return f"{mean:.15g}"
    of_mean, of_spread = 3 - floor(log10(abs(mean))), 2 - floor(log10(sqrt(variance)))
    return spelled(round(float(mean), max(0, of_mean, of_spread)))


def prediction_text(conclusion: Conclusion) -> str:
    if isinstance(conclusion.summary, Counts):
        return shown(conclusion.prediction)
    return mean_text(float(conclusion.prediction), conclusion.summary.variance)


def tally_text(conclusion: Conclusion, most: int) -> str:
    """The weight; the `most` heaviest classes or the spread; and the estimate, if that differs."""
    summary = conclusion.summary
    text = f"n={figure(total := summary.weight)}"
    if total and isinstance(summary, Counts):
        weights = summary.weights
        listed, rest = _heaviest(weights, most)
        parts = [
            f"{shown(summary.classes[at])}: {figure(weights[at])} ({percent(weights[at] / total)})"
            for at in listed
        ]
        text += f"; {', '.join(parts)}{rest}"
    elif total and isinstance(summary, Moments):
        text += f"; mean {mean_text(summary.mean, summary.variance)}, sd {_spread_text(summary)}"
    if conclusion.estimate is not None and (estimate := estimate_text(conclusion, most)):
        text += f"; {estimate}"
    return text


def estimate_text(conclusion: Conclusion, most: int) -> str:
    """A stored estimate; nothing if it would read just as the evidence does."""
    summary, estimate = conclusion.summary, conclusion.estimate
    if estimate is None:
        return ""
    if isinstance(summary, Counts) and isinstance(estimate, tuple):
        own, implied = (shares_text(summary.classes, x, most) for x in (estimate, summary.shares))
    elif isinstance(summary, Moments):
        own, implied = prediction_text(conclusion), mean_text(summary.mean, summary.variance)
    if conclusion.inherited:
        return f"its parent's estimate {own}"
    return "" if own == implied and summary.weight else f"estimate {own}"


def shares_text(classes: Sequence[Label], shares: Sequence[float], most: int) -> str:
    """The `most` largest shares.

    >>> shares_text("abcd", [0.2, 0, 0.7, 0.1], most=2)
    'a: 20%, c: 70%, 1 more'
    """
    listed, rest = _heaviest(shares, most)
    return ", ".join(f"{shown(classes[at])}: {percent(shares[at])}" for at in listed) + rest


def _heaviest(weights: Sequence[float], most: int) -> tuple[list[int], str]:
    """The positions to list, and the words for any that are left out."""
    present = list(compress(count(), weights))
    if len(present) <= most:
        return present, ""
    return sorted(
        nlargest(most, present, key=weights.__getitem__)
    ), f", {len(present) - most:,} more"


def _spread_text(moments: Moments) -> str:
    return figure(sqrt(max(moments.variance, 0)))


def conclusion_text(target: str, conclusion: Conclusion) -> str:
    """The prediction, the weight behind it, and how well that agrees.

    A class that a decision picks over a likelier one is not asserted: rows are treated as it.
    """
    summary, shares = conclusion.summary, conclusion.shares
    figures = f"support {figure(conclusion.support)}"
    estimate = estimate_text(conclusion, most=3)
    if conclusion.confidence is not None:
        figures += f", confidence {percent(conclusion.confidence)}"
    elif isinstance(summary, Moments) and summary.weight:
        mean = f", mean {mean_text(summary.mean, summary.variance)}" if estimate else ""
        figures += f"{mean}, sd {_spread_text(summary)}"
    figures += f"; {estimate}" if estimate else ""
    if shares and shares[conclusion.prediction] < max(shares.values()):
        return f"treat {shown(target)} as {prediction_text(conclusion)} ({figures})"
    return f"{shown(target)} is {prediction_text(conclusion)} ({figures})"


def decision_notes(schema: Schema, rule: DecisionRule | None) -> list[str]:
    """A sentence on how shares become a label, if the model holds a rule for that."""
    if rule is None:
        return []
    if isinstance(rule, Threshold):
        rest = ", else the likeliest other class" if len(schema.classes) > 2 else ""
        share = f"{figure(100 * rule.share)}%"
        return [f"Decision: {shown(rule.label)} where its share is {share} or more{rest}."]
    if len(schema.classes) == 2:
        costs, both = cost_matrix(schema, rule), np.arange(2)
        regrets = costs.of(both, both[::-1]) - costs.of(both, both)
        if regrets.min() > 0:
            label = shown(schema.classes[regrets.argmax()])
            share = f"{figure(100 * regrets.min() / regrets.sum())}%"
            return [f"Decision: least expected cost, so {label} where its share is above {share}."]
    listed = [
        f"{' taken for '.join(map(shown, key))}{'' if key[1:] else ' missed'} costs {figure(cost)}"
        for key, cost in rule.entries[:_MOST_COSTS]
    ]
    listed += [f"{len(rule.entries) - len(listed):,} more"] * (len(rule.entries) > len(listed))
    return [f"Decision: least expected cost{', where ' * bool(listed)}{', '.join(listed)}."]
